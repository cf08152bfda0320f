/* gk_rank, with which a caller merges the results of shards into those of one run. */
#include "runtime/data/rank.h"

#include "gk.h"

#include <stdlib.h>

static int by_rank(const void *a, const void *b, void *values)
{
    size_t i = *(const size_t *)a, j = *(const size_t *)b;
    double x = ((const double *)values)[i], y = ((const double *)values)[j];
    return gk_ranks_before(y, (int64_t)j, x, (int64_t)i) - gk_ranks_before(x, (int64_t)i, y, (int64_t)j);
}

void gk_rank(const double *values, size_t count, size_t *order)
{
    for (size_t i = 0; i < count; i++) order[i] = i;
    if (count) qsort_r(order, count, sizeof *order, by_rank, (void *)values);
}
