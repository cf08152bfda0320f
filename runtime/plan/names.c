/* Lists of names; see job.h. */
#include "runtime/plan/job.h"

int gk_name_index(const gk_names *names, const char *name)
{
    for (size_t i = 0; i < names->count; i++)
        if (!strcmp(names->at[i], name)) return (int)i;
    return -1;
}

const char *gk_name_hint(gk_task *task, const gk_names *names, const char *wanted)
{
    enum { MOST_LISTED = 20 };
    gk_guess guess = {.wanted = wanted};
    gk_text list = {0};
    for (size_t i = 0; i < names->count; i++) {
        gk_consider(&guess, names->at[i]);
        if (i <= MOST_LISTED)
            gk_print(task, &list, "%s%.40s", i ? ", " : "; it has ", i < MOST_LISTED ? names->at[i] : "...");
    }
    return guess.best ? gk_suggestion(task, &guess) : list.count ? list.at : "; it has none";
}
