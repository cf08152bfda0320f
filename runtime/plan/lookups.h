/* The values of a program's lookups, which it declares with `table`. They all lie in one array: first those
 * that the job gives, then those that the text lists. */
#pragma once

#include "runtime/plan/job.h"

typedef struct {
    double *entries;
    size_t count;
    gk_lookup *given;      /* for each of the program's names; the count is 0 where the job gives none */
    uint32_t first_listed; /* of the entries */
    bool optional; /* a lookup without values reads as [1, 1], so that a program can be checked alone */
} gk_lookup_store;

/* Copies the job's values to a new store, which has room for the listed ones. */
gk_lookup_store gk_store_lookups(gk_task *task, const gk_job *job, bool optional);

/* Finds the module's lookups in the store. Those that it lists are written from `first_entry` on. */
gk_lookups gk_find_lookups(gk_task *task, const gk_job *job, const gk_lookup_store *store,
                           const gk_module *module, uint32_t first_entry);
