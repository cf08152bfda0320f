/* The functions that every program can call, written in gk under prelude/ and compiled into the library. */
#pragma once

#include "lang/base/map.h"
#include "lang/syntax/ast.h"

typedef struct {
    const gk_ast *fn;
    const char *signature, *help;
} gk_listing;

typedef struct gk_prelude {
    gk_source source;
    const gk_ast *statements; /* the functions, and the account's top-level statements */
    gk_map names;             /* maps a name to its index in `functions`, plus 1 */
    GK_LIST(const gk_ast *) functions;
    GK_LIST(gk_listing) listed; /* those that programs may call: their names do not start with `_` */
} gk_prelude;

/* Parses the prelude into the task's arena. */
const gk_prelude *gk_load_prelude(gk_task *task);
