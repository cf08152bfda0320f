/* SplitMix64. Its numbers depend on the seed alone, and never on the machine. */
#pragma once

#include <stdint.h>

static inline uint64_t gk_mix(uint64_t x)
{
    x = (x ^ x >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    x = (x ^ x >> 27) * UINT64_C(0x94d049bb133111eb);
    return x ^ x >> 31;
}

/* A whole number below `count`, which is at most 2^32. */
static inline uint32_t gk_random_below(uint64_t *state, uint64_t count)
{
    return (uint32_t)((gk_mix(*state += UINT64_C(0x9e3779b97f4a7c15)) >> 32) * count >> 32);
}
