/* Locations in a program's text, and the messages that point at them. */
#pragma once

#include "lang/base/task.h"

typedef struct {
    const char *name, *text;
    uint32_t length;
    uint32_t lines_before; /* not 0 in a population, where each program is one line of a file */
} gk_source;

/* Byte offsets. */
typedef struct {
    uint32_t start, end;
} gk_span;

uint32_t gk_line_number(const gk_source *source, uint32_t offset);

/* "FILE:LINE:COLUMN: KIND: CAUSE", then the line with the span underlined. */
const char *gk_point_at(gk_task *task, const gk_source *source, gk_span span, const char *kind,
                        const char *cause);

_Noreturn void gk_fail_at(gk_task *task, const gk_source *source, gk_span span, const char *format, ...)
    GK_PRINTF(4, 5);

/* Finds the name that `wanted` is most likely a typo of. Set `wanted`, then gk_consider each candidate. */
typedef struct {
    const char *wanted, *best;
    size_t distance;
} gk_guess;

void gk_consider(gk_guess *guess, const char *candidate);

/* "; did you mean 'NAME'?", or nothing. */
const char *gk_suggestion(gk_task *task, const gk_guess *guess);

/* Prints x with the fewest digits that read back as the same number. */
const char *gk_digits(gk_task *task, double x);
