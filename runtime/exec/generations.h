/* Runs the generations of a search.
 *
 * Where they fit in memory, the shared series are made once, for every tuple that a candidate could have. The
 * tile is then resident: it stays open, and a generation only writes its lanes' cells and runs the last
 * stage. Otherwise each generation runs in ordinary tiles, which make the series of their own tuples. */
#pragma once

#include "runtime/exec/runner.h"

/* The end of the generation that a lane is in. No lane after it can run until all before it are judged. */
uint64_t gk_end_of_generation(const gk_batch *batch, uint64_t lane);

/* Runs all the generations in resident tiles, one on each engine, and then releases the engines. Gives false,
 * having run nothing, if the series would not fit. */
bool gk_run_resident(gk_runner *run);

/* Scores the lanes of a tile that has finished, and tells the evolution. */
void gk_judge_tile(gk_tile *tile);
