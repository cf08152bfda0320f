/* The one source of a job's lanes. A lane is a choice along each of four axes, of which the last varies
 * fastest:
 *
 *     symbol  x  program (the line of a population)  x  parameter tuple  x  position (in an ndarray)
 *
 * The grid numbers the middle two together, since each line of a population has its own tuples. Symbols that
 * share a calendar are the positions of one symbol; see team.h. */
#pragma once

#include "runtime/plan/grid.h"
#include "runtime/plan/lookups.h"
#include "runtime/plan/outputs.h"
#include "runtime/plan/team.h"

/* A job on its data: all that is known before anything is compiled. */
typedef struct {
    gk_task *task;
    gk_context *ctx;
    const gk_job *job;
    size_t threads;
    gk_outputs outputs;
    gk_lookup_store lookups;
    gk_grid grid;
    gk_symbol *symbols; /* without data, there is one that has no table */
    size_t symbol_count;
    const gk_table *ndarray; /* the data, if it is one */
    gk_team team;
    uint64_t positions;         /* 1 unless there is one of those two */
    const int64_t *row_symbols; /* NULL, or the one symbol that each row of the grid runs on */
    uint64_t count;             /* of lanes */
} gk_lanes;

typedef enum { GK_FOR_RUN, GK_FOR_STREAM } gk_purpose;

/* Finds the lanes of a job on `count` tables, which may be none, and refuses what cannot run. */
void gk_find_lanes(gk_task *task, const gk_job *job, gk_table *const *data, size_t count, gk_lanes *lanes);

/* Warns of what would surprise the program's author in one of the symbols. */
void gk_warn_of_data(const gk_lanes *lanes, const gk_symbol *symbol);

/* The first half of that, which needs no data: it sets the grid and the fields before it but the outputs. */
void gk_find_tuples(gk_task *task, const gk_job *job, bool runs, gk_lanes *lanes);

/* Fails if the job asks for two features that do not combine. `ndarray` may be NULL. */
void gk_refuse_combinations(gk_task *task, const gk_job *job, const gk_outputs *outputs, gk_purpose purpose,
                            const gk_table *ndarray, size_t symbols);

/* Consecutive lanes that run on one symbol. */
typedef struct {
    const gk_symbol *symbol;
    uint64_t first, end;
} gk_symbol_run;

/* The run that starts at `lane`, cut short at `end`. */
gk_symbol_run gk_next_symbol_run(const gk_lanes *lanes, uint64_t lane, uint64_t end);

/* Writes the grid's axes for a run of lanes to rows[axis][pitch]. */
void gk_take_lanes(gk_lanes *lanes, gk_symbol_run run, double *rows, size_t pitch);

/* Lowers a line of a population, or a template of such lines. */
const gk_module *gk_lower_line(gk_task *task, const gk_lanes *lanes, const gk_source *source,
                               bool without_books);

/* Completes the grid of a line, which so far has only its module. */
void gk_validate_line(gk_task *task, const gk_lanes *lanes, size_t line, gk_grid *grid);

/* Makes the grid of a population: a row for each tuple of each line. A faulty line has one row, of NaN. */
void gk_list_population(gk_lanes *lanes);

/* How many lanes have one row of results between them. */
static inline uint32_t gk_lanes_per_row(const gk_lanes *lanes)
{
    return lanes->team.portfolio ? lanes->team.size : 1;
}

static inline bool gk_is_population(const gk_lanes *lanes)
{
    return !lanes->grid.module;
}
