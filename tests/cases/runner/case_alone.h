/* Checks that lanes do not affect each other: each symbol of a run, and each line of a population, must give
 * the bits that it gives when it runs alone. This covers results, series, bins and trades. */
#ifndef GK_CASE_ALONE_H
#define GK_CASE_ALONE_H

#include "tests/cases/runner/case_job.h"

/* Symbols of different lengths, cut from a case's data, and what each gives alone in the cpu mode. */
typedef struct {
    gk_table *data[MAX_SYMBOLS];
    gk_result *alone[MAX_SYMBOLS];
    size_t count;
    case_job source; /* owns the values that the symbols borrow */
    void *converted; /* holds those that were converted to another type */
} case_symbols;

/* Returns false for a case that cannot have several symbols, such as one that expects an error. The caller
 * frees the symbols either way. */
bool case_symbols_make(case_symbols *s, gk_context *ctx, const test_case *c);
void case_symbols_free(case_symbols *s);

/* Runs the symbols together. Returns whether each gives what it gave alone, and prints why if not. */
bool case_symbols_match(const case_symbols *s, const case_engine *engine, const case_variant *variant);

/* The same for the lines of a population. Any other case passes. */
bool case_lines_match(gk_context *ctx, const test_case *c, const case_engine *engine,
                      const case_variant *variant);

#endif
