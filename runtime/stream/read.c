/* Reads a stream's outputs and accounts. */
#include "runtime/stream/stream.h"

size_t gk_stream_lanes(const gk_stream *stream)
{
    return stream->tile.count;
}

size_t gk_stream_bars(const gk_stream *stream)
{
    return (size_t)stream->clock.bars;
}

void gk_stream_copy_out(const gk_stream *stream, size_t out, size_t row, double *values,
                        gk_direction direction)
{
    const gk_series view = stream->tile.series[stream->batch.plan.columns + out].view;
    gk_copy_row(&stream->tile, view.values, view.pitch, row, values, direction);
}

static void read_values(gk_task *task, gk_stream *stream, gk_name_kind kind, size_t index, double *values)
{
    const size_t lanes = stream->tile.count;
    if (kind == GK_COLUMNS || kind == GK_TABLES || kind == GK_BINS ||
        !gk_program_name(stream->program, kind, index))
        gk_fail(task, GK_FAULT_USAGE,
                "the stream has no parameter, out or result of that kind with index %zu", index);
    if (kind == GK_PARAMS) {
        memcpy(values, stream->params + index * lanes, lanes * sizeof *values);
    } else if (stream->clock.bars <= (kind == GK_OUTS ? 0 : stream->clock.first_bar)) {
        for (size_t lane = 0; lane < lanes; lane++) values[lane] = NAN;
    } else if (kind == GK_OUTS) {
        gk_stream_copy_out(stream, index, stream->last_row, values, GK_FROM_ENGINE);
    } else {
        gk_stream_finish(stream);
        if (kind == GK_RESULTS) index += stream->program->names[GK_MORE_RESULTS].count;
        gk_copy_cell(&stream->tile, stream->batch.plan.params + index, values, GK_FROM_ENGINE);
    }
}

gk_status gk_stream_read(gk_stream *stream, gk_name_kind kind, size_t index, double *values)
{
    gk_api_call call;
    if (GK_ENTER(&call, stream->program->ctx))
        read_values(gk_resume_stream(stream, &call), stream, kind, index, values);
    return gk_leave(&call);
}

typedef struct {
    gk_stream *stream;
    size_t lane;
} account;

static double cell_of(const account *r, size_t index)
{
    const gk_launch_args *args = &r->stream->tile.last->args;
    const double *cell = args->cells + index * args->pitch + r->lane;
    return *(const double *)gk_download(&r->stream->engine, cell, sizeof *cell, &(double){0});
}

/* The var of account.gk whose name is `prefix` followed by `name`. */
static double account_var(const account *r, const char *prefix, const char *name)
{
    static const char path[] = "_account()/";
    gk_stream *stream = r->stream;
    size_t skipped = strlen(path), length = strlen(prefix);
    for (size_t i = 0; i < stream->saved.all.count; i++) {
        const gk_saved_series *var = &stream->saved.all.at[i];
        if (strncmp(var->name, path, skipped) != 0 || strncmp(var->name + skipped, prefix, length) != 0 ||
            strcmp(var->name + skipped + length, name) != 0)
            continue;
        return var->cell ? cell_of(r, var->cell) : var->start;
    }
    return NAN;
}

/* An order's other vars keep their values after it has gone. */
static gk_pending pending(const account *r, const char *prefix, double side)
{
    double size = account_var(r, prefix, "_size");
    if (isnan(size)) return (gk_pending){NAN, 0, 0, NAN, NAN, NAN, NAN, NAN};
    return (gk_pending){side * size + 0.0,
                        account_var(r, prefix, "_in_units") == 1,
                        account_var(r, prefix, "_is_target") == 1 || account_var(r, prefix, "_adds") == 1,
                        account_var(r, prefix, "_limit"),
                        account_var(r, prefix, "_stop"),
                        account_var(r, prefix, "_sl"),
                        account_var(r, prefix, "_tp"),
                        account_var(r, prefix, "_trail")};
}

static void need_account(gk_task *task, const account *r)
{
    if (!r->stream->program->module->strategy)
        gk_fail(task, GK_FAULT_USAGE, "the program places no order, so it has no account");
    if (r->lane >= r->stream->tile.count)
        gk_fail(task, GK_FAULT_USAGE, "there is no lane %zu: the stream has %u", r->lane,
                r->stream->tile.count);
}

static gk_account read_account(gk_task *task, const account *r)
{
    need_account(task, r);
    double held = account_var(r, "", "held") + 0.0, side = held > 0 ? 1 : held < 0 ? -1 : NAN;
    double trail = fmin(account_var(r, "", "_distance"),
                        account_var(r, "", "_distance_frac") * fabs(account_var(r, "", "best")));
    return (gk_account){.position = held,
                        .entry_price = fabs(side) * account_var(r, "", "cost"),
                        .equity = account_var(r, "", "equity"),
                        .sl = side * account_var(r, "", "_loss"),
                        .tp = side * account_var(r, "", "_gain"),
                        .trail = fabs(side) * trail,
                        .market = pending(r, "", 1),
                        .buy = pending(r, "_buy", 1),
                        .sell = pending(r, "_sell", -1),
                        .unplaced = account_var(r, "", "_unplaced")};
}

gk_status gk_stream_account(gk_stream *stream, size_t lane, gk_account *out)
{
    gk_api_call call;
    if (GK_ENTER(&call, stream->program->ctx))
        *out = read_account(gk_resume_stream(stream, &call), &(account){stream, lane});
    return gk_leave(&call);
}

static gk_fractions fractions(const account *r, const char *prefix)
{
    if (isnan(account_var(r, prefix, "_size"))) return (gk_fractions){NAN, NAN, NAN, NAN};
    const double band = account_var(r, prefix, "_band");
    return (gk_fractions){account_var(r, prefix, "_sl_frac"), account_var(r, prefix, "_tp_frac"),
                          account_var(r, prefix, "_trail_frac"), band > 0 ? band : NAN};
}

gk_status gk_stream_fractions(gk_stream *stream, size_t lane, gk_fractions *three)
{
    gk_api_call call;
    if (GK_ENTER(&call, stream->program->ctx)) {
        const account r = {stream, lane};
        need_account(gk_resume_stream(stream, &call), &r);
        three[0] = fractions(&r, "");
        three[1] = fractions(&r, "_buy");
        three[2] = fractions(&r, "_sell");
    }
    return gk_leave(&call);
}

/* The account has a fill's cells for each place where it can trade, in the order of a bar. Where it has not
 * traded, the units are 0. */
static gk_fill read_fill(gk_task *task, const account *r, size_t index)
{
    gk_stream *stream = r->stream;
    const gk_outputs *outputs = &stream->lanes.outputs;
    need_account(task, r);
    if (!stream->job.fills)
        gk_fail(task, GK_FAULT_USAGE, "the stream keeps no fills; set the job's option 'fills'");
    gk_stream_finish(stream);
    for (size_t i = 0; stream->has_pushed && i < outputs->fills; i += GK_FILL_FIELDS) {
        const size_t cell = stream->batch.plan.params + outputs->named + i;
        const double units = cell_of(r, cell + GK_FILL_UNITS);
        if (fabs(units) > 0 && !index--)
            return (gk_fill){units, cell_of(r, cell + GK_FILL_PRICE),
                             (int64_t)cell_of(r, cell + GK_FILL_REASON)};
    }
    return (gk_fill){0, NAN, 0};
}

gk_status gk_stream_fill(gk_stream *stream, size_t lane, size_t index, gk_fill *out)
{
    gk_api_call call;
    if (GK_ENTER(&call, stream->program->ctx))
        *out = read_fill(gk_resume_stream(stream, &call), &(account){stream, lane}, index);
    return gk_leave(&call);
}
