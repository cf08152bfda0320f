/* Advice for those who write what another language, mostly Pine, has taught them. */
#pragma once

#include "compiler/ir/module.h"

enum { GK_MOST_WARNINGS = 20 /* about one program's text */ };

/* Each gives the end of an error about an unknown name or function, as in "; write isnan(x)", or NULL. */
const char *gk_hint_for_name(gk_task *task, const gk_prelude *prelude, const char *name);
const char *gk_hint_for_function(gk_task *task, const gk_prelude *prelude, const char *name);

/* Adds a warning for each `long(); exit(sl = 95)`, which in Pine would give the new trade a stop. */
void gk_warn_of_early_exits(gk_task *task, gk_module *module);
