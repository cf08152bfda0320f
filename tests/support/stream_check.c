#include "tests/support/stream_check.h"

#include "runtime/stream/stream.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    gk_stream *stream;
    const gk_table *data;
    const gk_result *batch;
    size_t end;
} checking;

static char complaint[GK_MESSAGE_SIZE];

static void must(gk_task *task, const checking *c, gk_status status)
{
    if (status) gk_fail(task, GK_FAULT_INPUT, "%s", gk_error(c->data->ctx));
}

static void compare(gk_task *task, const char *name, size_t lane, size_t bar, double got, double want)
{
    if (isnan(want) ? !isnan(got) : got != want || !signbit(got) != !signbit(want))
        gk_fail(task, GK_FAULT_INPUT,
                "%s is %.17g in lane %zu at bar %zu of the stream, and %.17g in a batch", name, got, lane,
                bar, want);
}

static void compare_out(gk_task *task, const checking *c, size_t out, size_t lane, size_t bar, double got)
{
    size_t first, bars;
    gk_column column = gk_result_series(c->batch, lane, out, &first, &bars);
    if (column.name && bar >= first)
        compare(task, column.name, lane, bar, got, gk_column_at(column, bar - first));
}

static void compare_last_bar(gk_task *task, const checking *c)
{
    const gk_program *program = c->stream->program;
    const gk_table *rows = gk_result_lanes(c->batch);
    size_t lanes = gk_stream_lanes(c->stream), bars = gk_stream_bars(c->stream),
           keys = gk_result_keys(c->batch);
    double *got = GK_NEW(task, double, lanes);
    for (size_t out = 0; bars && out < program->names[GK_OUTS].count; out++) {
        must(task, c, gk_stream_read(c->stream, GK_OUTS, out, got));
        for (size_t lane = 0; lane < lanes; lane++) compare_out(task, c, out, lane, bars - 1, got[lane]);
    }
    for (size_t i = 0; i < (bars == c->data->rows ? rows->width : keys); i++) {
        gk_name_kind kind = i < keys ? GK_PARAMS : GK_RESULTS;
        gk_column want = rows->columns[i];
        if (gk_name_index(&program->names[kind], want.name) < 0) kind = GK_MORE_RESULTS;
        must(task, c,
             gk_stream_read(c->stream, kind, (size_t)gk_name_index(&program->names[kind], want.name), got));
        for (size_t lane = 0; lane < lanes; lane++)
            compare(task, want.name, lane, bars - 1, got[lane], gk_column_at(want, lane));
    }
}

static void push_one(gk_task *task, const checking *c, size_t bar)
{
    const gk_table *data = c->data;
    double *values = GK_NEW(task, double, data->width);
    for (size_t i = 0; i < data->width; i++) values[i] = gk_column_at(data->columns[i], bar);
    must(task, c,
         gk_stream_push(c->stream, values, data->times ? data->times[bar] : GK_NO_TIME,
                        data->offsets ? data->offsets[bar] : 0));
}

static void push_several(gk_task *task, const checking *c, size_t first, size_t count)
{
    const gk_table *data = c->data;
    gk_table part = {.name = "part",
                     .rows = count,
                     .width = data->width,
                     .columns = gk_copy_in(task, &task->arena, data->columns, data->width, sizeof(gk_column)),
                     .times = data->times ? data->times + first : NULL,
                     .offsets = data->offsets ? data->offsets + first : NULL};
    for (gk_column *column = part.columns; column < part.columns + part.width; column++)
        column->values = (const char *)column->values + first * (column->dtype == GK_F32 ? 4 : 8);
    size_t lanes = gk_stream_lanes(c->stream),
           total = c->stream->program->names[GK_OUTS].count * lanes * count;
    double *series = GK_NEW(task, double, total);
    must(task, c, gk_stream_push_table(c->stream, &part, series));
    for (size_t i = 0; i < total; i++)
        compare_out(task, c, i / count / lanes, i / count % lanes, first + i % count, series[i]);
}

static void check(gk_task *task, void *arg)
{
    const checking *c = arg;
    compare_last_bar(task, c);
    for (size_t bar; (bar = gk_stream_bars(c->stream)) < c->end;) {
        if (bar % 4 == 3)
            push_several(task, c, bar, GK_MIN(c->end - bar, 6));
        else
            push_one(task, c, bar);
        compare_last_bar(task, c);
    }
}

const char *stream_differs(gk_stream *stream, const gk_table *data, size_t end, const gk_result *batch)
{
    gk_task task = {0};
    gk_fault fault = gk_try(&task, check, &(checking){stream, data, batch, GK_MIN(end, data->rows)});
    gk_arena_free(&task.arena);
    return fault ? memcpy(complaint, task.message, sizeof complaint) : NULL;
}

const char *restored_stream_differs(gk_job *job, const gk_table *data, size_t stride, const gk_result *batch)
{
    gk_stream *stream;
    const char *difference = gk_stream_new(job, data, &stream) ? gk_error(data->ctx) : NULL;
    for (size_t end = stride; !difference; end += stride) {
        difference = stream_differs(stream, data, end, batch);
        if (difference || end >= data->rows + stride) break;
        const void *state;
        size_t size;
        gk_stream *old = stream;
        stream = NULL;
        job->optimize = !job->optimize;
        if (gk_stream_save(old, &state, &size) || gk_stream_restore(job, data, state, size, &stream))
            difference = gk_error(data->ctx);
        gk_stream_free(old);
    }
    gk_stream_free(stream);
    return difference;
}
