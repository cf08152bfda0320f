/* Runs the generations of a search.
 *
 * Where they fit in memory, the shared series are made once, for every tuple that a candidate could have. The
 * tile is then resident: it stays open, and a generation only writes its lanes' cells and runs the last
 * stage. Otherwise each generation runs in ordinary tiles, which make the series of their own tuples. */
#pragma once

#include "runtime/exec/tile.h"

/* The end of the generation that a lane is in. No lane after it can run until all before it are judged. */
uint64_t gk_end_of_generation(const gk_batch *batch, uint64_t lane);

/* Runs all the generations in resident tiles, one on each engine. A tile has its batch and its engine set,
 * and as its count the most lanes that it may have. Gives false, having done nothing, if the series would not
 * fit. It adds to *done the lanes times bars that it runs, and reports those as a part of `to_do`. It
 * keeps in *at_work the index of the tile whose engine it last called. */
bool gk_run_resident(gk_tile *const *tiles, size_t count, size_t *at_work, double *done, double to_do);

/* Scores the lanes of a tile that has finished, and tells the evolution. */
void gk_judge_tile(gk_tile *tile);
