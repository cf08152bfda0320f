/* See calendar.h. */
#include "runtime/data/calendar.h"

#include "lang/base/map.h"

typedef struct {
    int64_t time;
    int32_t offset;   /* that of the first symbol with a bar then */
    uint32_t symbols; /* how many have one */
} moment;

typedef GK_LIST(moment) moments;

void gk_check_symbol_names(gk_task *task, const char *const *names, size_t count)
{
    gk_map seen = {0};
    if (count > GK_MAX_SYMBOLS)
        gk_fail(task, GK_FAULT_INPUT, "there are %zu symbols, and at most %d can share a calendar", count,
                GK_MAX_SYMBOLS);
    for (size_t i = 0; i < count; i++) {
        const char *name = names[i];
        if ((*gk_map_slot(task, &seen, name, strlen(name)))++)
            gk_fail(
                task, GK_FAULT_INPUT,
                "%s: error: this symbol is given twice, and a portfolio or a function across symbols takes "
                "each once",
                name);
    }
}

static void check_symbols(gk_task *task, gk_table *const *symbols, size_t count)
{
    const char **names = GK_NEW(task, const char *, count);
    for (size_t i = 0; i < count; i++) names[i] = symbols[i]->name;
    gk_check_symbol_names(task, names, count);
    for (size_t i = 0; i < count; i++) {
        const char *name = names[i];
        if (count > 1 && !symbols[i]->times)
            gk_fail(task, GK_FAULT_INPUT,
                    "%s: error: the symbols are lined up by their bars' times, and this one has none", name);
        for (size_t row = 1; symbols[i]->times && row < symbols[i]->rows; row++)
            if (symbols[i]->times[row] <= symbols[i]->times[row - 1])
                gk_fail(task, GK_FAULT_INPUT,
                        "%s: error: the symbols are lined up by their bars' times, and this one has two rows "
                        "at %s",
                        name, gk_spell_time(task, symbols[i], row));
    }
}

static bool have_same_times(const gk_table *a, const gk_table *b)
{
    return a->rows == b->rows && !memcmp(a->times, b->times, a->rows * sizeof *a->times);
}

/* Merges a symbol's times into those so far. It stands for `count` symbols that have the same times. `spare`
 * is the memory that the merged times had before the last merge. */
static void merge(gk_task *task, moments *all, moments *spare, const gk_table *symbol, uint32_t count)
{
    moments merged = {spare->at, 0, spare->room};
    if (merged.room < all->count + symbol->rows)
        merged.at = GK_NEW(task, moment, merged.room = 2 * (all->count + symbol->rows));
    for (size_t old = 0, row = 0; old < all->count || row < symbol->rows;) {
        const bool is_new =
            old == all->count || (row < symbol->rows && symbol->times[row] < all->at[old].time);
        moment next = is_new ? (moment){symbol->times[row], gk_table_offset(symbol, row), 0} : all->at[old++];
        if (row < symbol->rows && symbol->times[row] == next.time) next.symbols += count, row++;
        merged.at[merged.count++] = next;
    }
    *spare = *all;
    *all = merged;
}

static void need_company(gk_task *task, const moments *all, const gk_table *symbol, const gk_table *other)
{
    for (size_t i = 0, row = 0; row < symbol->rows; i++) {
        if (all->at[i].time != symbol->times[row]) continue;
        if (all->at[i].symbols > 1) return;
        row++;
    }
    const bool other_zone =
        symbol->rows && other->rows && gk_table_offset(symbol, 0) != gk_table_offset(other, 0);
    gk_fail(
        task, GK_FAULT_INPUT,
        "%s: error: none of its bars is at a time when another symbol has one: it has %s, and %s has %s%s",
        symbol->name, gk_spell_span(task, symbol), other->name, gk_spell_span(task, other),
        other_zone ? "; their offsets from UTC differ, so for daily bars give the dates without a zone" : "");
}

void gk_find_calendar(gk_task *task, gk_arena *arena, gk_table *const *symbols, size_t count, bool common,
                      gk_table *calendar)
{
    check_symbols(task, symbols, count);
    calendar->rows = symbols[0]->rows;
    if (!symbols[0]->times) return;
    moments all = {0}, spare = {0};
    bool zoned = false;
    calendar->dates = true;
    for (size_t i = 0, first = 0; i < count; i++) {
        if (i + 1 == count || !have_same_times(symbols[i], symbols[i + 1])) {
            merge(task, &all, &spare, symbols[first], (uint32_t)(i + 1 - first));
            first = i + 1;
        }
        zoned |= symbols[i]->offsets != NULL;
        calendar->dates &= symbols[i]->dates;
    }
    for (size_t i = count; count > 1 && i--;) need_company(task, &all, symbols[i], symbols[!i]);
    int64_t *times = gk_alloc_in(task, arena, all.count, sizeof *times);
    int32_t *offsets = gk_alloc_in(task, arena, zoned ? all.count : 0, sizeof *offsets);
    calendar->rows = 0;
    GK_EACH_IN (const moment, each, all) {
        if (common && each->symbols < count) continue;
        if (zoned) offsets[calendar->rows] = each->offset;
        times[calendar->rows++] = each->time;
    }
    if (common && !calendar->rows)
        gk_fail(task, GK_FAULT_INPUT,
                "--align common leaves no bars, since there is no time at which all %zu symbols have one",
                count);
    calendar->times = times;
    calendar->offsets = zoned ? offsets : NULL;
}

void gk_find_rows(const gk_table *calendar, const gk_table *symbol, int32_t *rows)
{
    if (calendar->times && have_same_times(calendar, symbol)) {
        for (size_t bar = 0; bar < calendar->rows; bar++) rows[bar] = (int32_t)bar;
        return;
    }
    for (size_t bar = 0, row = 0; bar < calendar->rows; bar++) {
        if (!calendar->times) row = bar;
        while (calendar->times && row < symbol->rows && symbol->times[row] < calendar->times[bar]) row++;
        const bool has =
            row < symbol->rows && (!calendar->times || symbol->times[row] == calendar->times[bar]);
        rows[bar] = has ? (int32_t)row : -1;
    }
}
