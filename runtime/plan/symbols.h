/* Matches a job to the data of one symbol. The first series of a plan are the table's columns, and then the
 * fields of its calendar. */
#pragma once

#include "runtime/plan/job.h"

enum { GK_MAX_BARS = INT32_MAX - 4096 };

typedef struct {
    const gk_table *table;   /* NULL when a program is checked or printed without data */
    int32_t first_bar, bars; /* the bars before the first only warm up the indicators */
    double options[GK_OPTION_COUNT];

    /* What gk_warn_of_symbol tells of. */
    gk_names hidden;         /* the warnings from gk_find_hidden_columns */
    int32_t unadjusted_from; /* the bar of the first split or dividend that the job ignores unasked, or 0 */
    bool lacks_factor;       /* the job has --adjust, and the table has nothing to adjust by */
    size_t others;           /* how many later symbols that warning stands for */
} gk_symbol;

/* Finds the bars that the job runs over, and the account options that follow from them. With --adjust, the
 * symbol has an adjusted copy of the table. */
gk_symbol gk_read_symbol(gk_task *task, const gk_job *job, const gk_table *table);

/* A copy in the task's memory, which shares the values. It has no id, by which a GPU would cache them. */
gk_table *gk_copy_table(gk_task *task, const gk_table *table);

/* Leaves one symbol to warn for all that have unadjusted prices, or all that lack a factor. */
void gk_merge_factor_warnings(gk_symbol *symbols, size_t count);

/* Warns of what in the data would surprise the program's author. */
void gk_warn_of_symbol(const gk_job *job, const gk_symbol *symbol);

/* The series that each of the module's inputs reads. Fails if the table lacks one. */
uint32_t *gk_route_inputs(gk_task *task, const gk_table *table, const gk_module *module);

/* A warning for each built-in name, such as `position`, that the program reads and that is also a column. */
gk_names gk_find_hidden_columns(gk_task *task, const gk_table *table, const gk_module *module);

/* Whether code that was compiled for one table can run on the other. */
bool gk_have_same_layout(const gk_table *a, const gk_table *b);

/* From the times of two bars that are `steps` apart. It is the usual 252 if `steps` is not above 0. */
double gk_bars_per_year(int64_t steps, int64_t first_time, int64_t last_time);

/* The first bar of one of the job's segments. Past the last segment, it is the end of the bars. */
int32_t gk_segment_start(const gk_job *job, const gk_symbol *symbol, size_t segment);
