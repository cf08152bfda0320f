/* The calendar of several symbols: the times at which any of them has a bar, or at which all do. */
#pragma once

#include "runtime/data/table.h"

enum { GK_MAX_SYMBOLS = 1 << 16 /* on one calendar */ };

/* Fails if the symbols are too many, or one is given twice. */
void gk_check_symbol_names(gk_task *task, const char *const *names, size_t count);

/* Sets the rows and the times of `calendar`, with memory from `arena`. Fails if a symbol is given twice, has
 * no times, or shares none with the others. A lone symbol needs no times. */
void gk_find_calendar(gk_task *task, gk_arena *arena, gk_table *const *symbols, size_t count, bool common,
                      gk_table *calendar);

/* Writes the symbol's row on each bar of the calendar, or -1 where it has none. */
void gk_find_rows(const gk_table *calendar, const gk_table *symbol, int32_t *rows);
