/* The order in which "top" and gk_rank put lanes. */
#pragma once

#include <math.h>
#include <stdbool.h>
#include <stdint.h>

/* The larger value comes first and NaN last. Of equal values, the one from the earlier lane comes first. */
static inline bool gk_ranks_before(double a, int64_t a_lane, double b, int64_t b_lane)
{
    if (isnan(a) != isnan(b)) return isnan(b);
    return a > b || (!(a < b) && a_lane < b_lane);
}
