/* See tile.h. */
#include "runtime/exec/tile.h"

void gk_open_engine(gk_engine *engine, const gk_job *job, size_t index)
{
    if (job->open_engine)
        job->open_engine(engine);
    else if (engine->mode == GK_CPU)
        gk_open_cpu(engine);
    else
        gk_open_gpu(engine, (const gk_gpus[]){gk_list_gpus(job->gpus)}, index);
}

/* ---- Opening ---- */

/* The series that the account reads as its open, high, low or close. */
static uint32_t price_series(const gk_tile *tile, uint32_t price)
{
    const gk_table *table = tile->batch->symbol->table;
    const int column = gk_table_find(table, gk_prices[price]);
    return (uint32_t)(column < 0 ? gk_table_find(table, "close") : column);
}

static void locate_prices(gk_tile *tile)
{
    gk_account_args *account = &tile->last->args.account;
    bool plain = account->tuple_cell < 0;
    for (uint32_t i = 0; i < GK_PRICES; i++) {
        const gk_series view = account->prices[i] = tile->uploaded[price_series(tile, i)];
        account->origins[i] = (const double *)view.values - view.first;
        plain &= view.type == GK_TYPE_F64 && view.pitch == 1;
    }
    if (!plain) account->origins[0] = NULL;
}

static void open_account(gk_tile *tile, bool *cells)
{
    const gk_batch *batch = tile->batch;
    gk_account_args *account = &tile->last->args.account;
    account->tuple_cell = batch->side_by_side || batch->lanes->ndarray ? (int32_t)batch->index_axis : -1;
    if (account->tuple_cell >= 0) cells[account->tuple_cell] = true;
    for (int i = 0; i < GK_OPTION_COUNT; i++) account->options[i] = batch->symbol->options[i];
    for (uint32_t i = 0; i < GK_PRICES; i++) tile->series[price_series(tile, i)].used = true;
}

static bool reads_a_series(const gk_insn *insn)
{
    return insn->op == GK_OP_COLUMN || insn->op == GK_OP_LOAD || insn->op == GK_OP_BIT;
}

static void note_uses(gk_tile *tile, const gk_routine *routine, bool *cells, uint32_t known)
{
    for (const gk_insn *insn = routine->code; insn < routine->code + routine->count; insn++) {
        if (insn->op == GK_OP_CELL && insn->index < known) cells[insn->index] = true;
        if (reads_a_series(insn) || insn->op == GK_OP_STORE) tile->series[insn->index].used = true;
        tile->has_account |= insn->op == GK_OP_ACCOUNT;
    }
}

/* `common` has what the launches of all the stages share. */
static void open_stage(gk_tile *tile, size_t index, const gk_launch_args *common)
{
    const gk_plan *plan = &tile->batch->plan;
    const gk_stage stage = gk_stage_at(plan, index);
    gk_tile_stage *own = &tile->stages[index];
    gk_engine *engine = own->engine = gk_engine_of_stage(tile, index);
    const bool last = own == tile->last;
    const gk_variant *variants = last ? tile->variants : &tile->batch->stages[index];
    const uint32_t lanes = own->everyone.count = tile->projections[stage.subset].count;
    const uint32_t known = gk_tuple_cell(plan, plan->subsets.count);
    size_t count = last ? tile->variant_count : 1, cells = known;
    bool *wanted = own->given = GK_NEW(engine->task, bool, known);
    for (int part = 0; part < GK_PARTS; part++) {
        gk_routine *routines = GK_NEW(engine->task, gk_routine, count);
        gk_work *work = &own->work[part];
        *work = (gk_work){.routines = routines,
                          .groups = last ? tile->groups : &own->everyone,
                          .lanes = lanes,
                          .once = part != GK_BODY,
                          .parallel = true,
                          .main = last && part == GK_BODY,
                          .adjacent = last && tile->batch->lanes->ndarray ? plan->series.at->pitch : 0,
                          .bars = (uint32_t)tile->bars};
        for (size_t i = 0; i < count; i++) {
            routines[i] = variants[i].part[part];
            note_uses(tile, &routines[i], wanted, known);
            work->parallel &= routines[i].parallel;
            own->every_bar |= part == GK_BODY && !routines[i].last_only;
            if (!routines[i].idle) work->count = count;
            cells = GK_MAX(cells, variants[i].cells);
            own->rows = GK_MAX(own->rows, variants[i].rows);
        }
    }
    for (int k = 0; stage.is_window && k < 2; k++) {
        wanted[stage.window_pass.input_cell[k]] = true;
        tile->series[stage.window_pass.input[k]].used = tile->series[stage.window_pass.output].used = true;
    }
    own->args = *common;
    if (last && tile->has_account) open_account(tile, wanted);
    own->args.pitch = lanes < 32 ? lanes : (lanes + 31) / 32 * 32;
    own->args.cells = gk_allocate(engine, cells * own->args.pitch, sizeof(double));
    if (own->rows) own->args.memory = gk_allocate(engine, own->rows * own->args.pitch, sizeof(double));
    for (uint32_t cell = 0; cell < known; cell++)
        if (wanted[cell] && (cell < plan->params || cell >= gk_tuple_cell(plan, 0)))
            gk_upload_cell(tile, index, cell);
}

static gk_launch_args open_common(gk_tile *tile)
{
    gk_engine *engine = tile->engine;
    const gk_batch *batch = tile->batch;
    const gk_lookup_store *lookups = &batch->lanes->lookups;
    const gk_module *module = batch->lanes->grid.module;
    gk_launch_args args = {.series = gk_allocate(engine, batch->plan.series.count, sizeof(gk_series))};
    if (lookups->count) {
        float *rounded = GK_NEW(engine->task, float, lookups->count);
        for (size_t i = 0; i < lookups->count; i++) rounded[i] = (float)lookups->entries[i];
        args.entries_f64 = gk_upload(engine, lookups->entries, lookups->count, sizeof(double));
        args.entries_f32 = gk_upload(engine, rounded, lookups->count, sizeof(float));
    }
    if (module && gk_find_fallible(module)) args.status = gk_allocate(engine, 1, sizeof *args.status);
    if (batch->first_bin) {
        args.bin_pitch = batch->first_bin[batch->lanes->outputs.bins];
        args.wholes = gk_allocate(engine, tile->count * args.bin_pitch, sizeof(uint64_t));
        args.fractions = gk_allocate(engine, tile->count * args.bin_pitch, sizeof(uint64_t));
    }
    return args;
}

static uint32_t halo_of(const gk_tile *tile, size_t series)
{
    return (tile->batch->plan.series.at[series].halo + 3) / 4 * 4;
}

/* Not every line of a population writes each series of trades, so those start as zeros. */
void *gk_new_rows(gk_tile *tile, size_t series)
{
    const gk_plan *plan = &tile->batch->plan;
    const gk_outputs *outputs = &tile->batch->lanes->outputs;
    const gk_shape *shape = &plan->series.at[series];
    const size_t bytes = (size_t)tile->series[series].plane * shape->planes * gk_type_size(shape->type);
    void *rows = gk_allocate(tile->engine, bytes, 1);
    if (plan->population && series - plan->columns - outputs->outs.count < outputs->trades)
        tile->engine->call.fill(tile->engine, rows, 0, bytes);
    return rows;
}

bool gk_reads_series(const gk_variant *stage, size_t series)
{
    for (const gk_routine *part = stage->part; part < stage->part + GK_PARTS; part++)
        for (const gk_insn *insn = part->code; insn < part->code + part->count; insn++)
            if (reads_a_series(insn) && insn->index == series) return true;
    return false;
}

static void open_series(gk_tile *tile, size_t index)
{
    const gk_plan *plan = &tile->batch->plan;
    const gk_shape *shape = &plan->series.at[index];
    gk_tile_series *own = &tile->series[index];
    if (index < plan->columns && !plan->streamed && tile->symbols.count == 1) {
        own->view = gk_whole_column(tile, (uint32_t)index);
        own->whole = true;
        return;
    }
    uint32_t pitch = shape->pitch && !shape->in_array ? shape->pitch : tile->projections[shape->subset].count;
    if (pitch % 64 == 0 && !shape->pitch)
        pitch += 16; /* rows a power of two apart would share a few cache sets */
    own->whole = tile->is_resident && gk_reads_series(tile->variants, index);
    const int64_t rows =
        shape->in_array || own->whole ? tile->bars : (int64_t)halo_of(tile, index) + tile->time_tile;
    own->plane = (plan->streamed ? rows : GK_MIN(rows, tile->bars)) * pitch;
    if (shape->type == GK_TYPE_BITS) own->plane = (own->plane / pitch + 31) / 32 * pitch;
    own->view = (gk_series){.pitch = shape->pitch ? shape->pitch : pitch, .type = shape->type};
    if (index - plan->columns >= tile->batch->lanes->outputs.outs.count)
        own->view.values = gk_new_rows(tile, index);
}

void gk_bind_out(gk_tile *tile, size_t out, void *in_place)
{
    const size_t index = tile->batch->plan.columns + out;
    gk_tile_series *own = &tile->series[index];
    if (!in_place && !own->rows) own->rows = gk_new_rows(tile, index);
    own->view.values = in_place ? in_place : own->rows;
    own->whole = in_place || tile->batch->plan.series.at[index].in_array;
}

static int32_t choose_time_tile(const gk_tile *tile)
{
    const gk_plan *plan = &tile->batch->plan;
    double *tuples = GK_NEW(tile->engine->task, double, plan->subsets.count);
    for (size_t i = 0; i < plan->subsets.count; i++) tuples[i] = tile->projections[i].count;
    gk_variant usual = tile->variants[0];
    usual.part[GK_BODY].cost = 0;
    for (size_t i = 0; i < tile->variant_count; i++)
        usual.part[GK_BODY].cost +=
            tile->variants[i].part[GK_BODY].cost * tile->groups[i].count / tile->count;
    const int32_t bars = gk_time_tile(tile->batch, tile->engine, tile->bars, tuples, &usual);
    /* A series of bits that is held whole is written a word at a time. */
    return tile->is_resident ? (bars + GK_WORD_BARS - 1) / GK_WORD_BARS * GK_WORD_BARS : bars;
}

void gk_open_tile(gk_tile *tile, int32_t time_tile)
{
    gk_engine *engine = tile->engine;
    gk_task *task = engine->task;
    const gk_plan *plan = &tile->batch->plan;
    if (!tile->projections) gk_arrange_tile(tile);
    double since = gk_now();
    tile->time_tile = time_tile ? time_tile : choose_time_tile(tile);
    tile->row = GK_NEW(task, double, tile->count);
    tile->series = GK_NEW(task, gk_tile_series, plan->series.count);
    tile->uploaded = GK_NEW(task, gk_series, plan->series.count);
    tile->stages = GK_NEW(task, gk_tile_stage, plan->stages.count + 1);
    tile->last = &tile->stages[plan->stages.count];
    const gk_launch_args common = open_common(tile);
    for (size_t i = 0; i <= plan->stages.count; i++) open_stage(tile, i, &common);
    for (size_t i = 0; i < plan->series.count; i++)
        if (tile->series[i].used) open_series(tile, i);
    engine->call.wait(engine);
    gk_charge(engine, GK_SECONDS_UPLOAD, &since);

    GK_LIST(gk_work *) works = {0};
    for (gk_tile_stage *stage = tile->stages; stage <= tile->last; stage++)
        for (gk_work *work = stage->work; work < stage->work + GK_PARTS; work++)
            if (work->count && stage->engine == engine)
                GK_PUSH(task, works) = work;
            else if (work->count)
                stage->engine->call.prepare(stage->engine, &work, 1);
    engine->call.prepare(engine, works.at, works.count);
    gk_charge(engine, GK_SECONDS_COMPILE, &since);
}

/* ---- Running ---- */

static void launch(gk_tile *tile, const gk_tile_stage *stage, int part, int32_t begin, int32_t end)
{
    gk_launch_args args = stage->args;
    args.begin = stage->every_bar ? begin : end - 1;
    args.end = end;
    if (!stage->work[part].count) return;
    if (stage->engine == tile->engine)
        tile->engine->call.launch(tile->engine, &stage->work[part], args);
    else
        gk_launch_on_host(tile, &stage->work[part], args);
}

void gk_start_stage(gk_tile *tile, const gk_tile_stage *stage)
{
    size_t bytes = stage->rows * stage->args.pitch * sizeof(double);
    if (bytes) stage->engine->call.fill(stage->engine, stage->args.memory, 0xff, bytes); /* NaN */
    launch(tile, stage, GK_PROLOGUE, 0, 1);
}

void gk_start_tile(gk_tile *tile)
{
    gk_fault_status *status = tile->last->args.status;
    if (status) tile->engine->call.fill(tile->engine, status, 0xff, sizeof *status);
    for (const gk_tile_stage *stage = tile->stages; stage <= tile->last; stage++) gk_start_stage(tile, stage);
}

void gk_advance_series(gk_tile *tile, int32_t begin, int32_t end)
{
    const gk_plan *plan = &tile->batch->plan;
    gk_engine *engine = tile->engine;
    for (uint32_t i = 0; i < plan->series.count; i++) {
        gk_series *view = &tile->series[i].view;
        if (!tile->series[i].used || (i < plan->columns && tile->series[i].whole)) continue;
        int32_t first = tile->series[i].whole ? 0 : GK_MAX(begin - (int32_t)halo_of(tile, i), 0);
        size_t row = gk_row_bytes(*view), gap = (size_t)(first - view->first) * row;
        size_t kept = (size_t)(begin - first) * row;
        char *rows = view->values;
        for (size_t done = 0; gap && done < kept; done += gap) /* in pieces that do not overlap */
            engine->call.copy(engine, rows + done, rows + done + gap, GK_MIN(gap, kept - done),
                              GK_WITHIN_ENGINE);
        view->first = first;
        view->end = end;
        if (i < plan->columns && !plan->streamed) gk_pack_column(tile, i, begin);
    }
    bool changed = false;
    for (size_t i = 0; i < plan->series.count; i++) {
        changed |= memcmp(&tile->uploaded[i], &tile->series[i].view, sizeof(gk_series)) != 0;
        const gk_series view = tile->uploaded[i] = tile->series[i].view;
        for (gk_tile_stage *stage = tile->stages; i < GK_ORIGINS && stage <= tile->last; stage++)
            stage->args.origins[i] = (uintptr_t)view.values - (uint64_t)view.first * gk_row_bytes(view);
    }
    if (tile->has_account) locate_prices(tile);
    if (changed)
        engine->call.copy(engine, (void *)tile->last->args.series, tile->uploaded,
                          plan->series.count * sizeof(gk_series), GK_TO_ENGINE);
}

void gk_run_stages(gk_tile *tile, size_t first, size_t last, int32_t begin, int32_t end)
{
    const gk_plan *plan = &tile->batch->plan;
    for (size_t i = first; i < last; i++) {
        launch(tile, &tile->stages[i], GK_BODY, begin, end);
        if (!plan->stages.at[i].is_window) continue;
        gk_window_pass pass = plan->stages.at[i].window_pass;
        gk_launch_args args = tile->stages[i].args;
        pass.lanes = tile->stages[i].everyone.count;
        pass.plane = tile->series[pass.output].plane;
        args.begin = begin;
        args.end = end;
        tile->engine->call.window_pass(tile->engine, &pass, args);
    }
}

void gk_run_last_stage(gk_tile *tile, int32_t begin, int32_t end)
{
    launch(tile, tile->last, GK_BODY, begin, end);
}

void gk_finish_tile(gk_tile *tile)
{
    launch(tile, tile->last, GK_EPILOGUE, 0, 1);
}

void gk_copy_row(const gk_tile *tile, double *rows, size_t pitch, size_t row, double *values,
                 gk_direction direction)
{
    double *own = rows + row * pitch;
    tile->engine->call.copy(tile->engine, direction == GK_TO_ENGINE ? own : values,
                            direction == GK_TO_ENGINE ? values : own, tile->count * sizeof *values,
                            direction);
}

void gk_copy_cell(const gk_tile *tile, size_t cell, double *values, gk_direction direction)
{
    gk_copy_row(tile, tile->last->args.cells, tile->last->args.pitch, cell, values, direction);
}

gk_fault_status gk_check_faults(const gk_tile *tile)
{
    gk_fault_status status = {UINT64_MAX, UINT64_MAX};
    if (tile->last->args.status)
        tile->engine->call.copy(tile->engine, &status, tile->last->args.status, sizeof status,
                                GK_FROM_ENGINE);
    if (status.fault >= GK_OVERFLOW) return status;
    const gk_module *module = tile->batch->lanes->grid.module;
    const gk_sink *reason = &module->sinks.at[(uint32_t)status.fault];
    gk_fail_at(tile->engine->task, &module->source, reason->span, "%s (on bar %u)", reason->name,
               (unsigned)(status.fault >> 32));
}
