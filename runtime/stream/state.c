/* A stream's state as bytes. docs/library.md defines the format, which every later release has to read:
 *
 *     header, entries, XXH64 of both           entry: u64 length, name, u64 count, f64 values[count] */
#include "runtime/stream/stream.h"

#include "kernels/ops/ops.h"

#include <assert.h>
#include <ctype.h>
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

/* Fills in an entry that the state of an earlier release lacks. Gives false if no release has lacked it.
 *
 * The further results, and the sums behind them, were not kept and so are unknown. Any other var that the
 * account has gained is for a feature that such a program cannot have used, and stays at its start. */
static bool make_up(const char *name, double *values, uint64_t count)
{
    static const char account[] = "_account()/";
    static const char *const unknown[] = {
        "result calmar",         "result volatility",    "result turnover",      "result fees",
        "result ambiguous_bars", "_account()/ambiguous", "_account()/fees_paid", "_account()/turned_over"};
    for (size_t i = 0; i < GK_COUNT(unknown); i++) {
        if (strcmp(name, unknown[i]) != 0) continue;
        while (count) values[--count] = NAN;
        return true;
    }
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
    if (!index && make_up(name, values, count)) return;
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
    static const char *const flags[] = {
#define GK_OPTION(id, name, flag, ...) flag,
#include "compiler/ir/account_options.def"
    };
    const gk_stream *stream = w->stream;
    const gk_names *params = &stream->program->names[GK_PARAMS];
    size_t lanes = stream->tile.count;
    match(w, "option", "precision", &(double){gk_job_is_f32(&stream->job, stream->program->module) ? 32 : 64},
          1, NULL);
    for (int i = 0; stream->program->module->strategy && i < GK_OPTION_BARS_PER_YEAR; i++)
        match(w, "option", flags[i], &stream->job.options[i], 1, &gk_option_defaults[i]);
    match(w, "option", "adjust", &(double){stream->job.adjust > 0}, 1, &(double){0});
    for (size_t i = 0; i < params->count; i++)
        match(w, "param", params->at[i], stream->params + i * lanes, lanes, NULL);
}

/* The state of one symbol has none of these entries. */
static void transfer_symbols(walk *w)
{
    gk_stream *stream = w->stream;
    const bool several = stream->symbols > 1, restoring = w->direction == GK_TO_ENGINE;
    const bool was_several =
        restoring ? gk_map_get(&w->entries, "symbol names", strlen("symbol names")) != 0 : several;
    double names = stream->names_of_symbols;
    if (was_several) transfer(w, "symbol names", &names, 1);
    if (was_several != several || names != stream->names_of_symbols)
        gk_fail(w->task, GK_FAULT_INPUT,
                "the state was saved with other symbols, or with them in another order");
    if (!several) return;
    match(w, "option", "portfolio", &(double){stream->lanes.team.portfolio}, 1, NULL);
    transfer(w, "last bars", stream->lanes.team.last_prices, stream->symbols);
}

/* How many bars a saved series has seen in a lane. */
static int32_t bars_of(const walk *w, const gk_saved_series *series, size_t lane)
{
    const gk_stream *stream = w->stream;
    if (!series->clock) return (int32_t)stream->clock.bars;
    size_t cell = stream->saved.all.at[series->clock - 1].cell;
    return cell ? (int32_t)fmin(fmax(w->cells[cell * stream->tile.count + lane], 0),
                                (double)stream->clock.bars)
                : 0;
}

/* Where a lane keeps a saved series' value of `age` bars before the last. */
static double *address_of(const walk *w, const gk_saved_series *series, uint32_t age, size_t lane)
{
    size_t lanes = w->stream->tile.count;
    if (series->in_phi && !age) return w->cells + series->cell * lanes + lane;
    uint32_t bar = (uint32_t)bars_of(w, series, lane) - 1 - age + series->in_phi;
    return w->memory + (series->row + (bar & (series->ring - 1))) * lanes + lane;
}

static void transfer_series(walk *w, const gk_saved_series *series)
{
    size_t lanes = w->stream->tile.count, depth = series->in_phi && !series->cell ? 0 : series->depth;
    double *values = GK_NEW(w->task, double, (lanes * depth));
    for (uint32_t age = 0; age < depth; age++)
        for (size_t lane = 0; lane < lanes; lane++)
            values[age * lanes + lane] = *address_of(w, series, age, lane);
    transfer(w, series->name, values, depth * lanes);
    for (uint32_t age = 0; age < depth; age++)
        for (size_t lane = 0; lane < lanes; lane++)
            *address_of(w, series, age, lane) = values[age * lanes + lane];
}

static void copy_state(const walk *w, gk_direction direction)
{
    const gk_tile *tile = &w->stream->tile;
    const gk_launch_args *args = &tile->last->args;
    for (size_t cell = 0; cell < tile->variants->cells; cell++)
        gk_copy_cell(tile, cell, w->cells + cell * tile->count, direction);
    const size_t width = tile->count * sizeof(double), pitch = args->pitch * sizeof(double);
    if (direction == GK_TO_ENGINE)
        tile->engine->call.copy_rows(tile->engine, args->memory, pitch, w->memory, width, width,
                                     tile->last->rows);
    else
        tile->engine->call.copy_rows(tile->engine, w->memory, width, args->memory, pitch, width,
                                     tile->last->rows);
    tile->engine->call.wait(tile->engine);
}

/* The last bar's outs and results are entries too, since the saved series alone do not give them. */
static void transfer_all(walk *w)
{
    gk_stream *stream = w->stream;
    const gk_names *outs = &stream->program->names[GK_OUTS], *results = &stream->lanes.outputs.results;
    size_t lanes = stream->tile.count, known = stream->clock.bars ? lanes : 0;
    double *row = GK_NEW(w->task, double, lanes);
    w->cells = GK_NEW(w->task, double, lanes * stream->tile.variants->cells);
    w->memory = GK_NEW(w->task, double, lanes * stream->tile.variants->rows);
    gk_stream_finish(stream);
    copy_state(w, GK_FROM_ENGINE);
    transfer_symbols(w);
    match_job(w);
    if (stream->job.adjust > 0) transfer(w, "adjust factor", stream->factor, stream->symbols);
    if (stream->zone || stream->aux.count)
        transfer(w, "pace", (double *)&stream->pace, sizeof stream->pace / sizeof(double));
    for (size_t i = 0; i < stream->saved.all.count; i++) transfer_series(w, &stream->saved.all.at[i]);
    for (size_t i = 0; i < outs->count; i++) {
        bool saving = w->direction == GK_FROM_ENGINE;
        if (known && saving) gk_stream_copy_out(stream, i, stream->last_row, row, GK_FROM_ENGINE);
        transfer(w, gk_format(w->task, "out %s", outs->at[i]), row, known);
        if (!saving) gk_stream_copy_out(stream, i, stream->last_row, row, GK_TO_ENGINE);
    }
    for (size_t i = 0; i < stream->lanes.outputs.named; i++)
        transfer(w, gk_format(w->task, "result %s", results->at[i]),
                 w->cells + (stream->batch.plan.params + i) * lanes, known);
}

static void save(walk *w, const void **state, size_t *size)
{
    gk_stream *stream = w->stream;
    gk_task *task = w->task;
    header top = {MAGIC, VERSION, fingerprint(task, &stream->program->module->source), stream->tile.count,
                  stream->clock};
    put(w, &top, sizeof top);
    transfer_all(w);
    put(w, &(uint64_t){XXH64(w->bytes.at, w->bytes.count, 0)}, sizeof(uint64_t));
    gk_arena_free(&stream->state_bytes);
    *state = gk_copy_in(task, &stream->state_bytes, w->bytes.at, w->bytes.count, 1);
    *size = w->bytes.count;
}

gk_status gk_stream_save(gk_stream *stream, const void **state, size_t *size)
{
    gk_api_call call;
    *state = NULL;
    *size = 0;
    if (GK_ENTER(&call, stream->program->ctx))
        save(&(walk){gk_resume_stream(stream, &call), stream, .direction = GK_FROM_ENGINE}, state, size);
    return gk_leave(&call);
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
static void refill(const walk *w, const gk_saved_window *window)
{
    const gk_node *node = &window->node;
    const gk_launch_args args = {.memory = w->memory, .pitch = w->stream->tile.count};
    const gk_saved_series *x = &w->stream->saved.all.at[window->first_series];
    /* The second input of GK_OP_KTH is its k, and any k fills the rows alike. */
    const gk_saved_series *y = node->op == GK_OP_KTH ? x : x + gk_ops[node->op].inputs - 1;
    uint32_t row = (uint32_t)node->index + node->in_when;
    for (uint32_t lane = 0; lane < args.pitch; lane++) {
        int32_t bars = bars_of(w, x, lane);
        if (node->in_when) *gk_row(w->memory, &args, row - 1, lane) = bars;
        int32_t n = (int32_t)w->cells[(size_t)window->length_cell * args.pitch + lane];
        for (gk_coord at = {lane, GK_MAX(bars - n, 0)}; at.bar < bars; at.bar++) {
            uint32_t age = (uint32_t)(bars - 1 - at.bar);
            double a = *address_of(w, x, age, lane), b = *address_of(w, y, age, lane);
            if (node->type == GK_TYPE_F32)
                gk_slide_f32(node->op, &args, at, row, (float)a, (float)b, n);
            else
                gk_slide_f64(node->op, &args, at, row, a, b, n);
        }
    }
}

static void restore(walk *w)
{
    gk_task *task = w->task;
    gk_stream *stream = w->stream;
    const gk_source *source = &stream->program->module->source;
    header top = read_header(w);
    if (top.program != fingerprint(task, source))
        gk_fail(task, GK_FAULT_INPUT,
                "the saved state is of another program: %s differs from it in more than comments and layout",
                source->name);
    if (top.lanes != stream->tile.count)
        gk_fail(task, GK_FAULT_INPUT, "the state was saved with %llu lane%s, and this job has %u",
                (unsigned long long)top.lanes, top.lanes == 1 ? "" : "s", stream->tile.count);
    index_entries(w);
    gk_stream_set_clock(stream, top.clock);
    transfer_all(w);
    for (size_t i = 0; i < stream->saved.windows.count; i++) refill(w, &stream->saved.windows.at[i]);
    copy_state(w, GK_TO_ENGINE);
    gk_stream_set_last_prices(stream);
}

gk_status gk_load_state(gk_stream **stream, const void *state, size_t size)
{
    gk_api_call call;
    if (GK_ENTER(&call, (*stream)->program->ctx))
        restore(&(walk){gk_resume_stream(*stream, &call), *stream, GK_TO_ENGINE,
                        .bytes = {(char *)state, size, size}});
    const gk_status status = gk_leave(&call);
    if (status) gk_stream_free(*stream);
    if (status) *stream = NULL;
    return status;
}
