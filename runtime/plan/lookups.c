/* See lookups.h. */
#include "runtime/plan/lookups.h"

enum { MOST_ENTRIES = 1 << 28, STAND_IN = 2 /* the first entries, which are 1 */ };

gk_lookup_store gk_store_lookups(gk_task *task, const gk_job *job, bool optional)
{
    const gk_program *program = job->program;
    size_t names = program->names[GK_TABLES].count, count = optional ? STAND_IN : 0;
    gk_lookup_store store = {.given = GK_NEW(task, gk_lookup, names), .optional = optional};
    for (size_t i = 0; job->lookups && i < names; count += store.given[i++].count)
        store.given[i] = (gk_lookup){(uint32_t)count, (uint32_t)job->lookups[i].count};
    store.first_listed = (uint32_t)count;
    store.count = count + program->listed_entries;
    if (store.count > MOST_ENTRIES)
        gk_fail(task, GK_FAULT_INPUT, "%s: error: the tables have over %d values",
                program->module->source.name, MOST_ENTRIES);
    store.entries = GK_NEW(task, double, store.count);
    for (size_t i = 0; optional && i < STAND_IN; i++) store.entries[i] = 1;
    for (size_t i = 0; job->lookups && i < names; i++)
        for (size_t k = 0; k < store.given[i].count; k++)
            store.entries[store.given[i].first + k] = job->lookups[i].list[k];
    return store;
}

gk_lookups gk_find_lookups(gk_task *task, const gk_job *job, const gk_lookup_store *store,
                           const gk_module *module, uint32_t first_entry)
{
    gk_lookup *found = GK_NEW(task, gk_lookup, module->lookups.count);
    uint32_t next = store->first_listed + first_entry;
    for (size_t i = 0; i < module->lookups.count; i++) {
        const gk_declared_lookup *own = &module->lookups.at[i];
        found[i] = store->given[gk_name_index(&job->program->names[GK_TABLES], own->name)];
        if (found[i].count) continue;
        if (!own->values.count && !store->optional)
            gk_fail_at(task, &module->source, own->span,
                       "the table '%s' has no values; list them here, or give them with --table %s=FILE",
                       own->name, own->name);
        found[i] =
            own->values.count ? (gk_lookup){next, (uint32_t)own->values.count} : (gk_lookup){0, STAND_IN};
        for (size_t k = 0; k < own->values.count; k++) store->entries[next++] = own->values.list[k];
    }
    return (gk_lookups){store->entries, found};
}
