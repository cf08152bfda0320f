/* Programs and populations. */
#include "runtime/plan/job.h"

#include <stdlib.h>

enum { USUAL_METRICS = 10 /* the first results of account.gk, which a run gives unasked */ };

static gk_status need_prelude(gk_context *ctx)
{
    gk_api_call call;
    if (ctx->prelude) return GK_OK;
    if (GK_ENTER(&call, ctx)) {
        ctx->prelude = gk_load_prelude(&call.task);
        gk_arena_adopt(&ctx->arena, &call.task.arena);
    }
    return gk_leave(&call);
}

int gk_function(gk_context *ctx, size_t index, const char **signature, const char **help)
{
    if (need_prelude(ctx) || index >= ctx->prelude->listed.count) return 0;
    *signature = ctx->prelude->listed.at[index].signature;
    *help = ctx->prelude->listed.at[index].help;
    return 1;
}

static void add_name(gk_task *task, gk_names *names, const char *name, size_t most)
{
    if (names->count < most && gk_name_index(names, name) < 0) GK_PUSH(task, *names) = name;
}

/* Notes the parameters and the lookups that a program, or a line of a population, declares. */
static void note_declarations(gk_task *task, gk_program *program, const gk_ast *statements)
{
    GK_EACH (ast, statements) {
        if (ast->kind == GK_AST_TABLE) add_name(task, &program->names[GK_TABLES], ast->a->text, SIZE_MAX);
        if (ast->kind == GK_AST_TABLE && ast->b) program->listed_entries += ast->b->count;
        if (ast->kind != GK_AST_PARAM) continue;
        add_name(task, &program->declared_params, ast->a->text, GK_MAX_OUTPUTS);
        if (!program->lines.count || ast->b->kind == GK_AST_RANGE ||
            (ast->b->kind == GK_AST_LIST && ast->b->count > 1))
            add_name(task, &program->names[GK_PARAMS], ast->a->text, GK_MAX_PARAMS);
    }
}

static void list_names(gk_task *task, gk_program *program)
{
    const gk_module *module = program->module;
    gk_names *names = program->names, own = {0};
    for (size_t i = 0; i < module->inputs.count; i++)
        if (module->inputs.at[i].kind == GK_BY_NAME || module->inputs.at[i].kind == GK_BY_NUMBER)
            GK_PUSH(task, names[GK_COLUMNS]) = module->inputs.at[i].name;
    for (size_t i = 0; i < module->params.count && !program->lines.count; i++) {
        if (!module->params.at[i].call) continue;
        GK_PUSH(task, names[GK_PARAMS]) = module->params.at[i].name;
        GK_PUSH(task, program->declared_params) = module->params.at[i].name;
    }
    for (size_t i = 0; i < module->bins.count; i++) GK_PUSH(task, names[GK_BINS]) = module->bins.at[i].name;
    GK_EACH_IN (const gk_sink, sink, module->sinks) {
        if (sink->kind == GK_SINK_OUT) GK_PUSH(task, names[GK_OUTS]) = sink->name;
        if (sink->kind == GK_SINK_RESULT) GK_PUSH(task, own) = sink->name;
    }
    size_t metrics = 0;
    GK_EACH_IN (const gk_sink, sink, module->sinks) {
        if (sink->kind != GK_SINK_METRIC) continue;
        const bool usual = metrics++ < USUAL_METRICS;
        const bool hidden = gk_name_index(&own, sink->name) >= 0 ||
                            (!usual && gk_name_index(&program->declared_params, sink->name) >= 0);
        if (!hidden) GK_PUSH(task, names[usual ? GK_RESULTS : GK_MORE_RESULTS]) = sink->name;
    }
    program->metrics = names[GK_RESULTS].count;
    for (size_t i = 0; i < own.count; i++) GK_PUSH(task, names[GK_RESULTS]) = own.at[i];
}

typedef struct {
    gk_program *program;
    gk_source source;
} line;

static void note_line(gk_task *task, void *arg)
{
    line *own = arg;
    note_declarations(task, own->program, gk_parse(task, &own->source));
}

static size_t count_declared(const gk_program *program)
{
    return program->declared_params.count + program->names[GK_PARAMS].count + program->names[GK_TABLES].count;
}

/* A line is parsed now only if it may declare something, and its tree is kept only if it has a new name. A
 * faulty one is reported when the population runs. */
static void add_line(gk_task *task, gk_program *program, gk_source source)
{
    const bool has_params = memmem(source.text, source.length, "param", strlen("param"));
    GK_PUSH(task, program->lines) = (gk_line){source, (uint32_t)program->listed_entries, has_params};
    if (!has_params && !memmem(source.text, source.length, "table", strlen("table"))) return;
    const gk_arena mark = task->arena;
    const size_t known = count_declared(program);
    if (gk_try(task, note_line, &(line){program, source}) > GK_FAULT_INPUT)
        gk_fail(task, task->fault, "%s", task->message);
    if (count_declared(program) == known) gk_arena_rewind(&task->arena, mark);
}

/* Blank lines and comments are no programs, but they count in the numbering. */
static void find_lines(gk_task *task, gk_program *program, const char *name, const char *text,
                       const char *end)
{
    for (uint32_t before = 0; text < end; before++) {
        const char *stop = memchr(text, '\n', (size_t)(end - text)), *first = text + strspn(text, " \t\r");
        if (!stop) stop = end;
        const uint32_t length = (uint32_t)GK_MIN(stop - text, GK_MAX_SOURCE + 1);
        if (first < stop && *first != '#') add_line(task, program, (gk_source){name, text, length, before});
        text = stop + 1;
    }
    if (!program->lines.count) gk_fail(task, GK_FAULT_INPUT, "%s: error: the file holds no program", name);
}

static void lower_line(gk_task *task, void *arg)
{
    line *own = arg;
    own->program->module = gk_lower(task, own->program->ctx->prelude, &own->source);
}

/* If no line compiles, the error is that of the first. */
static void lower_first_sound_line(gk_task *task, gk_program *program)
{
    gk_arena mark = task->arena;
    for (size_t i = 0; i < program->lines.count; i++) {
        if (gk_try(task, lower_line, &(line){program, program->lines.at[i].source}) != GK_FAULT_INPUT) break;
        gk_arena_rewind(&task->arena, mark);
    }
    if (!program->module) program->module = gk_lower(task, program->ctx->prelude, &program->lines.at->source);
}

static void compile(gk_task *task, gk_program *program, const char *name, const char *source, size_t length,
                    bool population)
{
    const size_t mark = length >= 3 && !memcmp(source, "\xef\xbb\xbf", 3) ? 3 : 0; /* of the byte order */
    length = population ? length - mark : GK_MIN(length - mark, GK_MAX_SOURCE + 1);
    char *text = GK_NEW(task, char, length + 1);
    if (length) memcpy(text, source + mark, length);
    name = gk_format(task, "%s", name);
    if (population) {
        find_lines(task, program, name, text, text + length);
        lower_first_sound_line(task, program);
    } else {
        const gk_module *module = program->module =
            gk_lower(task, program->ctx->prelude, &(gk_source){name, text, (uint32_t)length, 0});
        note_declarations(task, program, module->ast);
        for (size_t i = 0; i < module->warnings.count; i++)
            gk_notify(program->ctx, "%s", module->warnings.at[i]);
    }
    list_names(task, program);
    gk_arena_adopt(&program->arena, &task->arena);
}

static gk_status start(gk_context *ctx, const char *name, const char *source, size_t length, bool population,
                       gk_program **out)
{
    gk_api_call call;
    *out = NULL;
    gk_status status = need_prelude(ctx);
    if (status) return status;
    if (GK_ENTER(&call, ctx)) {
        *out = gk_new_handle(&call.task, sizeof **out);
        **out = (gk_program){.users = 1, .ctx = gk_context_keep(ctx)};
        compile(&call.task, *out, name, source, length, population);
    } else {
        gk_program_free(*out);
        *out = NULL;
    }
    return gk_leave(&call);
}

gk_status gk_compile(gk_context *ctx, const char *name, const char *source, size_t length, gk_program **out)
{
    return start(ctx, name, source, length, false, out);
}

gk_status gk_compile_population(gk_context *ctx, const char *name, const char *source, size_t length,
                                gk_program **out)
{
    return start(ctx, name, source, length, true, out);
}

const char *gk_program_name(const gk_program *program, gk_name_kind kind, size_t index)
{
    return kind <= GK_MORE_RESULTS && index < program->names[kind].count ? program->names[kind].at[index]
                                                                         : NULL;
}

int gk_program_is_strategy(const gk_program *program)
{
    return program->module->strategy;
}

const char *gk_baseline(int portfolio)
{
    if (!portfolio) return "long()";
    return "if (new_month() or not xsum(position != 0)) and not isnan(close) { target(1 / xcount(close)) }";
}

void gk_program_free(gk_program *program)
{
    if (!program || --program->users) return;
    gk_arena_free(&program->arena);
    gk_context_free(program->ctx);
    free(program);
}
