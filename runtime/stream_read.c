/* Reads a stream's outputs and accounts. */
#include "stream.h"

#include <string.h>

size_t gk_stream_lanes(const gk_stream *stream)
{
    return stream->frame.pitch;
}

size_t gk_stream_bars(const gk_stream *stream)
{
    return (size_t)stream->clock.bars;
}

/* A stream's outs are all f64. */
void gk_stream_copy_out(gk_stream *stream, size_t out, size_t first, size_t count, double *values,
                        gk_direction direction)
{
    gk_stream_copy(stream, stream->series[stream->plan.columns + out].values, first, count, values,
                   direction);
}

typedef struct {
    gk_stream *stream;
    gk_name_kind kind;
    size_t index;
    void *out;
} reading;

static void read_values(gk_task *task, void *arg)
{
    const reading *r = arg;
    gk_stream *stream = r->stream;
    size_t lanes = stream->frame.pitch;
    double *values = r->out;
    if (r->kind == GK_COLUMNS || !gk_program_name(stream->program, r->kind, r->index))
        gk_fail(task, GK_FAULT_USAGE,
                "the stream has no parameter, out or result of that kind with index %zu", r->index);
    if (r->kind == GK_PARAMS) {
        memcpy(values, stream->params + r->index * lanes, lanes * sizeof *values);
    } else if (stream->clock.bars <= (r->kind == GK_OUTS ? 0 : stream->clock.first_bar)) {
        for (size_t lane = 0; lane < lanes; lane++) values[lane] = NAN;
    } else if (r->kind == GK_OUTS) {
        gk_stream_copy_out(stream, r->index, stream->last_row, 1, values, GK_FROM_ENGINE);
    } else {
        gk_stream_finish(stream);
        gk_stream_copy(stream, stream->frame.cells, stream->plan.params + r->index, 1, values,
                       GK_FROM_ENGINE);
    }
}

gk_status gk_stream_read(gk_stream *stream, gk_name_kind kind, size_t index, double *values)
{
    return gk_stream_guard(stream, read_values, &(reading){stream, kind, index, values});
}

/* The var of account.gk that is named by `prefix` and then `name`. */
static double account_var(const reading *r, const char *prefix, const char *name)
{
    static const char account[] = "_account()/";
    gk_stream *stream = r->stream;
    size_t skipped = strlen(account), length = strlen(prefix);
    for (size_t i = 0; i < stream->traces.all.count; i++) {
        const gk_trace *trace = &stream->traces.all.at[i];
        if (strncmp(trace->name, account, skipped) != 0 ||
            strncmp(trace->name + skipped, prefix, length) != 0 ||
            strcmp(trace->name + skipped + length, name) != 0)
            continue;
        double value = trace->start;
        if (trace->cell)
            stream->engine.call.copy(&stream->engine, &value,
                                     stream->frame.cells + (size_t)trace->cell * stream->frame.pitch +
                                         r->index,
                                     sizeof value, GK_FROM_ENGINE);
        return value;
    }
    return NAN;
}

/* An order's other vars keep their values after it has gone. */
static gk_pending pending(const reading *r, const char *prefix, double side)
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

static void read_account(gk_task *task, void *arg)
{
    const reading *r = arg;
    if (!r->stream->program->unit->strategy)
        gk_fail(task, GK_FAULT_USAGE, "the program places no order, so it has no account");
    if (r->index >= r->stream->frame.pitch)
        gk_fail(task, GK_FAULT_USAGE, "there is no lane %zu: the stream has %u", r->index,
                r->stream->frame.pitch);
    double held = account_var(r, "", "held") + 0.0, side = held > 0 ? 1 : held < 0 ? -1 : NAN;
    *(gk_account *)r->out = (gk_account){.position = held,
                                         .entry_price = fabs(side) * account_var(r, "", "cost"),
                                         .equity = account_var(r, "", "equity"),
                                         .sl = side * account_var(r, "", "_loss"),
                                         .tp = side * account_var(r, "", "_gain"),
                                         .trail = fabs(side) * account_var(r, "", "_distance"),
                                         .market = pending(r, "", 1),
                                         .buy = pending(r, "_buy", 1),
                                         .sell = pending(r, "_sell", -1),
                                         .unplaced = account_var(r, "", "_unplaced")};
}

gk_status gk_stream_account(gk_stream *stream, size_t lane, gk_account *out)
{
    return gk_stream_guard(stream, read_account, &(reading){.stream = stream, .index = lane, .out = out});
}
