/* A stream's state as bytes. docs/library.md defines the format, which every later release has to read:
 *
 *     header, entries, XXH64 of both           entry: u64 length, name, u64 count, f64 values[count] */
#include "stream.h"

#include "ops.h"

#include <assert.h>
#include <ctype.h>
#include <string.h>
#include <xxhash.h>

#define MAGIC "gkstate"
enum { VERSION = 1 };

typedef struct {
    char magic[8];
    uint64_t version, program, lanes;
    gk_clock clock;
} header;

static_assert(sizeof(header) == 64 && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "it is stored as it is");

static bool is_in_word(char c)
{
    return isalnum((unsigned char)c) || c == '_';
}

/* Of the text without its comments and layout, so that it needs nothing of the compiler. */
static uint64_t fingerprint(gk_task *task, const gk_source *source)
{
    char *text = GK_NEW(task, char, source->length);
    size_t length = 0;
    bool comment = false, gap = false;
    for (const char *c = source->text; c < source->text + source->length; c++) {
        comment = *c == '#' || (comment && *c != '\n' && *c != '\r');
        bool layout = comment || *c == ';' || isspace((unsigned char)*c);
        if (!layout && gap && length && is_in_word(text[length - 1]) && is_in_word(*c)) text[length++] = ' ';
        if (!layout) text[length++] = *c;
        gap = layout;
    }
    return XXH64(text, length, 0);
}

/* One walk over the entries, which either writes them or reads them. */
typedef struct {
    gk_task *task;
    gk_stream *stream;
    gk_direction direction;
    double *cells, *memory; /* the host's copies */
    gk_text bytes;          /* written, or to be read */
    gk_map entries;         /* to an index in `starts`, plus 1 */
    GK_LIST(const char *) starts;
} walk;

static void put(walk *w, const void *bytes, size_t size)
{
    w->bytes.at = gk_grow(w->task, w->bytes.at, w->bytes.count + size, &w->bytes.room, 1);
    memcpy(w->bytes.at + w->bytes.count, bytes, size);
    w->bytes.count += size;
}

static uint64_t number_at(const char *bytes)
{
    uint64_t number;
    memcpy(&number, bytes, sizeof number);
    return number;
}

/* The account gains vars for features that an earlier release's programs and jobs cannot have used. */
static bool is_of_later_release(const char *name)
{
    static const char account[] = "_account()/";
    return !strncmp(name, account, sizeof account - 1) && !strchr(name + sizeof account - 1, '/');
}

/* Writes or reads an entry. One without values stands for a var that is at its start, and reads nothing. */
static void transfer(walk *w, const char *name, double *values, uint64_t count)
{
    uint64_t length = strlen(name);
    if (w->direction == GK_FROM_ENGINE) {
        for (size_t i = 0; i < count; i++) values[i] = isnan(values[i]) ? NAN : values[i];
        put(w, &length, sizeof length);
        put(w, name, length);
        put(w, &count, sizeof count);
        put(w, values, count * sizeof *values);
        return;
    }
    uint32_t index = gk_map_get(&w->entries, name, length);
    if (!index && is_of_later_release(name)) return;
    if (!index)
        gk_fail(w->task, GK_FAULT_INPUT, "the saved state lacks '%s', which this program keeps", name);
    const char *start = w->starts.at[index - 1];
    uint64_t stored = number_at(start);
    if (!stored || !count) return;
    if (stored != count)
        gk_fail(w->task, GK_FAULT_INPUT,
                "the saved state has %llu values of '%s', and this program keeps %llu",
                (unsigned long long)stored, name, (unsigned long long)count);
    memcpy(values, start + sizeof stored, count * sizeof *values);
}

/* An entry that has to be the same in the job that restores. A state from before there was such an entry had
 * the values `usual`, if those are given. */
static void match(walk *w, const char *kind, const char *name, const double *values, size_t count,
                  const double *usual)
{
    const char *entry = gk_format(w->task, "%s %s", kind, name);
    double *saved = gk_copy_in(w->task, &w->task->arena, values, count, sizeof *values);
    if (usual && w->direction == GK_TO_ENGINE && !gk_map_get(&w->entries, entry, strlen(entry)))
        memcpy(saved, usual, count * sizeof *usual);
    else
        transfer(w, entry, saved, count);
    for (size_t i = 0; i < count; i++)
        if (gk_bits_f64(saved[i]) != gk_bits_f64(values[i]) && !(isnan(saved[i]) && isnan(values[i])))
            gk_fail(w->task, GK_FAULT_INPUT, "the state was saved with the %s %s at %s, and this job has %s",
                    kind, name, gk_digits(w->task, saved[i]), gk_digits(w->task, values[i]));
}

static void match_job(walk *w)
{
    static const char *const options[GK_SETTING_COUNT] = {[GK_SET_CASH] = "cash",
                                                          [GK_SET_FEE] = "fee",
                                                          [GK_SET_SLIPPAGE] = "slippage",
                                                          [GK_SET_WHOLE_UNITS] = "whole-units",
                                                          [GK_SET_FILL_CLOSE] = "fill",
                                                          [GK_SET_MAX_LEVERAGE] = "max-leverage",
                                                          [GK_SET_POINT_VALUE] = "point-value",
                                                          [GK_SET_FEE_PER_UNIT] = "fee-per-unit",
                                                          [GK_SET_FEE_PER_ORDER] = "fee-per-order",
                                                          [GK_SET_SLIPPAGE_POINTS] = "slippage-points"};
    static const double unless_saved[GK_SETTING_COUNT] = {[GK_SET_POINT_VALUE] = 1};
    const gk_stream *stream = w->stream;
    const gk_names *params = &stream->program->names[GK_PARAMS];
    size_t lanes = stream->frame.pitch;
    match(w, "option", "precision", &(double){stream->f32 ? 32 : 64}, 1, NULL);
    for (int i = 0; stream->program->unit->strategy && i < GK_SETTING_COUNT; i++)
        if (options[i]) match(w, "option", options[i], &stream->settings[i], 1, &unless_saved[i]);
    for (size_t i = 0; i < params->count; i++)
        match(w, "param", params->at[i], stream->params + i * lanes, lanes, NULL);
}

/* How many bars a trace has seen in a lane. */
static int32_t bars_of(const walk *w, const gk_trace *trace, size_t lane)
{
    const gk_stream *stream = w->stream;
    if (!trace->clock) return (int32_t)stream->clock.bars;
    size_t cell = stream->traces.all.at[trace->clock - 1].cell;
    return cell ? (int32_t)fmin(fmax(w->cells[cell * stream->frame.pitch + lane], 0),
                                (double)stream->clock.bars)
                : 0;
}

/* Where a lane keeps a trace's value of `age` bars before the last. */
static double *place_of(const walk *w, const gk_trace *trace, uint32_t age, size_t lane)
{
    size_t lanes = w->stream->frame.pitch;
    if (trace->in_phi && !age) return w->cells + trace->cell * lanes + lane;
    uint32_t bar = (uint32_t)bars_of(w, trace, lane) - 1 - age + trace->in_phi;
    return w->memory + (trace->row + (bar & (trace->ring - 1))) * lanes + lane;
}

static void transfer_trace(walk *w, const gk_trace *trace)
{
    size_t lanes = w->stream->frame.pitch, depth = trace->in_phi && !trace->cell ? 0 : trace->depth;
    double *values = GK_NEW(w->task, double, (lanes * depth));
    for (uint32_t age = 0; age < depth; age++)
        for (size_t lane = 0; lane < lanes; lane++)
            values[age * lanes + lane] = *place_of(w, trace, age, lane);
    transfer(w, trace->name, values, depth * lanes);
    for (uint32_t age = 0; age < depth; age++)
        for (size_t lane = 0; lane < lanes; lane++)
            *place_of(w, trace, age, lane) = values[age * lanes + lane];
}

/* The last bar's outs and results are entries too, since the traces alone do not give them. */
static void transfer_all(walk *w)
{
    gk_stream *stream = w->stream;
    const gk_names *outs = &stream->program->names[GK_OUTS], *results = &stream->program->names[GK_RESULTS];
    size_t lanes = stream->frame.pitch, known = stream->clock.bars ? lanes : 0;
    double *row = GK_NEW(w->task, double, lanes);
    w->cells = GK_NEW(w->task, double, lanes * stream->code.cells);
    w->memory = GK_NEW(w->task, double, lanes * stream->code.rows);
    gk_stream_finish(stream);
    gk_stream_copy(stream, stream->frame.cells, 0, stream->code.cells, w->cells, GK_FROM_ENGINE);
    gk_stream_copy(stream, stream->frame.memory, 0, stream->code.rows, w->memory, GK_FROM_ENGINE);
    match_job(w);
    if (stream->zone || stream->seconds.count)
        transfer(w, "pace", (double *)&stream->pace, sizeof stream->pace / sizeof(double));
    for (size_t i = 0; i < stream->traces.all.count; i++) transfer_trace(w, &stream->traces.all.at[i]);
    for (size_t i = 0; i < outs->count; i++) {
        bool saving = w->direction == GK_FROM_ENGINE;
        if (known && saving) gk_stream_copy_out(stream, i, stream->last_row, 1, row, GK_FROM_ENGINE);
        transfer(w, gk_format(w->task, "out %s", outs->at[i]), row, known);
        if (!saving) gk_stream_copy_out(stream, i, stream->last_row, 1, row, GK_TO_ENGINE);
    }
    for (size_t i = 0; i < results->count; i++)
        transfer(w, gk_format(w->task, "result %s", results->at[i]),
                 w->cells + (stream->plan.params + i) * lanes, known);
}

static void save(gk_task *task, void *arg)
{
    walk *w = arg;
    gk_stream *stream = w->stream;
    w->task = task;
    header top = {MAGIC, VERSION, fingerprint(task, &stream->program->unit->source), stream->frame.pitch,
                  stream->clock};
    put(w, &top, sizeof top);
    transfer_all(w);
    put(w, &(uint64_t){XXH64(w->bytes.at, w->bytes.count, 0)}, sizeof(uint64_t));
    gk_arena_free(&stream->saved);
    w->bytes.at = gk_copy_in(task, &stream->saved, w->bytes.at, w->bytes.count, 1);
}

gk_status gk_stream_save(gk_stream *stream, const void **state, size_t *size)
{
    walk w = {.stream = stream, .direction = GK_FROM_ENGINE};
    gk_status status = gk_stream_guard(stream, save, &w);
    *state = status ? NULL : w.bytes.at;
    *size = status ? 0 : w.bytes.count;
    return status;
}

static _Noreturn void refuse_damage(const walk *w)
{
    gk_fail(w->task, GK_FAULT_INPUT, "the saved state is damaged or cut short");
}

static header read_header(const walk *w)
{
    const char *bytes = w->bytes.at;
    size_t size = w->bytes.count;
    header top;
    if (size < sizeof MAGIC || memcmp(bytes, MAGIC, sizeof MAGIC) != 0)
        gk_fail(w->task, GK_FAULT_INPUT, "this is not the saved state of a gk stream");
    size -= sizeof(uint64_t);
    if (size < sizeof top || number_at(bytes + size) != XXH64(bytes, size, 0)) refuse_damage(w);
    memcpy(&top, bytes, sizeof top);
    if (top.version != VERSION)
        gk_fail(w->task, GK_FAULT_INPUT,
                "the saved state has version %llu of the format, and gk %s reads up to %d",
                (unsigned long long)top.version, GK_VERSION, VERSION);
    const gk_clock *clock = &top.clock;
    if (clock->bars < 0 || clock->bars > GK_MAX_BARS || clock->first_bar < 0 ||
        (clock->first_bar >= clock->bars && clock->first_bar != GK_NOT_YET))
        refuse_damage(w);
    return top;
}

/* Passes a count and that many items, and gives the count. */
static uint64_t skip_items(const walk *w, const char **at, const char *end, size_t size)
{
    size_t left = (size_t)(end - *at);
    if (left < sizeof(uint64_t) || number_at(*at) > (left - sizeof(uint64_t)) / size) refuse_damage(w);
    uint64_t count = number_at(*at);
    *at += sizeof count + count * size;
    return count;
}

static void index_entries(walk *w)
{
    const char *at = w->bytes.at + sizeof(header), *end = w->bytes.at + w->bytes.count - sizeof(uint64_t);
    while (at < end) {
        size_t length = skip_items(w, &at, end, 1);
        GK_PUSH(w->task, w->starts) = at;
        *gk_map_slot(w->task, &w->entries, at - length, length) = (uint32_t)w->starts.count;
        skip_items(w, &at, end, sizeof(double));
    }
}

/* Sliding a window over its last n inputs leaves in its rows all that later bars read. */
static void refill(const walk *w, const gk_traced_window *window)
{
    const gk_node *node = &window->node;
    const gk_frame frame = {.memory = w->memory, .pitch = w->stream->frame.pitch};
    const gk_trace *x = &w->stream->traces.all.at[window->first_trace], *y = x + gk_ops[node->op].inputs - 1;
    uint32_t row = (uint32_t)node->index + node->shift;
    for (uint32_t lane = 0; lane < frame.pitch; lane++) {
        int32_t bars = bars_of(w, x, lane);
        if (node->shift) *gk_row(w->memory, &frame, row - 1, lane) = bars;
        int32_t n = (int32_t)w->cells[(size_t)window->length_cell * frame.pitch + lane];
        for (gk_place at = {lane, GK_MAX(bars - n, 0)}; at.bar < bars; at.bar++) {
            uint32_t age = (uint32_t)(bars - 1 - at.bar);
            double a = *place_of(w, x, age, lane), b = *place_of(w, y, age, lane);
            if (node->type == GK_NARROW)
                gk_slide_f32(node->op, &frame, at, row, (float)a, (float)b, n);
            else
                gk_slide_f64(node->op, &frame, at, row, a, b, n);
        }
    }
}

static void restore(gk_task *task, void *arg)
{
    walk *w = arg;
    gk_stream *stream = w->stream;
    const gk_source *source = &stream->program->unit->source;
    w->task = task;
    header top = read_header(w);
    if (top.program != fingerprint(task, source))
        gk_fail(task, GK_FAULT_INPUT,
                "the saved state is of another program: %s differs from it in more than comments and layout",
                source->name);
    if (top.lanes != stream->frame.pitch)
        gk_fail(task, GK_FAULT_INPUT, "the state was saved with %llu lane%s, and this job has %u",
                (unsigned long long)top.lanes, top.lanes == 1 ? "" : "s", stream->frame.pitch);
    index_entries(w);
    gk_stream_set_clock(stream, top.clock);
    transfer_all(w);
    for (size_t i = 0; i < stream->traces.windows.count; i++) refill(w, &stream->traces.windows.at[i]);
    gk_stream_copy(stream, stream->frame.cells, 0, stream->code.cells, w->cells, GK_TO_ENGINE);
    gk_stream_copy(stream, stream->frame.memory, 0, stream->code.rows, w->memory, GK_TO_ENGINE);
    stream->engine.call.wait(&stream->engine);
}

gk_status gk_stream_restore(gk_job *job, const gk_table *layout, const void *state, size_t size,
                            gk_stream **out)
{
    gk_status status = gk_stream_new(job, layout, out);
    if (status) return status;
    walk w = {.stream = *out, .direction = GK_TO_ENGINE, .bytes = {(char *)state, size, size}};
    status = gk_stream_guard(*out, restore, &w);
    if (status) gk_stream_free(*out);
    if (status) *out = NULL;
    return status;
}
