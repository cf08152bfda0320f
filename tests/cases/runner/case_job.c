#include "tests/cases/runner/case_job.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static gk_status add_column(case_job *j, gk_table **table, const char *symbol, const case_line *line)
{
    gk_status status = *table ? GK_OK : gk_table_new(j->ctx, symbol, line->count, table);
    if (status != GK_OK) return status;
    if (line->count != gk_table_rows(*table) * j->positions) {
        printf("%s:%d: the case's columns differ in length\n", j->c->path, j->c->line);
        exit(EXIT_FAILURE);
    }
    if (line->key == KEY_TIMES || line->key == KEY_OFFSETS) {
        int64_t *times = line->converted;
        int32_t *offsets = line->converted;
        if (line->key == KEY_TIMES) {
            for (size_t i = 0; i < line->count; i++) times[i] = (int64_t)line->values[i] * 1000000000;
            return gk_table_set_times(*table, times, NULL);
        }
        for (size_t i = 0; i < line->count; i++) offsets[i] = (int32_t)line->values[i];
        return gk_table_set_times(*table, gk_table_times(*table), offsets);
    }
    if (line->key != KEY_INPUT32) return gk_table_add(*table, line->name, GK_F64, line->values);
    float *singles = line->converted;
    for (size_t i = 0; i < line->count; i++) singles[i] = (float)line->values[i];
    return gk_table_add(*table, line->name, GK_F32, singles);
}

static gk_status make_ndarray(case_job *j, const case_line *line)
{
    size_t *shape = line->converted, rank = line->count - 1, axis = (size_t)line->values[rank];
    for (size_t i = 0; i < rank; i++) {
        shape[i] = (size_t)line->values[i];
        if (i != axis) j->positions *= shape[i];
    }
    gk_status status = gk_table_new(j->ctx, "data", shape[axis], j->data);
    return status == GK_OK ? gk_table_set_shape(j->data[0], shape, rank, axis) : status;
}

static bool declares(const case_job *j, gk_name_kind kind, const char *name)
{
    const char *own;
    for (size_t i = 0; (own = gk_program_name(j->program, kind, i)); i++)
        if (strcmp(own, name) == 0) return true;
    return false;
}

/* A line that runs alone would refuse a parameter or a lookup that only the other lines declare. */
static bool is_for_other_lines(const case_job *j, const case_line *line)
{
    return j->c->is_one_line && (line->key == KEY_PARAM || line->key == KEY_TABLE) &&
           !declares(j, line->key == KEY_PARAM ? GK_PARAMS : GK_TABLES, line->name);
}

static gk_status apply_lines(case_job *j)
{
    const char *symbol = "data";
    gk_status status = GK_OK;
    for (const case_line *line = j->c->lines; status == GK_OK && line < j->c->lines + j->c->count; line++) {
        if (is_for_other_lines(j, line)) continue;
        switch (line->key) {
        case KEY_SYMBOL:
            symbol = line->text;
            if (j->data[j->symbols - 1] && j->symbols++ == MAX_SYMBOLS) abort();
            break;
        case KEY_INPUT:
        case KEY_INPUT32:
        case KEY_TIMES:
        case KEY_OFFSETS: status = add_column(j, &j->data[j->symbols - 1], symbol, line); break;
        case KEY_LANES: status = add_column(j, &j->lanes, "lanes", line); break;
        case KEY_SHAPE: status = make_ndarray(j, line); break;
        case KEY_TABLE: status = gk_job_set_table(j->job, line->name, line->values, line->count); break;
        case KEY_BINS: status = gk_job_set(j->job, "bins", "1"); break;
        case KEY_OPTION: status = gk_job_set(j->job, line->name, line->text); break;
        case KEY_PARAM: status = gk_job_set_param(j->job, line->name, line->text); break;
        default: break;
        }
    }
    return status == GK_OK && j->lanes ? gk_job_set_lanes(j->job, j->lanes) : status;
}

static gk_status add_default_data(case_job *j)
{
    static double one = 1;
    const case_line line = {.key = KEY_INPUT, .name = "close", .values = &one, .count = 1};
    return j->data[0] ? GK_OK : add_column(j, &j->data[0], "data", &line);
}

gk_status case_job_open(case_job *j, gk_context *ctx, const test_case *c, const case_engine *engine,
                        const case_variant *variant)
{
    *j = (case_job){.ctx = ctx, .c = c, .engine = engine, .variant = variant, .symbols = 1, .positions = 1};
    bool population = case_find(c, KEY_POPULATION, NULL) && !c->is_one_line;
    gk_status status =
        (population ? gk_compile_population : gk_compile)(ctx, "case.gk", c->source, c->length, &j->program);
    if (status != GK_OK) return status;
    j->keeps_series = case_find(c, KEY_EXPECT, NULL) &&
                      !(variant->results_only && gk_program_name(j->program, GK_RESULTS, 0));
    status = gk_job_new(j->program, &j->job);
    if (status == GK_OK) status = gk_job_set(j->job, "mode", engine->mode);
    if (status == GK_OK && j->keeps_series) status = gk_job_set(j->job, "series", "1");
    for (const char *const *option = variant->options; status == GK_OK && *option; option += 2)
        status = gk_job_set(j->job, option[0], option[1]);
    if (status == GK_OK) status = apply_lines(j);
    if (status == GK_OK) status = add_default_data(j);
    if (status == GK_OK && engine->adapt) engine->adapt(j->job);
    return status;
}

void case_job_close(case_job *j)
{
    gk_job_free(j->job);
    gk_program_free(j->program);
    gk_table_free(j->lanes);
    for (size_t i = 0; i < j->symbols; i++) gk_table_free(j->data[i]);
}

void case_fail(case_job *j, const char *format, ...)
{
    printf("%s:%d: %s (%s, %s): ", j->c->path, j->c->line, j->c->title, j->engine->name, j->variant->name);
    va_list args;
    va_start(args, format);
    vprintf(format, args);
    va_end(args);
    putchar('\n');
    j->failed = true;
}

double case_value(gk_column column, size_t index)
{
    if (column.dtype == GK_I64) return (double)((const int64_t *)column.values)[index];
    return column.dtype == GK_F32 ? ((const float *)column.values)[index]
                                  : ((const double *)column.values)[index];
}

bool case_same_bits(double a, double b)
{
    return isnan(a) ? isnan(b) : a == b && !signbit(a) == !signbit(b);
}
