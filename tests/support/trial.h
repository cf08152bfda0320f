/* Fault injection. A trial is one whole use of gk.h, from making a context to freeing it, and a test repeats
 * it with a different step failing each time. The linker has to wrap the allocator. */
#ifndef GK_TRIAL_H
#define GK_TRIAL_H

#include "gk.h"

#include <stdbool.h>

typedef struct {
    const char *source;
    enum { TRIAL_RUN, TRIAL_ONE_SYMBOL, TRIAL_POPULATION, TRIAL_EMIT, TRIAL_STREAM } kind;
    const char *options[16]; /* names and values in turn, for gk_job_set */
} trial;

typedef struct {
    gk_status status;
    uint64_t digest; /* a hash of every number that came out */
    double jit_estimate;
    char mode[8], device[64], error[2048], notices[4096];
} outcome;

/* Together these trials reach every path that allocates. The list ends with a NULL source. */
extern const trial trials[];

enum { TRIAL_BARS = 24 };
extern int trial_bars; /* the length of the data, up to 65,536 */

/* Runs a trial once, and fails the test if it leaks memory. */
outcome attempt(const trial *t, const char *mode);

/* A mock calls this at each step that can fail. It returns true at the one step that should fail now. */
bool is_its_turn(void);

/* Runs the trial once for each of its steps, and makes that step fail. The steps are the calls of
 * is_its_turn, and with `allocations` those of the allocator too. Each outcome must be the cpu mode's
 * answer or GK_BAD_MACHINE, and is then passed to `check`. Returns how many were GK_BAD_MACHINE. */
long fail_in_turn(const trial *t, const char *mode, bool allocations, void (*check)(const outcome *));

#endif
