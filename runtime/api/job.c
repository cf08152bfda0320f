/* Jobs, and the options that they take as text. */
#include "runtime/exec/run.h"

#include "runtime/data/times.h"

#include <stdlib.h>

typedef struct {
    const char *name;
    enum { WHOLE, CHOICE, OPPOSITE, NUMBER, ACCOUNT_CHOICE, TEXT, DATE, SHARD, GPUS } kind;
    size_t offset;
    double least, most;
    const char *wanted; /* in words; for a choice, the words between spaces */
} option;

#define AT(field) offsetof(gk_job, field)

static const option options[] = {
    {"mode", CHOICE, AT(mode), 0, 0, "cpu interp jit auto"},
    {"precision", CHOICE, AT(precision), 0, 0, "f64 f32"},
    {"threads", WHOLE, AT(threads), 1, 4096, "a whole number from 1 to 4096"},
    {"device", GPUS, AT(gpus), 0, 4095,
     "a GPU's number from 0, up to 16 of them with commas between, or all"},
    {"top", WHOLE, AT(top), 1, 1e15, "a whole number, at least 1"},
    {"by", TEXT, AT(by), 0, 0, "an expression over results and parameters"},
    {"where", TEXT, AT(where), 0, 0, "an expression over results and parameters"},
    {"search", WHOLE, AT(search), 1, 1e13, "a whole number from 1 to 1e13"},
    {"holdout", NUMBER, AT(holdout), 0, 0.99, "a share of the bars from 0 to 0.99, such as 0.3"},
    {"shuffles", WHOLE, AT(shuffles), 0, 1e5, "a whole number from 0 to 100000"},
    {"shuffle", WHOLE, AT(shuffle), 0, 1e5, "a whole number from 0 to 100000"},
    {"shard", SHARD, AT(shard), 0, 0, "I/N, with I from 0 to N - 1, and N up to 1000000000"},
    {"sample", WHOLE, AT(sample), 1, 1e9, "a whole number from 1 to 1000000000"},
    {"seed", WHOLE, AT(seed), 0, 1e15, "a whole number from 0 to 1e15"},
    {"segments", WHOLE, AT(segments), 1, 512, "a whole number from 1 to 512"},
#define GK_OPTION(id, name, flag, initial, least, most, wanted)                                              \
    {flag, (most) > 0 ? NUMBER : ACCOUNT_CHOICE, AT(options[GK_OPTION_##id]), least, most, wanted},
#include "compiler/ir/account_options.def"
    {"from", DATE, AT(from), 0, 0, "a date such as 2024-01-31, or a time such as 2024-01-31T09:30"},
    {"to", DATE, AT(to), 0, 0, "a date such as 2024-01-31, or a time such as 2024-01-31T09:30"},
    {"metrics", TEXT, AT(metrics), 0, 0, "names of results, with commas between"},
    {"adjust", CHOICE, AT(adjust), 0, 0, "0 1"},
    {"no-adjust", OPPOSITE, AT(adjust), 0, 0, "0 1"},
    {"portfolio", CHOICE, AT(portfolio), 0, 0, "0 1"},
    {"align", CHOICE, AT(align), 0, 0, "union common"},
    {"series", CHOICE, AT(series), 0, 0, "0 1"},
    {"bins", CHOICE, AT(bins), 0, 0, "0 1"},
    {"equity", CHOICE, AT(equity), 0, 0, "0 1"},
    {"holdings", CHOICE, AT(holdings), 0, 0, "0 1"},
    {"trades", CHOICE, AT(trades), 0, 0, "0 1"},
    {"fills", CHOICE, AT(fills), 0, 0, "0 1"},
    {"tile-lanes", WHOLE, AT(tile_lanes), 1, 1 << 22, "a whole number from 1 to 4194304"},
    {"tile-bars", WHOLE, AT(tile_bars), 1, 1 << 30, "a whole number from 1 to 1073741824"},
    {"optimize", CHOICE, AT(optimize), 0, 0, "0 1"},
};

gk_status gk_job_new(gk_program *program, gk_job **out)
{
    gk_api_call call;
    *out = NULL;
    if (GK_ENTER(&call, program->ctx)) {
        *out = gk_new_handle(&call.task, sizeof **out);
        **out = (gk_job){.program = program,
                         .params = program->names[GK_PARAMS],
                         .mode = GK_AUTO,
                         .precision = -1,
                         .series = -1,
                         .bins = -1,
                         .adjust = -1,
                         .align = -1,
                         .gpus.count = 1,
                         .shards = 1,
                         .optimize = 1,
                         .from.time = INT64_MIN,
                         .to.time = INT64_MAX};
        memcpy((*out)->options, gk_option_defaults, sizeof gk_option_defaults);
        program->users++;
    }
    return gk_leave(&call);
}

void gk_job_free(gk_job *job)
{
    if (!job) return;
    gk_forget_run(job);
    gk_table_free(job->lanes);
    gk_program_free(job->program);
    gk_arena_free(&job->handed_out);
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

static bool store_gpus(gk_task *task, gk_job *job, const option *o, const char *text)
{
    gk_gpus gpus = {0};
    for (bool more = !skip(&text, "all"); more; more = skip(&text, ",")) {
        double number;
        if (gpus.count == GK_MAX_GPUS || !scan_number(task, &text, &number) ||
            !(number >= o->least && number <= o->most) || number != floor(number))
            return false;
        gpus.at[gpus.count++] = (int)number;
    }
    if (!*text) job->gpus = gpus;
    return !*text;
}

static bool store(gk_task *task, gk_job *job, const option *o, const char *value)
{
    void *field = (char *)job + o->offset;
    double number = 0, parts;
    gk_stamp stamp;
    switch (o->kind) {
    case CHOICE:
    case OPPOSITE:
    case ACCOUNT_CHOICE:
        if ((number = choice(o->wanted, value)) < 0) return false;
        if (o->kind == OPPOSITE && number == 0) return true; /* as if it were not given */
        if (o->kind == OPPOSITE) number = 0;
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
    case GPUS: return store_gpus(task, job, o, value);
    case TEXT: *(const char **)field = gk_copy_text(task, &job->arena, value); return true;
    case DATE:
        if (!gk_parse_time(value, &stamp)) return false;
        if (field == &job->to) stamp.local += stamp.clocked ? 1 : GK_DAY;
        *(gk_bound *)field = (gk_bound){stamp.local, stamp.offset, stamp.zoned};
        return true;
    }
    if (o->kind == NUMBER || o->kind == ACCOUNT_CHOICE)
        *(double *)field = number + 0.0; /* not -0 */
    else
        *(int64_t *)field = (int64_t)number;
    return true;
}

static void warn_of_worst_first(const gk_program *program, const char *by)
{
    const int usual = gk_name_index(&program->names[GK_RESULTS], by);
    const bool of_account =
        (size_t)usual < program->metrics || gk_name_index(&program->names[GK_MORE_RESULTS], by) >= 0;
    if (of_account && gk_listed("max_drawdown volatility turnover fees ambiguous_bars ", by))
        gk_notify(
            program->ctx,
            "warning: --by %s puts the largest first, and so the worst; --by=-%s puts the smallest first", by,
            by);
}

static void set_option(gk_task *task, gk_job *job, const char *name, const char *value)
{
    gk_guess guess = {.wanted = name};
    for (const option *o = options; o < options + GK_COUNT(options); o++) {
        if (!o->name) continue;
        gk_consider(&guess, o->name);
        if (strcmp(o->name, name) != 0) continue;
        if (store(task, job, o, value)) {
            if (o->offset == AT(by)) warn_of_worst_first(job->program, value);
            return;
        }
        bool is_choice = o->kind == CHOICE || o->kind == OPPOSITE || o->kind == ACCOUNT_CHOICE;
        gk_fail(task, GK_FAULT_USAGE, "--%s takes %s%s; got '%.100s'", o->name, is_choice ? "one of: " : "",
                o->wanted, value);
    }
    gk_fail(task, GK_FAULT_USAGE, "unknown option '%.100s'%s", name, gk_suggestion(task, &guess));
}

gk_status gk_job_set(gk_job *job, const char *name, const char *value)
{
    gk_api_call call;
    if (GK_ENTER(&call, job->program->ctx)) set_option(&call.task, job, name, value);
    return gk_leave(&call);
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

static int need_name(gk_task *task, const gk_job *job, const gk_names *names, const char *kind,
                     const char *name)
{
    int index = gk_name_index(names, name);
    if (index < 0)
        gk_fail(task, GK_FAULT_USAGE, "%s has no %s '%.100s'%s", job->program->module->source.name, kind,
                name, gk_name_hint(task, names, name));
    return index;
}

/* A parameter that no line of a population sweeps gets its column only when it is given values. */
static void set_param(gk_task *task, gk_job *job, const char *name, const char *text)
{
    const gk_names *declared = &job->program->declared_params;
    name = declared->at[need_name(task, job, declared, "parameter", name)];
    gk_values values;
    const char *fault = scan_values(task, job, text, &values);
    gk_names *own = &job->params;
    if (!fault && gk_name_index(own, name) < 0 && own->count == GK_MAX_PARAMS)
        fault = "too many parameters are swept";
    if (fault) gk_fail(task, GK_FAULT_USAGE, "-p %s=%.100s: %s", name, text, fault);
    if (gk_name_index(own, name) < 0) {
        const char **names = gk_alloc_in(task, &job->arena, own->count + 1, sizeof *names);
        for (size_t i = 0; i <= own->count; i++) names[i] = i < own->count ? own->at[i] : name;
        *own = (gk_names){names, own->count + 1, own->count + 1};
    }
    job->values[gk_name_index(own, name)] = values;
}

gk_status gk_job_set_param(gk_job *job, const char *name, const char *values)
{
    gk_api_call call;
    if (GK_ENTER(&call, job->program->ctx)) set_param(&call.task, job, name, values);
    return gk_leave(&call);
}

static void set_lookup(gk_task *task, gk_job *job, const char *name, const double *values, size_t count)
{
    const gk_names *names = &job->program->names[GK_TABLES];
    int index = need_name(task, job, names, "table", name);
    if (!count || count > GK_MAX_LENGTH)
        gk_fail(task, GK_FAULT_INPUT, "the table '%s' is given %zu values, and a table has 1 to %d", name,
                count, GK_MAX_LENGTH);
    if (!job->lookups) job->lookups = gk_alloc_in(task, &job->arena, names->count, sizeof *job->lookups);
    gk_values *own = &job->lookups[index];
    gk_forget_run(job);
    if (own->count != count) /* a caller that gives new values for each run takes no more memory */
        *own = (gk_values){.list = gk_alloc_in(task, &job->arena, count, sizeof(double)), .count = count};
    memcpy((double *)own->list, values, count * sizeof(double));
}

gk_status gk_job_set_table(gk_job *job, const char *name, const double *values, size_t count)
{
    gk_api_call call;
    if (GK_ENTER(&call, job->program->ctx)) set_lookup(&call.task, job, name, values, count);
    return gk_leave(&call);
}

gk_status gk_job_set_lanes(gk_job *job, gk_table *lanes)
{
    gk_api_call call;
    if (GK_ENTER(&call, job->program->ctx)) {
        if (job->program->lines.count) /* its lines need not have the same parameters */
            gk_fail(&call.task, GK_FAULT_USAGE, "a population has a lane per line, so it takes no --lanes");
        if (lanes && (lanes->on_device || lanes->rank))
            gk_fail(&call.task, GK_FAULT_USAGE, "%s: a table of lanes %s", lanes->name,
                    lanes->on_device ? "must be in host memory" : "cannot be an array");
        if (lanes) lanes->users++;
        gk_forget_run(job);
        gk_table_free(job->lanes);
        job->lanes = lanes;
    }
    return gk_leave(&call);
}

void gk_job_on_series(gk_job *job, gk_memory memory, gk_series_fn *fn, void *user)
{
    job->on_series = fn;
    job->series_user = user;
    job->series_on_device = fn && memory == GK_DEVICE;
}

void gk_job_on_trades(gk_job *job, gk_trades_fn *fn, void *user)
{
    job->on_trades = fn;
    job->trades_user = user;
}

void gk_job_set_cuda_stream(gk_job *job, void *stream)
{
    job->cuda_stream = stream;
}
