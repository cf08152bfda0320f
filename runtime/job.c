/* Jobs, and the options that they take as text. */
#include "program.h"

#include "read/times.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const char *name;
    enum { WHOLE, CHOICE, NUMBER, SWITCHED_SETTING, TEXT, DATE, SHARD } kind;
    size_t offset;
    double least, most;
    const char *wanted; /* in words; for a choice, the words between spaces */
} option;

#define AT(field) offsetof(gk_job, field)
#define SETTING(name) AT(settings[GK_SET_##name])
#define TINY 1e-300

static const option options[] = {
    {"mode", CHOICE, AT(mode), 0, 0, "cpu interp jit auto"},
    {"precision", CHOICE, AT(precision), 0, 0, "f64 f32"},
    {"threads", WHOLE, AT(threads), 1, 4096, "a whole number from 1 to 4096"},
    {"device", WHOLE, AT(device), 0, 4095, "a GPU's number, from 0"},
    {"top", WHOLE, AT(top), 1, 1e15, "a whole number, at least 1"},
    {"by", TEXT, AT(by), 0, 0, "the name of a result"},
    {"shard", SHARD, AT(shard), 0, 0, "I/N, with I from 0 to N - 1"},
    {"sample", WHOLE, AT(sample), 1, 1e9, "a whole number from 1 to 1000000000"},
    {"seed", WHOLE, AT(seed), 0, 1e15, "a whole number from 0 to 1e15"},
    {"segments", WHOLE, AT(segments), 1, 512, "a whole number from 1 to 512"},
    {"cash", NUMBER, SETTING(CASH), TINY, 1e300, "a number above 0"},
    {"fee", NUMBER, SETTING(FEE), 0, 1 - 1e-16,
     "a fraction of the price from 0 to below 1, as 0.001 for 0.1%"},
    {"slippage", NUMBER, SETTING(SLIPPAGE), 0, 1 - 1e-16,
     "a fraction of the price from 0 to below 1, as 0.001 for 0.1%"},
    {"point-value", NUMBER, SETTING(POINT_VALUE), TINY, 1e300, "a number above 0"},
    {"fee-per-unit", NUMBER, SETTING(FEE_PER_UNIT), 0, 1e300, "an amount of money, at least 0"},
    {"fee-per-order", NUMBER, SETTING(FEE_PER_ORDER), 0, 1e300, "an amount of money, at least 0"},
    {"slippage-points", NUMBER, SETTING(SLIPPAGE_POINTS), 0, 1e300, "a distance in price, at least 0"},
    {"whole-units", SWITCHED_SETTING, SETTING(WHOLE_UNITS), 0, 0, "0 1"},
    {"fill", SWITCHED_SETTING, SETTING(FILL_CLOSE), 0, 0, "next-open close"},
    {"max-leverage", NUMBER, SETTING(MAX_LEVERAGE), TINY, INFINITY, "a number above 0"},
    {"from", DATE, AT(from), 0, 0, "a date such as 2024-01-31, or a time such as 2024-01-31T09:30"},
    {"to", DATE, AT(to), 0, 0, "a date such as 2024-01-31, or a time such as 2024-01-31T09:30"},
    {"bars-per-year", NUMBER, SETTING(BARS_PER_YEAR), TINY, 1e300, "a number above 0"},
    {"metrics", TEXT, AT(metrics), 0, 0, "names of results, with commas between"},
    {"series", CHOICE, AT(series), 0, 0, "0 1"},
    {"bins", CHOICE, AT(bins), 0, 0, "0 1"},
    {"equity", CHOICE, AT(equity), 0, 0, "0 1"},
    {"trades", CHOICE, AT(trades), 0, 0, "0 1"},
    {"tile-lanes", WHOLE, AT(tile_lanes), 1, 1 << 22, "a whole number from 1 to 4194304"},
    {"tile-bars", WHOLE, AT(tile_bars), 1, 1 << 30, "a whole number from 1 to 1073741824"},
    {"optimize", CHOICE, AT(optimize), 0, 0, "0 1"},
};

typedef struct {
    gk_job *job;
    const char *name, *value;
    gk_table *table;
} setting;

static void make_job(gk_task *task, void *arg)
{
    setting *s = arg;
    s->job = calloc(1, sizeof *s->job);
    if (!s->job) gk_fail(task, GK_FAULT_MACHINE, "out of memory");
}

gk_status gk_job_new(gk_program *program, gk_job **out)
{
    setting s = {0};
    gk_status status = gk_guard(program->ctx, make_job, &s);
    gk_job *job = *out = s.job;
    if (status) return status;
    *job =
        (gk_job){.program = program,
                 .mode = GK_AUTO,
                 .precision = -1,
                 .series = -1,
                 .bins = -1,
                 .shards = 1,
                 .optimize = 1,
                 .from.time = INT64_MIN,
                 .to.time = INT64_MAX,
                 .settings = {[GK_SET_CASH] = 10000, [GK_SET_MAX_LEVERAGE] = 10, [GK_SET_POINT_VALUE] = 1}};
    for (size_t i = 0; i < program->names[GK_PARAMS].count; i++)
        job->values[i] = program->unit->params.at[i].values;
    program->users++;
    return GK_OK;
}

void gk_job_free(gk_job *job)
{
    if (!job) return;
    gk_table_free(job->lanes);
    gk_program_free(job->program);
    gk_arena_free(&job->arena);
    free(job);
}

/* Reads a number, and the spaces around it, from the start of *text. In 1..3 the dots are not its own. */
static bool scan_number(gk_task *task, const char **text, double *number)
{
    const char *dots = strstr(*text, ".."),
               *start = dots ? gk_format(task, "%.*s", (int)(dots - *text), *text) : *text;
    char *end;
    *number = strtod(start, &end);
    *text += end - start;
    *text += strspn(*text, " ");
    return end != start;
}

static bool skip(const char **text, const char *mark)
{
    if (strncmp(*text, mark, strlen(mark)) != 0) return false;
    *text += strlen(mark);
    return true;
}

static int choice(const char *words, const char *value)
{
    for (int index = 0; *words; index++) {
        size_t length = strcspn(words, " ");
        if (length == strlen(value) && !memcmp(words, value, length)) return index;
        words += length + (words[length] == ' ');
    }
    return -1;
}

static bool store(gk_task *task, gk_job *job, const option *o, const char *value)
{
    void *field = (char *)job + o->offset;
    double number = 0, parts;
    gk_stamp stamp;
    switch (o->kind) {
    case CHOICE:
    case SWITCHED_SETTING:
        if ((number = choice(o->wanted, value)) < 0) return false;
        break;
    case WHOLE:
    case NUMBER:
        if (!scan_number(task, &value, &number) || *value || !(number >= o->least && number <= o->most))
            return false;
        if (o->kind == WHOLE && number != floor(number)) return false;
        break;
    case SHARD:
        if (!scan_number(task, &value, &number) || !skip(&value, "/") || !scan_number(task, &value, &parts) ||
            *value)
            return false;
        if (!(number >= 0 && number < parts && parts <= 1e9) || number != floor(number) ||
            parts != floor(parts))
            return false;
        job->shards = (int64_t)parts;
        break;
    case TEXT:
        *(const char **)field = gk_copy_in(task, &job->arena, value, strlen(value) + 1, 1);
        return true;
    case DATE:
        if (!gk_parse_time(value, &stamp)) return false;
        if (field == &job->to) stamp.local += stamp.clocked ? 1 : GK_DAY;
        *(gk_bound *)field = (gk_bound){stamp.local, stamp.offset, stamp.zoned};
        return true;
    }
    if (o->kind == NUMBER || o->kind == SWITCHED_SETTING)
        *(double *)field = number + 0.0; /* not -0 */
    else
        *(int64_t *)field = (int64_t)number;
    return true;
}

static void set_option(gk_task *task, void *arg)
{
    const setting *s = arg;
    gk_guess guess = {.wanted = s->name};
    for (const option *o = options; o < options + GK_COUNT(options); o++) {
        gk_consider(&guess, o->name);
        if (strcmp(o->name, s->name) != 0) continue;
        if (store(task, s->job, o, s->value)) return;
        bool is_choice = o->kind == CHOICE || o->kind == SWITCHED_SETTING;
        gk_fail(task, GK_FAULT_USAGE, "--%s takes %s%s; got '%.100s'", o->name, is_choice ? "one of: " : "",
                o->wanted, s->value);
    }
    gk_fail(task, GK_FAULT_USAGE, "unknown option '%.100s'%s", s->name, gk_suggestion(task, &guess));
}

gk_status gk_job_set(gk_job *job, const char *name, const char *value)
{
    return gk_guard(job->program->ctx, set_option, &(setting){job, name, value, NULL});
}

static const char *scan_values(gk_task *task, gk_job *job, const char *text, gk_values *values)
{
    const char *const form = "write 20, 5..50, 1..3:0.25 or 10,20,50";
    double first, last, step = 1;
    if (strstr(text, "..")) {
        if (!scan_number(task, &text, &first) || !skip(&text, "..") || !scan_number(task, &text, &last))
            return form;
        if (skip(&text, ":") && !scan_number(task, &text, &step)) return form;
        return *text ? form : gk_make_range(first, last, step, values);
    }
    double *list = gk_alloc_in(task, &job->arena, strlen(text) / 2 + 1, sizeof *list);
    *values = (gk_values){.list = list};
    do {
        char *end;
        double number = strtod(text, &end);
        if (end == text) return form;
        list[values->count++] = number;
        text = end + strspn(end, " ");
    } while (skip(&text, ","));
    return *text ? form : NULL;
}

static void set_param(gk_task *task, void *arg)
{
    const setting *s = arg;
    const gk_names *names = &s->job->program->names[GK_PARAMS];
    int index = gk_name_index(names, s->name);
    if (index < 0)
        gk_fail(task, GK_FAULT_USAGE, "%s has no parameter '%.100s'%s", s->job->program->unit->source.name,
                s->name, gk_name_hint(task, names, s->name));
    gk_values values;
    const char *fault = scan_values(task, s->job, s->value, &values);
    if (fault) gk_fail(task, GK_FAULT_USAGE, "-p %s=%.100s: %s", s->name, s->value, fault);
    s->job->values[index] = values;
}

gk_status gk_job_set_param(gk_job *job, const char *name, const char *values)
{
    return gk_guard(job->program->ctx, set_param, &(setting){job, name, values, NULL});
}

static void set_lanes(gk_task *task, void *arg)
{
    const setting *s = arg;
    if (s->job->program->lines.count)
        gk_fail(task, GK_FAULT_USAGE, "a population has a lane per line, so it takes no --lanes");
    if (s->table && s->table->on_device)
        gk_fail(task, GK_FAULT_USAGE, "%s: a table of lanes must be in host memory", s->table->name);
    if (s->table && s->table->rank)
        gk_fail(task, GK_FAULT_USAGE, "%s: a table of lanes cannot be an array", s->table->name);
    if (s->table) gk_table_keep(s->table);
    gk_table_free(s->job->lanes);
    s->job->lanes = s->table;
}

gk_status gk_job_set_lanes(gk_job *job, gk_table *lanes)
{
    return gk_guard(job->program->ctx, set_lanes, &(setting){.job = job, .table = lanes});
}

void gk_job_on_series(gk_job *job, gk_memory memory, gk_series_fn *fn, void *user)
{
    job->on_series = fn;
    job->series_user = user;
    job->series_on_device = fn && memory == GK_DEVICE;
}

void gk_job_set_cuda_stream(gk_job *job, void *stream)
{
    job->cuda_stream = stream;
}
