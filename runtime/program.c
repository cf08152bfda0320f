/* Programs and populations. */
#include "program.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    gk_context *ctx;
    gk_source source;
    size_t length;
    bool population;
    gk_program *program;
} compiling;

int gk_name_index(const gk_names *names, const char *name)
{
    for (size_t i = 0; i < names->count; i++)
        if (!strcmp(names->at[i], name)) return (int)i;
    return -1;
}

const char *gk_name_hint(gk_task *task, const gk_names *names, const char *wanted)
{
    enum { MOST_LISTED = 20 };
    gk_guess guess = {.wanted = wanted};
    gk_text list = {0};
    for (size_t i = 0; i < names->count; i++) {
        gk_consider(&guess, names->at[i]);
        if (i <= MOST_LISTED)
            gk_print(task, &list, "%s%.40s", i ? ", " : "; it has ", i < MOST_LISTED ? names->at[i] : "...");
    }
    return guess.best ? gk_suggestion(task, &guess) : list.count ? list.at : "; it has none";
}

static void load_prelude(gk_task *task, void *arg)
{
    gk_context *ctx = arg;
    ctx->prelude = gk_load_prelude(task);
    gk_arena_adopt(&ctx->arena, &task->arena);
}

static gk_status need_prelude(gk_context *ctx)
{
    return ctx->prelude ? GK_OK : gk_guard(ctx, load_prelude, ctx);
}

int gk_function(gk_context *ctx, size_t index, const char **signature, const char **help)
{
    if (need_prelude(ctx) || index >= ctx->prelude->listed.count) return 0;
    *signature = ctx->prelude->listed.at[index].signature;
    *help = ctx->prelude->listed.at[index].help;
    return 1;
}

static void list_names(gk_task *task, gk_program *program)
{
    const gk_unit *unit = program->unit;
    gk_names *names = program->names, own = {0};
    for (size_t i = 0; !program->lines.count && i < unit->params.count; i++)
        GK_PUSH(task, names[GK_PARAMS]) = unit->params.at[i].name;
    for (size_t i = 0; i < unit->inputs.count; i++)
        if (unit->inputs.at[i].kind == GK_BY_NAME || unit->inputs.at[i].kind == GK_BY_NUMBER)
            GK_PUSH(task, names[GK_COLUMNS]) = unit->inputs.at[i].name;
    for (size_t i = 0; i < unit->tables.count; i++) GK_PUSH(task, names[GK_TABLES]) = unit->tables.at[i].name;
    for (size_t i = 0; i < unit->bins.count; i++) GK_PUSH(task, names[GK_BINS]) = unit->bins.at[i].name;
    const gk_root *roots = unit->roots.at, *end = roots + unit->roots.count;
    for (const gk_root *root = roots; root < end; root++) {
        if (root->kind == GK_ROOT_OUT) GK_PUSH(task, names[GK_OUTS]) = root->name;
        if (root->kind == GK_ROOT_RESULT) GK_PUSH(task, own) = root->name;
    }
    for (const gk_root *root = roots; root < end; root++) /* the program's own names hide the account's */
        if (root->kind == GK_ROOT_METRIC && gk_name_index(&own, root->name) < 0)
            GK_PUSH(task, names[GK_RESULTS]) = root->name;
    program->metrics = names[GK_RESULTS].count;
    for (size_t i = 0; i < own.count; i++) GK_PUSH(task, names[GK_RESULTS]) = own.at[i];
}

static void lower(gk_task *task, void *arg)
{
    compiling *c = arg;
    c->program->unit = gk_lower(task, c->ctx->prelude, &c->source);
}

/* Blank lines and comments are no programs, but they count in the numbering. */
static void find_lines(gk_task *task, compiling *c)
{
    const char *text = c->source.text, *end = text + c->length;
    for (uint32_t before = 0; text < end; before++) {
        const char *stop = memchr(text, '\n', (size_t)(end - text)), *first = text + strspn(text, " \t\r");
        if (!stop) stop = end;
        if (first < stop && *first != '#')
            GK_PUSH(task, c->program->lines) =
                (gk_source){c->source.name, text, (uint32_t)GK_MIN(stop - text, GK_MAX_SOURCE + 1), before};
        text = stop + 1;
    }
    if (!c->program->lines.count)
        gk_fail(task, GK_FAULT_INPUT, "%s: error: the file holds no program", c->source.name);
}

static void lower_first_sound_line(gk_task *task, compiling *c)
{
    gk_arena mark = task->arena;
    for (size_t i = 0; i < c->program->lines.count; i++) {
        c->source = c->program->lines.at[i];
        if (gk_try(task, lower, c) != GK_FAULT_INPUT) break;
        gk_arena_rewind(&task->arena, mark);
    }
    if (c->program->unit) return;
    c->source = c->program->lines.at[0];
    lower(task, c);
}

static void compile(gk_task *task, void *arg)
{
    compiling *c = arg;
    gk_program *program = c->program = calloc(1, sizeof *program);
    if (!program) gk_fail(task, GK_FAULT_MACHINE, "out of memory");
    *program = (gk_program){.users = 1, .ctx = gk_context_keep(c->ctx)};
    if (c->length >= 3 && !memcmp(c->source.text, "\xef\xbb\xbf", 3)) { /* a byte-order mark */
        c->source.text += 3;
        c->length -= 3;
    }
    if (!c->population) c->length = GK_MIN(c->length, GK_MAX_SOURCE + 1);
    char *text = GK_NEW(task, char, c->length + 1);
    if (c->length) memcpy(text, c->source.text, c->length);
    c->source = (gk_source){gk_format(task, "%s", c->source.name), text, (uint32_t)c->length, 0};
    if (c->population) {
        find_lines(task, c);
        lower_first_sound_line(task, c);
    } else {
        lower(task, c);
        for (size_t i = 0; i < program->unit->warnings.count; i++)
            gk_notify(c->ctx, "%s", program->unit->warnings.at[i]);
    }
    list_names(task, program);
    gk_arena_adopt(&program->arena, &task->arena);
}

static gk_status start(compiling c, gk_program **out)
{
    gk_status status = need_prelude(c.ctx);
    if (!status) status = gk_guard(c.ctx, compile, &c);
    if (status) gk_program_free(c.program);
    *out = status ? NULL : c.program;
    return status;
}

gk_status gk_compile(gk_context *ctx, const char *name, const char *source, size_t length, gk_program **out)
{
    return start((compiling){ctx, {name, source, 0, 0}, length, false, NULL}, out);
}

gk_status gk_compile_population(gk_context *ctx, const char *name, const char *source, size_t length,
                                gk_program **out)
{
    return start((compiling){ctx, {name, source, 0, 0}, length, true, NULL}, out);
}

const char *gk_program_name(const gk_program *program, gk_name_kind kind, size_t index)
{
    return kind <= GK_BINS && index < program->names[kind].count ? program->names[kind].at[index] : NULL;
}

int gk_program_is_strategy(const gk_program *program)
{
    return program->unit->strategy;
}

void gk_program_free(gk_program *program)
{
    if (!program || --program->users) return;
    gk_arena_free(&program->arena);
    gk_context_free(program->ctx);
    free(program);
}
