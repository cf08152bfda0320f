/* The values of a program's tables, from the job to the lanes; and the way back for a lane's fault. */
#include "run.h"

#include <string.h>

enum { MOST_ENTRIES = 1 << 28 /* in all the tables */ };

typedef struct {
    gk_job *job;
    const char *name;
    const double *values;
    size_t count;
} giving;

static void set_table(gk_task *task, void *arg)
{
    const giving *g = arg;
    gk_job *job = g->job;
    const gk_names *names = &job->program->names[GK_TABLES];
    int index = gk_name_index(names, g->name);
    if (index < 0)
        gk_fail(task, GK_FAULT_USAGE, "%s has no table '%.100s'%s", job->program->unit->source.name, g->name,
                gk_name_hint(task, names, g->name));
    if (!g->count || g->count > GK_MAX_LENGTH)
        gk_fail(task, GK_FAULT_INPUT, "the table '%s' is given %zu values, and a table has 1 to %d", g->name,
                g->count, GK_MAX_LENGTH);
    if (!job->tables) job->tables = gk_alloc_in(task, &job->arena, names->count, sizeof *job->tables);
    gk_values *table = &job->tables[index];
    gk_forget_run(job);
    if (table->count != g->count) /* new values for each run of a search take no more memory */
        *table =
            (gk_values){.list = gk_alloc_in(task, &job->arena, g->count, sizeof(double)), .count = g->count};
    memcpy((double *)table->list, g->values, g->count * sizeof(double));
}

gk_status gk_job_set_table(gk_job *job, const char *name, const double *values, size_t count)
{
    return gk_guard(job->program->ctx, set_table, &(giving){job, name, values, count});
}

static const gk_values *values_of(const gk_job *job, size_t table, bool runs)
{
    static const double ones[] = {1, 1};
    static const gk_values stand_in = {.count = GK_COUNT(ones), .list = ones};
    const gk_values *listed = &job->program->unit->tables.at[table].values;
    if (job->tables && job->tables[table].count) return &job->tables[table];
    return listed->count || runs ? listed : &stand_in;
}

gk_tables gk_collect_tables(gk_task *task, const gk_job *job, bool runs)
{
    const gk_unit *unit = job->program->unit;
    size_t count = unit->tables.count;
    uint32_t *first = GK_NEW(task, uint32_t, count + 1);
    for (size_t i = 0; i < count; i++) {
        const gk_declared_table *table = &unit->tables.at[i];
        if (!values_of(job, i, runs)->count)
            gk_fail_at(task, &unit->source, table->span,
                       "the table '%s' has no values; list them here, or give them with --table %s=FILE",
                       table->name, table->name);
        if ((first[i + 1] = first[i] + (uint32_t)values_of(job, i, runs)->count) > MOST_ENTRIES)
            gk_fail_at(task, &unit->source, table->span, "with this one, the tables have over %d values",
                       MOST_ENTRIES);
    }
    double *entries = GK_NEW(task, double, first[count]);
    for (size_t i = 0; i < count; i++)
        memcpy(entries + first[i], values_of(job, i, runs)->list,
               (first[i + 1] - first[i]) * sizeof *entries);
    return (gk_tables){entries, first, first[count]};
}

const gk_span *gk_find_fallible(const gk_unit *unit)
{
    if (unit->bins.count) return &unit->bins.at->span;
    for (size_t i = 0; i < unit->roots.count; i++)
        if (unit->roots.at[i].kind == GK_ROOT_FAULT) return &unit->roots.at[i].span;
    return NULL;
}

void gk_furnish_frame(gk_engine *engine, const gk_lanes *lanes, gk_frame *frame)
{
    const gk_tables *tables = &lanes->tables;
    if (tables->count) {
        float *narrow = GK_NEW(engine->task, float, tables->count);
        for (size_t i = 0; i < tables->count; i++) narrow[i] = (float)tables->entries[i];
        frame->wide_entries = gk_upload(engine, tables->entries, tables->count, sizeof *tables->entries);
        frame->narrow_entries = gk_upload(engine, narrow, tables->count, sizeof *narrow);
    }
    if (!lanes->unit || !gk_find_fallible(lanes->unit)) return;
    frame->report = engine->call.alloc(engine, sizeof *frame->report);
    engine->call.fill(engine, frame->report, 0xff, sizeof *frame->report);
}

gk_report gk_read_report(gk_engine *engine, const gk_unit *unit, const gk_frame *frame)
{
    gk_report report;
    engine->call.copy(engine, &report, frame->report, sizeof report, GK_FROM_ENGINE);
    if (report.fault >= GK_OVERFLOW) return report;
    const gk_root *reason = &unit->roots.at[(uint32_t)report.fault];
    gk_fail_at(engine->task, &unit->source, reason->span, "%s (on bar %u)", reason->name,
               (unsigned)(report.fault >> 32));
}
