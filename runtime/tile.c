/* Runs one tile of lanes over all the bars, a stretch at a time. Cells and lane memory carry the state from
 * one stretch to the next, and each shared series keeps as many old rows as its readers look back. */
#include "result.h"

#include <string.h>

typedef struct {
    gk_frame frame;
    gk_work work[GK_PARTS];
    gk_strip everyone;
    bool every_bar; /* matters; or else only the last does, for its results */
} placed_stage;

typedef struct {
    gk_tile *tile;
    gk_runner *run;
    gk_engine *engine;
    const gk_plan *plan;
    int32_t stretch;
    size_t segment; /* that the next bar is in */
    gk_series *series;
    gk_frame shared; /* what all the stages' frames have */
    bool *whole;     /* for each series, whether it holds all the bars */
    gk_series
        *spare; /* NULL, or second copies of the outs, which go to the host while the next stretch runs */
    int32_t spare_begin, spare_end;
    int64_t *planes; /* how far apart each series' planes are */
    placed_stage *stages;
    double *row; /* a cell's values on their way to the engine */
    double since;
} running;

static uint32_t lead_of(const running *r, size_t series)
{
    return (r->plan->series.at[series].lead + 3) / 4 * 4;
}

static void *new_rows(const running *r, size_t series)
{
    const gk_shape *shape = &r->plan->series.at[series];
    return r->engine->call.alloc(r->engine,
                                 (size_t)r->planes[series] * shape->planes * gk_type_size(shape->type));
}

static void place_series(running *r)
{
    const gk_plan *plan = r->plan;
    const gk_batch *batch = r->tile->batch;
    r->whole = GK_NEW(r->run->task, bool, plan->series.count);
    r->series = GK_NEW(r->run->task, gk_series, plan->series.count);
    r->planes = GK_NEW(r->run->task, int64_t, plan->series.count);
    r->shared.series = r->engine->call.alloc(r->engine, plan->series.count * sizeof(gk_series));
    for (size_t i = plan->columns; i < plan->series.count; i++) {
        const gk_shape *shape = &plan->series.at[i];
        uint32_t pitch = r->tile->spaces[shape->space].count;
        if (shape->pitch && !shape->in_array) pitch = shape->pitch;
        if (pitch % 64 == 0 && !shape->pitch)
            pitch += 16; /* rows a power of two apart would share a few cache sets */
        bool is_out = i - plan->columns < batch->outputs->outs.count;
        void *values = is_out ? gk_out_in_place(batch, i - plan->columns) : NULL;
        r->whole[i] = values || shape->in_array;
        r->planes[i] =
            GK_MIN((int64_t)lead_of(r, i) + (r->whole[i] ? batch->bars : r->stretch), batch->bars) * pitch;
        if (!values) values = new_rows(r, i);
        r->series[i] = (gk_series){values, 0, 0, shape->pitch ? shape->pitch : pitch, shape->type};
    }
}

/* Where the engine can, the outs of one stretch go to the host while it runs the next. */
static void place_spares(running *r)
{
    const gk_batch *batch = r->tile->batch;
    size_t first = r->plan->columns, last = first + batch->outputs->outs.count + batch->outputs->trades;
    if (!r->engine->call.meanwhile || r->stretch >= batch->bars || first == last || r->whole[first]) return;
    r->spare =
        gk_copy_in(r->run->task, &r->run->task->arena, r->series, r->plan->series.count, sizeof *r->series);
    for (size_t i = first; i < last; i++)
        if (!r->whole[i]) r->spare[i].values = new_rows(r, i);
}

/* Gives a stage one of the cells that the host knows: a parameter, their offsets in an array, or the lanes'
 * settings in a space. */
static void upload_cell(running *r, size_t stage, uint32_t cell)
{
    const gk_tile *tile = r->tile;
    const gk_plan *plan = r->plan;
    const gk_space *own = &tile->spaces[plan->stages.at[stage].space];
    const bool is_param = cell < plan->params;
    const bool is_offset = !is_param && cell < gk_setting_cell(plan, 0);
    const gk_space *other =
        &tile->spaces[is_param || is_offset ? GK_EVERY_LANE : cell - gk_setting_cell(plan, 0)];
    const double *values = tile->params + (is_param ? (size_t)cell * tile->count : 0);
    if (!is_param || own->lane) {
        for (uint32_t i = 0; i < own->count; i++) {
            uint32_t lane = gk_grid_lane(own, i);
            r->row[i] = is_param         ? values[lane]
                        : is_offset      ? gk_out_offset(tile->batch, lane)
                        : other == own   ? i
                        : other->of_lane ? other->of_lane[lane]
                                         : 0;
        }
        values = r->row;
    }
    const gk_frame *frame = &r->stages[stage].frame;
    r->engine->call.copy(r->engine, frame->cells + (size_t)cell * frame->pitch, values,
                         own->count * sizeof *values, GK_TO_ENGINE);
}

static void note_inputs(const gk_plan *plan, const gk_routine *routine, bool *cells, bool *columns)
{
    for (const gk_insn *insn = routine->code; insn < routine->code + routine->count; insn++) {
        if (insn->op == GK_OP_CELL && insn->index < gk_setting_cell(plan, plan->spaces.count))
            cells[insn->index] = true;
        if ((insn->op == GK_OP_COLUMN || insn->op == GK_OP_LOAD) && insn->index < plan->columns)
            columns[insn->index] = true;
    }
}

static void place_stage(running *r, size_t index, bool *columns)
{
    gk_task *task = r->run->task;
    const gk_plan *plan = r->plan;
    const gk_stage *stage = &plan->stages.at[index];
    placed_stage *placed = &r->stages[index];
    bool last = index + 1 == plan->stages.count;
    const gk_variant *variants = last ? r->tile->variants : &r->tile->batch->stages[index];
    size_t count = last ? r->tile->variant_count : 1, cells = 0, rows = 0;
    uint32_t lanes = placed->everyone.count = r->tile->spaces[stage->space].count,
             known = gk_setting_cell(plan, plan->spaces.count);
    bool *wanted = GK_NEW(task, bool, known);
    for (int part = 0; part < GK_PARTS; part++) {
        gk_routine *routines = GK_NEW(task, gk_routine, count);
        gk_work *work = &placed->work[part];
        *work = (gk_work){routines,
                          last ? r->tile->groups : &placed->everyone,
                          0,
                          lanes,
                          part != GK_STEP,
                          true,
                          last && part == GK_STEP,
                          NULL,
                          last && r->tile->batch->lanes->places ? plan->series.at->pitch : 0,
                          (uint32_t)r->tile->batch->bars};
        for (size_t i = 0; i < count; i++) {
            routines[i] = variants[i].part[part];
            note_inputs(plan, &routines[i], wanted, columns);
            work->parallel &= routines[i].parallel;
            placed->every_bar |= part == GK_STEP && !routines[i].last_only;
            if (!routines[i].idle) work->count = count;
            cells = GK_MAX(cells, variants[i].cells);
            rows = GK_MAX(rows, variants[i].rows);
        }
    }
    for (int k = 0; stage->is_window && k < 2; k++) {
        wanted[stage->sweep.input_cell[k]] = true;
        if (stage->sweep.input[k] < plan->columns) columns[stage->sweep.input[k]] = true;
    }
    gk_frame *frame = &placed->frame;
    *frame = r->shared;
    frame->pitch = lanes < 32 ? lanes : (lanes + 31) / 32 * 32;
    frame->cells = r->engine->call.alloc(r->engine, cells * frame->pitch * sizeof(double));
    if (rows) frame->memory = r->engine->call.alloc(r->engine, rows * frame->pitch * sizeof(double));
    if (rows)
        r->engine->call.fill(r->engine, frame->memory, 0xff, rows * frame->pitch * sizeof(double)); /* NaN */
    for (uint32_t cell = 0; cell < known; cell++)
        if (wanted[cell]) upload_cell(r, index, cell);
}

/* Moves the rows that are still needed to the front of each series. */
static void advance_series(running *r, int32_t begin, int32_t end)
{
    for (size_t i = r->plan->columns; i < r->plan->series.count; i++) {
        gk_series *series = &r->series[i];
        int32_t first = r->whole[i] ? 0 : GK_MAX(begin - (int32_t)lead_of(r, i), 0);
        size_t row = series->pitch * gk_type_size(series->type), gap = (size_t)(first - series->first) * row;
        size_t kept = (size_t)(begin - first) * row;
        char *rows = series->values;
        for (size_t done = 0; gap && done < kept; done += gap) /* in pieces that do not overlap */
            r->engine->call.copy(r->engine, rows + done, rows + done + gap, GK_MIN(gap, kept - done),
                                 GK_WITHIN_ENGINE);
        series->first = first;
        series->end = end;
    }
    r->engine->call.copy(r->engine, (void *)r->shared.series, r->series,
                         r->plan->series.count * sizeof(gk_series), GK_TO_ENGINE);
}

static void place(running *r)
{
    gk_task *task = r->run->task;
    gk_batch *batch = r->tile->batch;
    bool *columns = GK_NEW(task, bool, r->plan->columns);
    r->stages = GK_NEW(task, placed_stage, r->plan->stages.count);
    r->row = GK_NEW(task, double, r->tile->count);
    place_series(r);
    place_spares(r);
    gk_furnish_frame(r->engine, batch->lanes, &r->shared);
    for (size_t i = 0; i < r->plan->stages.count; i++) place_stage(r, i, columns);
    for (uint32_t i = 0; i < r->plan->columns; i++)
        if (columns[i]) r->series[i] = gk_input_series(batch, i);
    if (batch->outputs->bins) gk_place_bins(r->tile, &r->stages[r->plan->stages.count - 1].frame);
    advance_series(r, 0, GK_MIN(r->stretch, batch->bars));
    r->engine->call.wait(r->engine);
    gk_charge(r->run, GK_SECONDS_UPLOAD, &r->since);

    GK_LIST(gk_work *) works = {0};
    for (placed_stage *stage = r->stages; stage < r->stages + r->plan->stages.count; stage++)
        for (gk_work *work = stage->work; work < stage->work + GK_PARTS; work++)
            if (work->count) GK_PUSH(task, works) = work;
    r->engine->call.prepare(r->engine, works.at, works.count);
    gk_charge(r->run, GK_SECONDS_COMPILE, &r->since);
}

static void run_stage(running *r, size_t index, int part, int32_t begin, int32_t end)
{
    const gk_stage *stage = &r->plan->stages.at[index];
    const gk_work *work = &r->stages[index].work[part];
    gk_frame frame = r->stages[index].frame;
    frame.begin = begin;
    frame.end = end;
    if (!stage->is_window && !r->stages[index].every_bar) frame.begin = end - 1;
    if (work->count) r->engine->call.launch(r->engine, work, frame);
    if (part != GK_STEP || !stage->is_window) return;
    gk_sweep sweep = stage->sweep;
    sweep.lanes = (uint32_t)work->lanes;
    sweep.plane = r->planes[sweep.output];
    r->engine->call.sweep(r->engine, &sweep, frame);
}

/* Only the last stage has results, so only it stops where a segment ends. A shared window would pay its whole
 * length for each stop. */
static void run_stretch(running *r, int32_t begin, int32_t end)
{
    const gk_batch *batch = r->tile->batch;
    size_t last = r->plan->stages.count - 1;
    gk_frame frame = r->stages[last].frame;
    frame.begin = begin;
    frame.end = end;
    for (size_t i = 0; i < last; i++) run_stage(r, i, GK_STEP, begin, end);
    while (begin < end) {
        int32_t stop = batch->outputs->segments ? gk_segment_start(batch, r->segment + 1) : batch->bars;
        run_stage(r, last, GK_STEP, begin, GK_MIN(stop, end));
        if (stop > end) break;
        run_stage(r, last, GK_FINISH, 0, 1);
        if (stop < batch->bars) gk_keep_totals(batch, r->stages[last].frame, r->segment++);
        begin = stop;
    }
    gk_gather_bins(r->tile, frame);
}

static void keep_spares(void *arg)
{
    const running *r = arg;
    gk_keep_series(r->tile, r->spare, r->spare_begin, r->spare_end);
}

/* Waits for the stretch, and keeps its series: now, or while the next one runs. Of the time that the two
 * share, the kernels are charged in full. */
static void finish_stretch(running *r, int32_t begin, int32_t end)
{
    gk_runner *run = r->run;
    const gk_outputs *outputs = r->tile->batch->outputs;
    if (r->spare) {
        double seconds = r->engine->call.meanwhile(r->engine, keep_spares, r);
        run->result->figures[GK_SECONDS_KERNEL] += seconds;
        r->since += seconds;
    } else {
        r->engine->call.wait(r->engine);
        gk_charge(run, GK_SECONDS_KERNEL, &r->since);
    }
    if (r->shared.report) gk_read_report(r->engine, r->tile->batch->lanes->unit, &r->shared);
    run->lane_bars_done += (double)r->tile->count * (end - begin);
    if (!r->spare || end == r->tile->batch->bars) gk_keep_series(r->tile, r->series, begin, end);
    for (size_t i = 0; r->spare && i < outputs->outs.count + outputs->trades; i++) {
        gk_series *filled = &r->series[r->plan->columns + i], *spare = &r->spare[r->plan->columns + i];
        void *free_rows = spare->values;
        *spare = *filled;
        filled->values = free_rows;
    }
    r->spare_begin = begin;
    r->spare_end = end;
    gk_charge(run, GK_SECONDS_DOWNLOAD, &r->since);
}

void gk_run_tile(gk_tile *tile)
{
    gk_batch *batch = tile->batch;
    gk_runner *run = batch->run;
    gk_engine *engine = &run->engine;
    running r = {.tile = tile,
                 .run = run,
                 .engine = engine,
                 .plan = &batch->plan,
                 .stretch = gk_tile_bars(tile),
                 .since = gk_now()};
    place(&r);
    gk_frame *last = &r.stages[batch->plan.stages.count - 1].frame;
    if (batch->outputs->bins) gk_clear_bins(tile, last);
    for (size_t i = 0; i < batch->plan.stages.count; i++) run_stage(&r, i, GK_SETUP, 0, 1);
    for (int32_t begin = 0, end; begin < batch->bars; begin = end) {
        end = batch->bars - begin < r.stretch ? batch->bars : begin + r.stretch;
        if (r.spare) engine->call.start_clock(engine);
        if (begin) advance_series(&r, begin, end);
        run_stretch(&r, begin, end);
        finish_stretch(&r, begin, end);
        gk_report_progress(run->task, run->ctx, fmin(run->lane_bars_done / run->lane_bars, 1));
        r.since = gk_now();
    }
    if (!run->quiet) gk_keep_results(tile, *last);
    if (batch->outputs->bins) gk_keep_bins(tile, *last);
    gk_charge(run, GK_SECONDS_DOWNLOAD, &r.since);
    gk_keep_run(tile, r.series, last);
    engine->call.release(engine);
}
