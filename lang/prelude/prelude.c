/* Parses the prelude and indexes its functions. The comment line just above a function is its help text. */
#include "lang/prelude/prelude.h"

extern const char gk_prelude_text[];

static gk_listing describe(gk_task *task, const char *text, const gk_ast *fn)
{
    const char *name = text + fn->a->span.start, *close = strchr(text + fn->b->span.end, ')');
    const char *help_end = text + fn->span.start - 1, *help = help_end;
    while (help > text && help[-1] != '\n') help--;
    help = *help == '#' ? help + strlen("# ") : help_end;
    return (gk_listing){fn, gk_format(task, "%.*s", (int)(close + 1 - name), name),
                        gk_format(task, "%.*s", (int)(help_end - help), help)};
}

const gk_prelude *gk_load_prelude(gk_task *task)
{
    gk_prelude *prelude = GK_NEW(task, gk_prelude, 1);
    prelude->source = (gk_source){"prelude", gk_prelude_text, (uint32_t)strlen(gk_prelude_text), 0};
    prelude->statements = gk_parse(task, &prelude->source);
    GK_EACH (fn, prelude->statements) {
        if (fn->kind != GK_AST_FN) continue;
        const char *name = fn->a->text;
        GK_PUSH(task, prelude->functions) = fn;
        uint32_t *slot = gk_map_slot(task, &prelude->names, name, strlen(name));
        if (*slot) gk_fail_at(task, &prelude->source, fn->a->span, "'%s' is defined twice", name);
        *slot = (uint32_t)prelude->functions.count;
        if (name[0] != '_') GK_PUSH(task, prelude->listed) = describe(task, gk_prelude_text, fn);
    }
    return prelude;
}
