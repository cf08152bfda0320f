/* See score.h. */
#include "runtime/plan/score.h"

typedef struct {
    const gk_job *job;
    gk_source source; /* named after the option */
    gk_names names;
    const gk_module *module;
} expression;

static void find_names(gk_task *task, expression *e, const gk_names *known, const gk_ast *ast)
{
    for (; ast; ast = ast->next) {
        if (ast->kind == GK_AST_INDEX)
            gk_fail_at(task, &e->source, ast->span, "a result is one number, and has no history");
        if (ast->kind == GK_AST_NAME && strcmp(ast->text, "nan") != 0 &&
            gk_name_index(&e->names, ast->text) < 0) {
            if (gk_name_index(known, ast->text) < 0)
                gk_fail(task, GK_FAULT_USAGE, "%s: the program has no result '%.100s'%s", e->source.name,
                        ast->text, gk_name_hint(task, known, ast->text));
            GK_PUSH(task, e->names) = ast->text;
        }
        find_names(task, e, known, ast->kind == GK_AST_CALL ? NULL : ast->a);
        find_names(task, e, known, ast->b);
        find_names(task, e, known, ast->c);
    }
}

/* Lowers it as a program's only result, with its names as that program's parameters. */
static void lower(gk_task *task, void *arg)
{
    expression *e = arg;
    const gk_program *program = e->job->program;
    const gk_names *lists[] = {&program->names[GK_RESULTS], &program->names[GK_MORE_RESULTS],
                               &e->job->params};
    gk_names known = {0};
    for (size_t i = 0; i < GK_COUNT(lists); i++)
        for (size_t k = 0; k < lists[i]->count; k++)
            if (gk_name_index(&known, lists[i]->at[k]) < 0) GK_PUSH(task, known) = lists[i]->at[k];
    const gk_ast *statements = gk_parse(task, &e->source);
    const gk_span all = {0, e->source.length};
    if (statements->count != 1 || statements->a->kind > GK_AST_CALL || strchr(e->source.text, ';'))
        gk_fail_at(task, &e->source, all, "this must be one expression%s",
                   statements->count == 1 && statements->a->kind == GK_AST_ASSIGN
                       ? "; a test for equality is '=='"
                       : "");
    find_names(task, e, &known, statements->a);

    gk_text text = {0};
    for (size_t i = 0; i < e->names.count; i++) gk_print(task, &text, "param %s = 0; ", e->names.at[i]);
    gk_print(task, &text, "result _value_of_option = (\n%s\n)", e->source.text);
    const uint32_t one_line_less = UINT32_MAX; /* so that messages count from the user's own line */
    const gk_module *module = e->module =
        gk_lower(task, program->ctx->prelude,
                 &(gk_source){e->source.name, text.at, (uint32_t)strlen(text.at), one_line_less});
    bool varies = module->strategy || module->params.count > e->names.count;
    GK_EACH_NODE (v, module->graph) varies |= gk_at(module->graph, v)->varies;
    if (varies)
        gk_fail_at(task, &e->source, all,
                   "this can call only functions of single numbers, such as abs and min");
}

static expression read_expression(gk_task *task, const gk_job *job, const char *option, const char *text)
{
    expression e = {.job = job, .source = {gk_format(task, "--%s", option), text, (uint32_t)strlen(text), 0}};
    const gk_fault fault = gk_try(task, lower, &e);
    if (fault) gk_fail(task, fault == GK_FAULT_INPUT ? GK_FAULT_USAGE : fault, "%s", task->message);
    return e;
}

gk_names gk_names_in_expression(gk_task *task, const gk_job *job, const char *option, const char *text)
{
    return read_expression(task, job, option, text).names;
}

static gk_routine compile(gk_task *task, gk_scorer *scorer, expression e, const gk_names *results, size_t row)
{
    gk_node *cells = GK_NEW(task, gk_node, e.names.count);
    for (size_t i = 0; i < e.names.count; i++) {
        const int result = gk_name_index(results, e.names.at[i]),
                  param = gk_name_index(&e.job->params, e.names.at[i]);
        cells[i] = (gk_node){.op = GK_OP_CELL,
                             .index = result < 0 ? (size_t)param : e.job->params.count + (size_t)result};
        if (result < 0) scorer->reads[param] = true;
    }
    uint32_t sink = 0;
    while (e.module->sinks.at[sink].kind != GK_SINK_RESULT) sink++;
    gk_order order = gk_schedule(gk_bind_sinks(task, e.module, cells, (gk_lookups){0}, &sink, 1, row));
    return gk_encode(&order, NULL, NULL);
}

gk_scorer *gk_compile_scorer(gk_task *task, const gk_job *job, const char *by, const gk_names *results)
{
    gk_scorer *scorer = GK_NEW(task, gk_scorer, 1);
    const size_t row = scorer->score_row = job->params.count + results->count;
    scorer->rows = row + 2;
    scorer->reads = GK_NEW(task, bool, job->params.count);
    scorer->by = compile(task, scorer, read_expression(task, job, "by", by ? by : "0"), results, row);
    scorer->where = compile(task, scorer, read_expression(task, job, "where", job->where ? job->where : "1"),
                            results, row + 1);
    return scorer;
}

void gk_score_lanes(gk_task *task, const gk_scorer *scorer, double *cells, size_t pitch, size_t count)
{
    const gk_launch_args args = {.cells = cells, .pitch = (uint32_t)pitch};
    gk_run_once_on_cpu(task, &scorer->by, args, count);
    gk_run_once_on_cpu(task, &scorer->where, args, count);
    for (double *meets = cells + (scorer->score_row + 1) * pitch, *end = meets + count; meets < end; meets++)
        *meets = *meets < 0 || *meets > 0;
}

void gk_refuse_where(gk_task *task, const gk_job *job, double lanes)
{
    gk_fail(task, GK_FAULT_INPUT, "no lane meets --where '%.200s', of the %.0f that ran", job->where, lanes);
}
