/* See hints.h. */
#include "compiler/lower/hints.h"

#include <string.h>

typedef struct {
    const char *name, *advice;
} hint;

static const char *look_up(const hint *hints, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++)
        if (!strcmp(hints[i].name, name)) return hints[i].advice;
    return NULL;
}

static const gk_ast *find_built_in(const gk_prelude *prelude, const char *name)
{
    const uint32_t index = *name == '_' ? 0 : gk_map_get(&prelude->names, name, strlen(name));
    return index ? prelude->functions.at[index - 1] : NULL;
}

/* "sma" for "ta.sma", or NULL unless the name starts with one of Pine's namespaces of functions. */
static const char *without_namespace(const char *name)
{
    return !strncmp(name, "ta.", 3) || !strncmp(name, "math.", 5) ? strchr(name, '.') + 1 : NULL;
}

const char *gk_hint_for_name(gk_task *task, const gk_prelude *prelude, const char *name)
{
    static const hint hints[] = {
        {"true", "; write 1, since every value is a number"},
        {"True", "; write 1, since every value is a number"},
        {"false", "; write 0, since every value is a number"},
        {"False", "; write 0, since every value is a number"},
        {"na", "; a missing value is nan"},
        {"none", "; leave the argument out"},
        {"bar_index", "; the bar's number is bar"},
        {"time", "; a program reads the time as year, month, day, weekday, hour and minute"},
        {"date", "; a program reads the time as year, month, day, weekday, hour and minute"},
        {"dayofweek", "; write weekday, which is 0 on Monday"},
        {"dayofmonth", "; write day"},
        {"ta.tr", "; write trange(high, low, close)"},
        {"strategy.position_size", "; write position"},
        {"strategy.position_avg_price", "; write entry_price"},
        {"strategy.equity", "; write equity"},
    };
    const char *advice = look_up(hints, GK_COUNT(hints), name);
    if (without_namespace(name)) name = without_namespace(name);
    const gk_ast *fn = advice ? NULL : find_built_in(prelude, name);
    if (!fn) return advice;
    const bool needs_arguments = fn->b->a && !fn->b->a->a;
    return gk_format(task, "; %s is a function, so write %s(%s)", name, name, needs_arguments ? "..." : "");
}

const char *gk_hint_for_function(gk_task *task, const gk_prelude *prelude, const char *name)
{
    static const hint hints[] = {
        {"na", "; write isnan(x)"},
        {"iff", "; write c ? a : b"},
        {"time", "; a program reads the time as year, month, day, weekday, hour and minute"},
        {"plot", "; write out x"},
        {"input", "; write param n = 20"},
        {"input.int", "; write param n = 20"},
        {"input.float", "; write param k = 1.5"},
        {"stdev", "; write stddev"},
        {"cum", "; write cumsum"},
        {"bb", "; write bbands, which gives upper, middle, lower"},
        {"kc", "; write keltner, which gives upper, middle, lower"},
        {"tr", "; write trange(high, low, close)"},
        {"cross", "; write crossover(a, b) or crossunder(a, b)"},
        {"request.security", "; last_period gives a longer period's prices, and --with another symbol's"},
        {"strategy.entry", "; write long() or short()"},
        {"strategy.order", "; write order(units)"},
        {"strategy.exit", "; give the levels to the entry, as in long(sl = 95, tp = 110)"},
        {"strategy.close", "; write flat()"},
        {"strategy.close_all", "; write flat()"},
    };
    const char *bare = without_namespace(name), *advice = look_up(hints, GK_COUNT(hints), bare ? bare : name);
    return !advice && bare && find_built_in(prelude, bare)
               ? gk_format(task, "; write %s, with no prefix", bare)
               : advice;
}

/* ---- An exit() beside an entry ---- */

typedef struct {
    gk_task *task;
    gk_module *module;
} checking;

static bool is_call(const checking *c, const gk_ast *ast, const char *name)
{
    if (ast->kind != GK_AST_CALL || strcmp(ast->a->text, name) != 0) return false;
    GK_EACH (fn, c->module->ast)
        if (fn->kind == GK_AST_FN && !strcmp(fn->a->text, name))
            return false; /* the program's own hides it */
    return true;
}

/* Whether the call names an argument that starts with `name`, as both sl and sl_frac do with "sl". */
static bool gives(const gk_ast *call, const char *name)
{
    GK_EACH (argument, call->b)
        if (argument->kind == GK_AST_NAMED && !strncmp(argument->text, name, strlen(name))) return true;
    return false;
}

/* Whether a condition may hold only while a position is open. `position == 0` does not. */
static bool may_need_position(const gk_ast *ast)
{
    if (!ast) return false;
    if (ast->kind == GK_AST_NAME) return !strcmp(ast->text, "position") || !strcmp(ast->text, "bars_held");
    const bool is_flat = ast->kind == GK_AST_OPERATOR && !strcmp(ast->text, "==") &&
                         ast->a->kind == GK_AST_NAME && !strcmp(ast->a->text, "position") &&
                         ast->b->kind == GK_AST_NUMBER && ast->b->number == 0;
    return !is_flat && (may_need_position(ast->a) || may_need_position(ast->b) || may_need_position(ast->c));
}

static void check_exit(const checking *c, const gk_ast *exit, const gk_ast *entry, bool in_position)
{
    static const char *const levels[] = {"sl", "tp", "trail"};
    /* While a resting entry waits to reverse a position, exit() may well be meant for that position. */
    if (in_position && (gives(entry, "limit") || gives(entry, "stop"))) return;
    const gk_ast *argument = exit->b->a;
    for (size_t i = 0; argument && i < GK_COUNT(levels); i++, argument = argument->next) {
        const char *level = argument->kind == GK_AST_NAMED ? argument->text : levels[i];
        if (gives(entry, level) || c->module->warnings.count >= GK_MOST_WARNINGS) continue;
        const char *cause =
            gk_format(c->task,
                      "exit does nothing until a position is open, so the trade that %s opens here starts "
                      "without this level; give it to the entry, as in %s(%s = ...)",
                      entry->a->text, entry->a->text, level);
        GK_PUSH(c->task, c->module->warnings) =
            gk_point_at(c->task, &c->module->source, exit->span, "warning", cause);
        return;
    }
}

static void check_block(const checking *c, const gk_ast *block, bool in_position)
{
    const gk_ast *entry = NULL; /* the last one so far */
    GK_EACH (ast, block) {
        if (is_call(c, ast, "long") || is_call(c, ast, "short")) entry = ast;
        if (entry && is_call(c, ast, "exit")) check_exit(c, ast, entry, in_position);
        if (ast->kind == GK_AST_IF || ast->kind == GK_AST_WHEN)
            check_block(c, ast->b, in_position || may_need_position(ast->a));
        /* The `else` of `position == 0` is in a position too. */
        if ((ast->kind == GK_AST_IF || ast->kind == GK_AST_FOR || ast->kind == GK_AST_FN) && ast->c)
            check_block(c, ast->c, in_position || ast->kind == GK_AST_IF);
    }
}

void gk_warn_of_early_exits(gk_task *task, gk_module *module)
{
    if (module->strategy) check_block(&(checking){task, module}, module->ast, false);
}
