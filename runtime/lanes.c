/* Walks the grid. Requirements and checks are compiled like any program, and run on the CPU. */
#include "lanes.h"

#include <string.h>

enum { BATCH = 4096, POLL = 64 /* batches between looks at the progress callback */ };

/* How many points the axes in `set` span. */
static uint64_t points(const gk_lanes *lanes, uint64_t set)
{
    uint64_t count = 1;
    for (uint32_t axis = 0; axis < lanes->axes; axis++)
        if (set >> axis & 1) count = lanes->value_counts[axis] * (lanes->in_rows ? 1 : count);
    return count;
}

/* Writes points first..first+count-1 of the grid over the axes in `set` to rows[axis][pitch]. */
static void lay_out(const gk_lanes *lanes, uint64_t set, uint64_t first, size_t count, double *rows,
                    size_t pitch)
{
    uint64_t repeat = 1;
    for (uint32_t axis = lanes->axes; axis--;) {
        if (!(set >> axis & 1)) continue;
        const gk_values *values = &lanes->values[axis];
        uint64_t index = first / repeat % values->count, left = repeat - first % repeat;
        for (double *out = rows + axis * pitch, *end = out + count; out < end; left = repeat) {
            double value = gk_value_at(values, index);
            for (; left && out < end; left--) *out++ = value;
            if (++index == values->count) index = 0;
        }
        if (!lanes->in_rows) repeat *= values->count;
    }
}

static void evaluate(gk_task *task, const gk_lanes *lanes, const gk_routine *routine, double *cells,
                     size_t count, size_t pitch)
{
    for (size_t first = 0; first < count; first += GK_CPU_WIDTH) {
        gk_arena mark = task->arena;
        gk_strip strip = {(uint32_t)first, (uint32_t)GK_MIN(GK_CPU_WIDTH, count - first), 0};
        gk_frame frame = {.strips = &strip, .pitch = (uint32_t)pitch, .strip_count = 1, .end = 1, .chunk = 1};
        frame.cells = cells;
        frame.wide_entries = lanes->tables.entries;
        gk_cpu_unit(task, routine, &frame, 0);
        gk_arena_rewind(&task->arena, mark);
    }
}

/* Saves the requirements, and then the checks if asked, in the cells after the axes. listed[i] becomes the
 * root in the i-th of those cells, and *used the axes that they read. */
static gk_routine compile_roots(gk_task *task, gk_lanes *lanes, bool checks, uint32_t *listed,
                                uint32_t *count, uint64_t *used)
{
    const gk_unit *unit = lanes->unit;
    gk_node *roots = GK_NEW(task, gk_node, unit->roots.count);
    for (size_t i = 0; i < unit->roots.count; i++) roots[i].op = GK_OP_END;
    *count = 0;
    for (gk_root_kind kind = GK_ROOT_REQUIRE; kind <= (checks ? GK_ROOT_CHECK : GK_ROOT_REQUIRE); kind++)
        for (uint32_t i = 0; i < unit->roots.count; i++) {
            if (unit->roots.at[i].kind != kind) continue;
            roots[i] = (gk_node){.op = GK_OP_SAVE, .index = lanes->axes + *count};
            listed[(*count)++] = i;
        }
    if (!*count) return (gk_routine){0};
    gk_graph *graph = gk_bind(
        task, unit,
        &(gk_bindings){.optimize = true, .params = lanes->bound, .roots = roots, .tables = lanes->tables});
    GK_EACH_NODE (v, graph)
        if (gk_at(graph, v)->op == GK_OP_CELL) *used |= UINT64_C(1) << gk_at(graph, v)->index;
    gk_order order = gk_schedule(graph);
    return gk_encode(&order, NULL);
}

static bool is_wanted(const gk_lanes *lanes, const double *cells, size_t pitch, size_t lane)
{
    for (uint32_t i = 0; i < lanes->tests; i++)
        if (cells[(lanes->axes + i) * pitch + lane] == 0) return false;
    return true;
}

static void enforce(gk_task *task, const gk_lanes *lanes, const gk_root *check, uint64_t used,
                    const double *cells, size_t pitch, double got)
{
    gk_text where = {0};
    gk_print(task, &where, "%s", "");
    for (uint32_t axis = 0; axis < lanes->axes; axis++)
        if (used >> axis & 1)
            gk_print(task, &where, "%s%s = %s", where.count ? ", " : "",
                     lanes->unit->params.at[lanes->param[axis]].name, gk_digits(task, cells[axis * pitch]));
    gk_enforce(task, &lanes->unit->source, check, got, where.at);
}

static void find_axes(gk_task *task, const gk_values *values, gk_lanes *lanes)
{
    const gk_unit *unit = lanes->unit;
    lanes->bound = GK_NEW(task, gk_node, unit->params.count);
    for (uint32_t i = 0; i < unit->params.count; i++) {
        lanes->bound[i] = (gk_node){.op = GK_OP_CONST, .number = gk_value_at(&values[i], 0)};
        if (values[i].count == 1) continue;
        lanes->bound[i] = (gk_node){.op = GK_OP_CELL, .index = lanes->axes};
        lanes->param[lanes->axes] = i;
        lanes->values[lanes->axes] = values[i];
        lanes->value_counts[lanes->axes++] = values[i].count;
    }
}

void gk_survey(gk_task *task, gk_context *ctx, const gk_unit *unit, const gk_values *values, bool in_rows,
               gk_tables tables, gk_lanes *lanes)
{
    *lanes = (gk_lanes){.unit = unit,
                        .in_rows = in_rows,
                        .tables = tables,
                        .reach = GK_NEW(task, uint32_t, unit->roots.count)};
    find_axes(task, values, lanes);
    double grid = 1;
    for (uint32_t axis = 0; !in_rows && axis < lanes->axes; axis++) grid *= (double)lanes->value_counts[axis];
    if (grid > GK_MAX_LANES)
        gk_fail(task, GK_FAULT_INPUT, "%s: error: the parameters make %.3g lanes, and the limit is %.0e",
                unit->source.name, grid, GK_MAX_LANES);
    uint32_t *listed = GK_NEW(task, uint32_t, unit->roots.count), count;
    uint64_t used = 0, passed = 0;
    lanes->test = compile_roots(task, lanes, false, listed, &lanes->tests, &used);
    gk_routine all = compile_roots(task, lanes, true, listed, &count, &used);

    /* Axes that nothing tests need not be walked. */
    uint64_t total = points(lanes, used);
    size_t pitch = GK_MIN(total, count < GK_CPU_WIDTH ? BATCH : GK_CPU_WIDTH);
    double *cells = GK_NEW(task, double, (lanes->axes + count) * pitch);
    for (uint64_t first = 0; first < total; first += pitch) {
        size_t batch = GK_MIN(pitch, total - first);
        if (first) gk_report_progress(task, ctx, NAN);
        lay_out(lanes, used, first, batch, cells, pitch);
        if (count) evaluate(task, lanes, &all, cells, batch, pitch);
        for (size_t lane = 0; lane < batch; lane++) {
            if (!is_wanted(lanes, cells, pitch, lane)) continue;
            passed++;
            for (uint32_t i = lanes->tests; i < count; i++) {
                const gk_root *check = &unit->roots.at[listed[i]];
                double got = cells[(lanes->axes + i) * pitch + lane];
                if (!gk_check_holds(check, got)) enforce(task, lanes, check, used, cells + lane, pitch, got);
                if (got > lanes->reach[listed[i]]) lanes->reach[listed[i]] = (uint32_t)got;
            }
        }
    }
    if (!passed)
        gk_fail_at(task, &unit->source, unit->roots.at[listed[0]].span,
                   "no lane meets the program's requirements");
    lanes->count = passed * (points(lanes, UINT64_MAX) / total);
}

/* The finalizer of SplitMix64. */
static uint64_t mix(uint64_t x)
{
    x = (x ^ x >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    x = (x ^ x >> 27) * UINT64_C(0x94d049bb133111eb);
    return x ^ x >> 31;
}

/* Where a shuffle of 0..count-1 puts `index`: a Feistel network, repeated until it lands in that range. */
static uint64_t shuffled(uint64_t index, uint64_t count, uint64_t key)
{
    enum { ROUNDS = 8 };
    int half = 3;
    while ((count - 1) >> 2 * half) half++;
    uint64_t mask = (UINT64_C(1) << half) - 1;
    do {
        for (uint64_t round = 0; round < ROUNDS; round++)
            index = (index & mask) << half |
                    ((index >> half ^ mix(key + (index & mask) * ROUNDS + round)) & mask);
    } while (index >= count);
    return index;
}

/* Replaces the values with the first lanes of a shuffled grid, as rows. The shuffle spans the last axes, as
 * many as 62 bits can number, so no lane repeats. Any before those are drawn one by one. */
static void draw_sample(gk_task *task, const gk_job *job, gk_tables tables, gk_values *values)
{
    const gk_unit *unit = job->program->unit;
    gk_lanes grid = {.unit = unit, .tables = tables, .in_rows = job->lanes != NULL};
    find_axes(task, values, &grid);
    uint64_t used = 0, spanned = 0, key = mix((uint64_t)job->seed + 1);
    grid.test =
        compile_roots(task, &grid, false, GK_NEW(task, uint32_t, unit->roots.count), &grid.tests, &used);
    for (uint32_t axis = grid.axes; axis--;)
        if (grid.in_rows || grid.value_counts[axis] <= (UINT64_C(1) << 62) / points(&grid, spanned))
            spanned |= UINT64_C(1) << axis;
    uint64_t total = points(&grid, spanned), wanted = GK_MIN((uint64_t)job->sample, total), taken = 0;
    double *rows = GK_NEW(task, double, wanted *grid.axes);
    double *cells = GK_NEW(task, double, ((size_t)grid.axes + grid.tests) * BATCH);
    for (uint64_t first = 0; first < total && taken < wanted; first += BATCH) {
        size_t batch = GK_MIN(BATCH, total - first);
        if (first) gk_report_progress(task, job->program->ctx, NAN);
        for (size_t lane = 0; lane < batch; lane++) {
            uint64_t point = shuffled(first + lane, total, key);
            lay_out(&grid, spanned, point, 1, cells + lane, BATCH);
            for (uint32_t axis = 0; axis < grid.axes; axis++)
                if (!(spanned >> axis & 1))
                    lay_out(&grid, UINT64_C(1) << axis, mix(mix(point ^ key) + axis), 1, cells + lane, BATCH);
        }
        if (grid.tests) evaluate(task, &grid, &grid.test, cells, batch, BATCH);
        for (size_t lane = 0; lane < batch && taken < wanted; lane++) {
            if (!is_wanted(&grid, cells, BATCH, lane)) continue;
            for (size_t axis = 0; axis < grid.axes; axis++)
                rows[axis * wanted + taken] = cells[axis * BATCH + lane];
            taken++;
        }
    }
    for (size_t axis = 0; axis < grid.axes; axis++) /* with none taken, the survey refuses one that failed */
        values[grid.param[axis]] = taken ? (gk_values){.count = taken, .list = rows + axis * wanted}
                                         : (gk_values){.count = 1, .list = cells + axis * BATCH};
}

void gk_survey_job(gk_task *task, const gk_job *job, bool runs, gk_lanes *lanes)
{
    gk_values values[GK_MAX_PARAMS];
    memcpy(values, job->values, sizeof values);
    if (job->lanes) gk_read_lane_table(task, job, values);
    if (job->sample && job->program->lines.count)
        gk_fail(task, GK_FAULT_USAGE, "a population has no grid, so it takes no --sample");
    *lanes = (gk_lanes){.count = job->program->lines.count};
    if (lanes->count) return;
    gk_tables tables = gk_collect_tables(task, job, runs);
    if (job->sample) draw_sample(task, job, tables, values);
    gk_survey(task, job->program->ctx, job->program->unit, values, job->lanes || job->sample, tables, lanes);
}

void gk_take_lanes(gk_task *task, gk_context *ctx, gk_lanes *lanes, size_t count, double *params)
{
    if (!lanes->tests) {
        if (params) lay_out(lanes, UINT64_MAX, lanes->cursor, count, params, count);
        lanes->cursor += count;
        return;
    }
    gk_arena mark = task->arena;
    uint64_t total = points(lanes, UINT64_MAX);
    size_t pitch = GK_MIN(total, BATCH);
    double *cells = GK_NEW(task, double, (lanes->axes + lanes->tests) * pitch);
    for (size_t taken = 0, round = 1; taken < count; round++) {
        size_t batch = GK_MIN(pitch, total - lanes->cursor), tried = 0;
        if (round % POLL == 0) gk_report_progress(task, ctx, NAN);
        lay_out(lanes, UINT64_MAX, lanes->cursor, batch, cells, pitch);
        evaluate(task, lanes, &lanes->test, cells, batch, pitch);
        for (; tried < batch && taken < count; tried++) {
            if (!is_wanted(lanes, cells, pitch, tried)) continue;
            for (uint32_t axis = 0; params && axis < lanes->axes; axis++)
                params[axis * count + taken] = cells[axis * pitch + tried];
            taken++;
        }
        lanes->cursor += tried;
    }
    gk_arena_rewind(&task->arena, mark);
}

void gk_seek_lane(gk_task *task, gk_context *ctx, gk_lanes *lanes, uint64_t lane)
{
    lanes->cursor = 0;
    gk_take_lanes(task, ctx, lanes, lane, NULL);
}
