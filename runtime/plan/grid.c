/* Walks a grid. Its requirements and checks are compiled like any program, and run on the CPU. */
#include "runtime/plan/grid.h"

#include "runtime/base/random.h"
#include "runtime/base/threads.h"

#include <stdlib.h>
#include <xxhash.h>

enum {
    CHUNK = 4096, /* points that a thread takes at a time */
    DRAWS = 512   /* points of a sample that are drawn together */
};

#define EVERY_AXIS UINT64_MAX

static uint64_t count_points(const gk_grid *grid, uint64_t axes)
{
    uint64_t count = 1;
    for (uint32_t axis = 0; axis < grid->axes; axis++)
        if (axes & gk_axis_bit(axis)) count = grid->values[axis].count * (grid->in_rows ? 1 : count);
    return count;
}

/* Writes points first..first+count-1 of the grid over `axes` to rows[axis][pitch]. The last axis varies
 * fastest. */
static void lay_out(const gk_grid *grid, uint64_t axes, uint64_t first, size_t count, double *rows,
                    size_t pitch)
{
    uint64_t repeat = 1;
    for (uint32_t axis = grid->axes; axis--;) {
        if (!(axes & gk_axis_bit(axis))) continue;
        const gk_values *values = &grid->values[axis];
        uint64_t index = first / repeat % values->count, left = repeat - first % repeat;
        for (double *out = rows + axis * pitch, *end = out + count; out < end; left = repeat) {
            double value = gk_value_at(values, index);
            for (; left && out < end; left--) *out++ = value;
            if (++index == values->count) index = 0;
        }
        if (!grid->in_rows) repeat *= values->count;
    }
}

/* Gives the places to which a shuffle of 0..total-1 takes first..first+count-1. It is a Feistel network,
 * repeated on each number until that lands in the range. A round goes over all the numbers that are left,
 * since one number's rounds would have to wait for each other. */
static void shuffle(uint64_t total, uint64_t key, uint64_t first, size_t count, uint64_t *places)
{
    enum { ROUNDS = 8 };
    int half = 3;
    while ((total - 1) >> 2 * half) half++;
    const uint64_t mask = (UINT64_C(1) << half) - 1;
    uint64_t left[DRAWS];
    uint16_t owners[DRAWS];
    for (size_t i = 0; i < count; i++) left[i] = first + i, owners[i] = (uint16_t)i;
    for (size_t outside; count; count = outside) {
        for (uint64_t round = 0; round < ROUNDS; round++)
            for (uint64_t *x = left; x < left + count; x++)
                *x = (*x & mask) << half | ((*x >> half ^ gk_mix(key + (*x & mask) * ROUNDS + round)) & mask);
        for (size_t i = outside = 0; i < count; i++) {
            const uint64_t x = places[owners[i]] = left[i];
            left[outside] = x;
            owners[outside] = owners[i];
            outside += x >= total;
        }
    }
}

/* The axes whose points are numbered. A sampled grid can be too large for that, so it numbers its last axes,
 * as many as fit in 62 bits. Shuffling those keeps a tuple from repeating. */
static uint64_t numbered_axes(const gk_grid *grid)
{
    uint64_t axes = grid->sample && !grid->in_rows ? 0 : EVERY_AXIS;
    double together = 1; /* points of the axes that share the last bit, which are numbered all or none */
    for (uint32_t axis = grid->axes; axes != EVERY_AXIS && axis--;) {
        const bool shares = gk_axis_bit(axis) == gk_axis_bit(GK_MAX_PARAMS);
        if (shares) together *= (double)grid->values[axis].count;
        if (shares ? gk_axis_bit(axis - 1) != gk_axis_bit(axis) && together <= 0x1p62
                   : grid->values[axis].count <= (UINT64_C(1) << 62) / count_points(grid, axes))
            axes |= gk_axis_bit(axis);
    }
    return axes;
}

/* As lay_out, for a sample. Each axis that is not numbered is drawn by itself. */
static void draw(const gk_grid *grid, uint64_t axes, uint64_t first, size_t count, double *rows, size_t pitch)
{
    const uint64_t total = count_points(grid, axes), key = gk_mix(grid->seed + 1);
    for (size_t done = 0; done < count; done += DRAWS) {
        const size_t n = GK_MIN(DRAWS, count - done);
        uint64_t points[DRAWS], rest[DRAWS];
        shuffle(total, key, first + done, n, points);
        memcpy(rest, points, n * sizeof *points);
        for (uint32_t axis = grid->axes; axis--;) {
            const gk_values values = grid->values[axis];
            const bool numbered = axes & gk_axis_bit(axis);
            for (size_t i = 0; i < n; i++) {
                const uint64_t number = numbered ? rest[i] : gk_mix(gk_mix(points[i] ^ key) + axis);
                if (numbered && !grid->in_rows) rest[i] = number / values.count;
                rows[axis * pitch + done + i] = gk_value_at(&values, number % values.count);
            }
        }
    }
}

/* What a thread found in a chunk of points. It has moved those that meet the requirements to the chunk's
 * front. */
typedef struct {
    size_t passed;
    bool faulty;      /* one of those fails a check */
    uint32_t *maxima; /* of each answer that is a check */
} chunk;

/* Some consecutive points, and the answers of a routine on each: first the requirements, then any checks. */
typedef struct {
    const gk_grid *grid;
    const gk_routine *routine;
    const uint32_t *sinks; /* of the answers */
    uint32_t answers;
    uint64_t axes, first;
    size_t count, pitch;
    double *cells; /* [axis, then answer][pitch] */
    chunk *chunks;
} points;

static size_t keep_those_that_pass(gk_task *task, const points *p, double *cells, size_t count)
{
    const gk_grid *grid = p->grid;
    uint16_t *kept = GK_NEW(task, uint16_t, count);
    size_t passed = 0;
    for (size_t i = 0; i < count; i++) {
        bool passes = true;
        for (uint32_t test = 0; test < grid->tests; test++)
            passes &= cells[(grid->axes + test) * p->pitch + i] != 0;
        kept[passed] = (uint16_t)i;
        passed += passes;
    }
    for (double *row = cells; passed < count && row < cells + (grid->axes + p->answers) * p->pitch;
         row += p->pitch)
        for (size_t i = 0; i < passed; i++) row[i] = row[kept[i]];
    return passed;
}

static void evaluate_chunk(gk_task *task, gk_arena *keep, size_t index, void *user)
{
    (void)keep;
    const points *p = user;
    const gk_grid *grid = p->grid;
    const size_t count = GK_MIN(CHUNK, p->count - index * CHUNK);
    double *cells = p->cells + index * CHUNK;
    (grid->sample ? draw : lay_out)(grid, p->axes, p->first + index * CHUNK, count, cells, p->pitch);
    if (!p->chunks) return;
    gk_launch_args args = {.cells = cells, .pitch = (uint32_t)p->pitch, .entries_f64 = grid->lookups.entries};
    if (p->answers) gk_run_once_on_cpu(task, p->routine, args, count);
    chunk *own = &p->chunks[index];
    own->passed = grid->tests ? keep_those_that_pass(task, p, cells, count) : count;
    own->faulty = false;
    for (uint32_t k = grid->tests; k < p->answers; k++) {
        const gk_sink *check = &grid->module->sinks.at[p->sinks[k]];
        double most = 0;
        for (const double *got = cells + (grid->axes + k) * p->pitch, *end = got + own->passed; got < end;
             got++) {
            own->faulty |= !gk_check_holds(check, *got);
            most = *got > most ? *got : most;
        }
        own->maxima[k] = own->faulty ? 0 : (uint32_t)most;
    }
}

static size_t count_chunks(size_t count)
{
    return (count + CHUNK - 1) / CHUNK;
}

static void evaluate(gk_task *task, points *p)
{
    if (p->count <= CHUNK)
        evaluate_chunk(task, NULL, 0, p);
    else
        gk_parallel_for(task, GK_MIN(p->grid->threads, p->count / CHUNK / 4), count_chunks(p->count),
                        evaluate_chunk, p);
}

/* Makes room for the points that are evaluated at a time: `wanted`, or as many as fit in 2 MB for each
 * thread. */
static void make_room(gk_task *task, points *p, uint64_t wanted)
{
    const size_t rows = p->grid->axes + p->answers, threads = GK_MIN(GK_MAX(p->grid->threads, 1), 16);
    p->pitch = GK_MIN(wanted, (threads << 18) / (rows + 1) + 1);
    p->cells = GK_NEW(task, double, (rows * p->pitch));
    p->chunks = GK_NEW(task, chunk, count_chunks(p->pitch));
    for (size_t i = 0; i < count_chunks(p->pitch); i++)
        p->chunks[i].maxima = GK_NEW(task, uint32_t, p->answers);
}

/* The sinks that a routine saves in the cells after the axes, and the axes that they depend on. */
typedef struct {
    GK_LIST(uint32_t) sinks;
    uint64_t axes, *axes_of; /* in all, and of each */
    gk_routine routine;
} validator;

/* Compiles the module's requirements, followed by its checks if `last` is GK_SINK_CHECK. */
static validator compile_sinks(gk_task *task, const gk_grid *grid, gk_sink_kind last)
{
    const gk_module *module = grid->module;
    validator made = {0};
    if (!module) return made;
    const gk_value first_sink =
        (gk_value)(module->graph->nodes.count - module->sinks.count); /* they come last */
    for (gk_sink_kind kind = GK_SINK_REQUIRE; kind <= last; kind++)
        for (uint32_t i = 0; i < module->sinks.count; i++) {
            if (module->sinks.at[i].kind != kind) continue;
            const gk_node *value = gk_at(module->graph, gk_at(module->graph, first_sink + i)->arg[0]);
            if (kind == GK_SINK_CHECK && value->op == GK_OP_CONST) { /* lowering has made this check */
                grid->maxima[i] = (uint32_t)fmax(value->number, 0);
                continue;
            }
            GK_PUSH(task, made.sinks) = i;
        }
    if (!made.sinks.count) return made;
    gk_graph *graph =
        gk_bind_sinks(task, module, grid->bound, grid->lookups, made.sinks.at, made.sinks.count, grid->axes);
    const uint64_t *axes = gk_find_params(graph);
    made.axes_of = GK_NEW(task, uint64_t, made.sinks.count);
    GK_EACH_NODE (v, graph)
        if (gk_at(graph, v)->op == GK_OP_SAVE)
            made.axes |= made.axes_of[gk_at(graph, v)->index - grid->axes] = axes[v];
    gk_order order = gk_schedule(graph);
    made.routine = gk_encode(&order, NULL, NULL);
    return made;
}

/* Makes the checks on point i, and raises their maxima. */
static void check_point(gk_task *task, gk_grid *grid, const validator *all, const points *p, size_t i)
{
    const gk_module *module = grid->module;
    for (uint32_t k = grid->tests; k < all->sinks.count; k++) {
        uint32_t sink = all->sinks.at[k];
        double got = p->cells[(grid->axes + k) * p->pitch + i];
        if (gk_check_holds(&module->sinks.at[sink], got)) {
            if (got > grid->maxima[sink]) grid->maxima[sink] = (uint32_t)got;
            continue;
        }
        gk_text where = {0};
        for (size_t param = 0; param < module->params.count; param++) {
            const gk_node *bound = &grid->bound[param];
            if (bound->op == GK_OP_CELL && (all->axes & gk_axis_bit(bound->index)))
                gk_print(task, &where, "%s%s = %s", where.count ? ", " : "", module->params.at[param].name,
                         gk_digits(task, p->cells[bound->index * p->pitch + i]));
        }
        gk_enforce(task, &module->source, &module->sinks.at[sink], got, where.count ? where.at : "");
    }
}

static void find_axes(gk_task *task, gk_grid *grid, const gk_values *values, size_t count)
{
    double size = 1;
    grid->bound = GK_NEW(task, gk_node, count);
    for (size_t i = 0; i < count; i++) {
        grid->bound[i] = (gk_node){.op = GK_OP_CONST, .number = gk_value_at(&values[i], 0)};
        if (values[i].count == 1 && grid->module) continue;
        grid->bound[i] = (gk_node){.op = GK_OP_CELL, .index = grid->axes};
        grid->values[grid->axes++] = values[i];
        size *= (double)values[i].count;
    }
    if (size > GK_MAX_LANES && grid->module && !grid->in_rows && !grid->sample && !grid->evolution)
        gk_fail(task, GK_FAULT_INPUT,
                "%s: error: the parameters make %.3g lanes, and the limit is %.0e; run some of them with "
                "--search or --sample",
                grid->module->source.name, size, GK_MAX_LANES);
}

/* A sample of a grid that is too large to walk whole could go on drawing for years. */
static void refuse_rare_lanes(gk_task *task, const gk_grid *grid, const points *p, uint64_t passed)
{
    const double walkable = 1e11, draws_a_lane = 1e8;
    if ((double)count_points(grid, p->axes) > walkable &&
        (double)p->first > draws_a_lane * (double)(passed + 1))
        gk_fail_at(
            task, &grid->module->source, grid->module->sinks.at[p->sinks[0]].span,
            "fewer than one in %.0e of the grid's points meet the program's requirements, which is too "
            "few for --sample to find; narrow the parameters, or compute one from the others",
            draws_a_lane);
}

/* Makes the checks on the points of a grid over `axes`, until `wanted` have met the requirements. The other
 * axes keep their first value. Gives how many met them. */
static uint64_t walk(gk_task *task, gk_grid *grid, const validator *all, uint64_t axes, uint64_t wanted)
{
    const uint64_t total = count_points(grid, axes);
    uint64_t passed = 0;
    gk_arena mark = task->arena;
    points p = {grid, &all->routine, all->sinks.at, (uint32_t)all->sinks.count, .axes = axes};
    make_room(task, &p, GK_MIN(total, GK_MAX(wanted, CHUNK)));
    for (size_t axis = 0; axis < grid->axes; axis++)
        for (size_t i = 0; !(axes & gk_axis_bit(axis)) && i < p.pitch; i++)
            p.cells[axis * p.pitch + i] = gk_value_at(&grid->values[axis], 0);
    for (; p.first < total && passed < wanted; p.first += p.count) {
        if (p.first && grid->ctx) gk_report_progress(task, grid->ctx, NAN);
        if (grid->sample) refuse_rare_lanes(task, grid, &p, passed);
        p.count = GK_MIN(p.pitch, total - p.first);
        evaluate(task, &p);
        for (size_t c = 0; c < count_chunks(p.count); c++) {
            const chunk *own = &p.chunks[c];
            const size_t count = GK_MIN(own->passed, wanted - passed);
            const bool whole = count == own->passed && !own->faulty;
            for (size_t i = 0; !whole && i < count; i++) check_point(task, grid, all, &p, c * CHUNK + i);
            for (uint32_t k = grid->tests; whole && k < p.answers; k++)
                grid->maxima[p.sinks[k]] = GK_MAX(grid->maxima[p.sinks[k]], own->maxima[k]);
            passed += count;
        }
    }
    gk_arena_rewind(&task->arena, mark);
    return passed;
}

typedef struct {
    gk_grid grid;
    const validator *all;
} sampled;

/* Without requirements, each check can be made on the few points of its own axes, which covers any sample. */
static void check_each_alone(gk_task *task, void *arg)
{
    sampled *s = arg;
    for (size_t k = 0; k < s->all->sinks.count; k++)
        walk(task, &s->grid, s->all, s->all->axes_of[k], UINT64_MAX);
}

static bool holds_for_any_sample(gk_task *task, const gk_grid *grid, const validator *all)
{
    sampled s = {*grid, all};
    double points = 0;
    s.grid.sample = 0;
    for (size_t k = 0; k < all->sinks.count; k++) {
        double own = 1;
        for (uint32_t axis = 0; axis < grid->axes; axis++)
            own *= all->axes_of[k] & gk_axis_bit(axis) ? (double)grid->values[axis].count : 1;
        points += own;
    }
    if (!grid->loose_maxima || grid->tests || grid->in_rows || points > (double)grid->sample) return false;
    if (gk_try(task, check_each_alone, &s) > GK_FAULT_INPUT) gk_fail(task, task->fault, "%s", task->message);
    return !task->fault;
}

/* A context keeps notes on the last large grid that it walked, so that the shards of a job do not each walk
 * it again. A milestone is a point, with the count of tuples before it. */
enum { MILESTONES = 1024, FEW_POINTS = 16 * CHUNK };
struct gk_grid_notes {
    uint64_t key, count;
    struct {
        uint64_t cursor, next;
    } milestones[MILESTONES];
    uint32_t maxima[];
};

/* A hash of all that decides the tuples and their checks. */
static uint64_t key_of(const gk_grid *grid, const gk_values *values, size_t count)
{
    const gk_module *module = grid->module;
    const uint64_t facts[] = {grid->sample, grid->seed, grid->in_rows, grid->loose_maxima,
                              module->sinks.count};
    uint64_t key = XXH64(module->source.text, module->source.length, XXH64(facts, sizeof facts, 0));
    for (const gk_values *v = values; v < values + count; v++) {
        const double range[] = {(double)v->count, v->first, v->step, v->scale};
        key = v->list ? XXH64(v->list, v->count * sizeof *v->list, key) : XXH64(range, sizeof range, key + 1);
    }
    for (const gk_lookup *at = grid->lookups.at; at && at < grid->lookups.at + module->lookups.count; at++)
        key = XXH64(grid->lookups.entries + at->first, at->count * sizeof(double), key);
    return key | 1;
}

static struct gk_grid_notes *notes_on(const gk_grid *grid)
{
    struct gk_grid_notes *notes = grid->key ? grid->ctx->grid_notes : NULL;
    return notes && notes->key == grid->key ? notes : NULL;
}

static void start_notes(gk_task *task, const gk_grid *grid)
{
    const size_t size = grid->module->sinks.count * sizeof *grid->maxima;
    struct gk_grid_notes *notes = gk_new_handle(task, sizeof *notes + size);
    notes->key = grid->key;
    notes->count = grid->count;
    memcpy(notes->maxima, grid->maxima, size);
    free(grid->ctx->grid_notes);
    grid->ctx->grid_notes = notes;
}

static void start_search(gk_task *task, gk_grid *grid)
{
    gk_evolution *evolution = grid->evolution;
    evolution->threads = grid->threads;
    evolution->space = (gk_space){
        .module = grid->module, .bound = grid->bound, .lookups = grid->lookups, .axes = grid->axes};
    grid->maxima = gk_map_space(task, &evolution->space, grid->values);
    grid->count = gk_start_evolution(task, evolution);
}

void gk_validate_grid(gk_task *task, gk_grid *grid, const gk_values *values, size_t count)
{
    find_axes(task, grid, values, count);
    if (grid->evolution) {
        start_search(task, grid);
        return;
    }
    validator requirements = compile_sinks(task, grid, GK_SINK_REQUIRE);
    grid->test = requirements.routine;
    grid->tests = (uint32_t)requirements.sinks.count;
    grid->maxima = GK_NEW(task, uint32_t, grid->module ? grid->module->sinks.count : 0);
    validator all = compile_sinks(task, grid, GK_SINK_CHECK);

    const bool large = count_points(grid, numbered_axes(grid)) > FEW_POINTS;
    grid->key = grid->ctx && all.sinks.count && large ? key_of(grid, values, count) : 0;
    const struct gk_grid_notes *notes = notes_on(grid);
    if (notes) {
        grid->count = notes->count;
        memcpy(grid->maxima, notes->maxima, grid->module->sinks.count * sizeof *grid->maxima);
        return;
    }

    /* Only the axes that something tests are walked. In a sample, that means walking the tuples drawn. */
    uint64_t axes = all.axes;
    if (grid->sample && axes) axes = holds_for_any_sample(task, grid, &all) ? 0 : numbered_axes(grid);
    const uint64_t wanted = grid->sample ? grid->sample : UINT64_MAX;
    const uint64_t passed = all.sinks.count ? walk(task, grid, &all, axes, wanted) : 1;
    if (!passed)
        gk_fail_at(task, &grid->module->source, grid->module->sinks.at[all.sinks.at[0]].span,
                   "no lane meets the program's requirements");
    grid->count =
        GK_MIN(passed * (count_points(grid, numbered_axes(grid)) / count_points(grid, axes)), wanted);
    if (grid->key) start_notes(task, grid);
}

typedef struct {
    const points *from;
    const int64_t *starts; /* where each chunk's first tuple goes, which may be before the rows */
    double *rows;
    size_t pitch, count;
} moving;

static void move_chunk(gk_task *task, gk_arena *keep, size_t c, void *user)
{
    (void)task, (void)keep;
    const moving *m = user;
    const int64_t first = GK_MAX(m->starts[c], 0),
                  end = GK_MIN(m->starts[c] + (int64_t)m->from->chunks[c].passed, (int64_t)m->count);
    for (size_t axis = 0; first < end && axis < m->from->grid->axes; axis++)
        memcpy(m->rows + axis * m->pitch + first,
               m->from->cells + axis * m->from->pitch + c * CHUNK + (first - m->starts[c]),
               (size_t)(end - first) * sizeof(double));
}

void gk_take_tuples(gk_task *task, gk_grid *grid, uint64_t first, size_t count, double *rows, size_t pitch)
{
    if (grid->evolution) {
        gk_take_candidates(task, grid->evolution, first, count, rows, pitch);
        return;
    }
    const uint64_t axes = numbered_axes(grid), total = count_points(grid, axes), end = first + count;
    points p = {grid, &grid->test, NULL, grid->tests, axes, first, count, pitch, NULL, NULL};
    if (!grid->tests) {
        p.cells = rows;
        evaluate(task, &p);
        return;
    }
    if (first < grid->next) grid->next = grid->cursor = 0;
    struct gk_grid_notes *notes = notes_on(grid);
    for (size_t i = 0; notes && i < MILESTONES && notes->milestones[i].next <= first; i++) {
        if (notes->milestones[i].cursor <= grid->cursor) continue;
        grid->cursor = notes->milestones[i].cursor;
        grid->next = notes->milestones[i].next;
    }
    gk_arena mark = task->arena;
    make_room(task, &p, GK_MIN(total, end - grid->next + CHUNK));
    int64_t *starts = GK_NEW(task, int64_t, count_chunks(p.pitch));
    for (uint64_t next = grid->next; next < end;) {
        p.first = grid->cursor;
        p.count = GK_MIN(p.pitch, total - p.first);
        evaluate(task, &p);
        size_t chunks = 0;
        for (; chunks < count_chunks(p.count) && next < end; chunks++) {
            starts[chunks] = (int64_t)(next - first);
            if ((next += p.chunks[chunks].passed) > end) continue; /* the next call starts with this chunk */
            grid->next = next;
            grid->cursor = p.first + GK_MIN((chunks + 1) * CHUNK, p.count);
            if (!notes) continue;
            const size_t i = next / (notes->count / MILESTONES + 1);
            if (i >= MILESTONES || notes->milestones[i].cursor) continue;
            notes->milestones[i].cursor = grid->cursor;
            notes->milestones[i].next = next;
        }
        gk_parallel_for(task, next > first ? GK_MIN(grid->threads, chunks / 32) : 1, chunks, move_chunk,
                        &(moving){&p, starts, rows, pitch, count});
        if (next < end && grid->ctx) gk_report_progress(task, grid->ctx, NAN);
    }
    gk_arena_rewind(&task->arena, mark);
}
