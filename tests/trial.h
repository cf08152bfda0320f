/* Whole uses of gk.h, from a new context to its end, for tests that make something fail on the way. Needs the
 * linker to wrap malloc, calloc and free. */
#ifndef GK_TRIAL_H
#define GK_TRIAL_H

#include "gk.h"

#include <stdbool.h>

typedef struct {
    const char *source;
    enum { TRIAL_RUN, TRIAL_POPULATION, TRIAL_EMIT, TRIAL_STREAM } kind;
    const char *options[12]; /* names and values in turn, for gk_job_set */
} trial;

typedef struct {
    gk_status status;
    uint64_t digest; /* of every number that came out */
    char mode[8], error[2048], notices[4096];
} outcome;

/* Between them they take every path that owns something. The list ends with a NULL source. */
extern const trial trials[];

enum { TRIAL_BARS = 24 };
extern int trial_bars; /* of the data, up to 2,048 */

/* Fails the test if any memory is left over. */
outcome attempt(const trial *t, const char *mode);

/* Counts a step that can fail, and says whether it is to. */
bool is_its_turn(void);

/* Attempts the trial again and again, with each step failing in turn: the calls of is_its_turn, and
 * allocations too if so asked. Each attempt must give the cpu mode's answer or GK_BAD_MACHINE, and then goes
 * to `check`. Counts the refusals. */
long fail_in_turn(const trial *t, const char *mode, bool allocations, void (*check)(const outcome *));

#endif
