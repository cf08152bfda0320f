/* Reduces an angle of any size to quadrant * pi/2 + rest, in fixed point, for trigonometric.h. */
#pragma once

#include "kernels/abi/base.h"

/* |rest| = size / 2^shift */
typedef struct {
    uint64_t size;
    uint32_t shift, quadrant;
    bool negative;
} gk_angle_fixed;

/* 1 / 2pi in binary, with the point after the first word. */
GK_TABLE uint64_t gk_turns_per_radian[] = {
    0x0000000000000000U, 0x28be60db9391054aU, 0x7f09d5f47d4d3770U, 0x36d8a5664f10e410U, 0x7f9458eaf7aef158U,
    0x6dc91b8e909374b8U, 0x01924bba82746487U, 0x3f877ac72c4a69cfU, 0xba208d7d4baed121U, 0x3a671c09ad17df90U,
    0x4e64758e60d4ce7dU, 0x272117e2ef7e4a0eU, 0xc7fe25fff7816603U, 0xfbcbc462d6829b47U, 0xdb4d9fb3c9f2c26dU,
    0xd3d18fd9a797fa8bU, 0x5d49eeb1faf97c5eU, 0xcf41ce7de294a4baU, 0x9afed7ec47e35742U, 0x1580cc11bf1edaeaU,
};

/* The 64 bits of 1 / 2pi that follow the first `skipped` after the point, which may be negative. */
GK_INLINE uint64_t gk_turn_bits(int skipped)
{
    int word = (skipped + 64) / 64, bit = (skipped + 64) % 64;
    return gk_turns_per_radian[word] << bit | gk_turns_per_radian[word + 1] >> 1 >> (63 - bit);
}

/* The upper half of a 128-bit product. */
GK_INLINE uint64_t gk_multiply_high(uint64_t a, uint64_t b)
{
    const uint64_t low = 0xffffffffU;
    uint64_t left = (a >> 32) * (b & low) + ((a & low) * (b & low) >> 32);
    uint64_t right = (a & low) * (b >> 32) + (left & low);
    return (a >> 32) * (b >> 32) + (left >> 32) + (right >> 32);
}

/* Reduces digits * 2^exponent, as Payne and Hanek do: the earlier bits of 1 / 2pi give only whole turns, so
 * they are skipped. No double is within 2^-62 of a multiple of pi/2, so 128 bits of the turn are enough. */
GK_INLINE gk_angle_fixed gk_reduce_fixed(uint64_t digits, int exponent)
{
    uint64_t middle = gk_turn_bits(exponent + 64),
             below = gk_multiply_high(digits, gk_turn_bits(exponent + 128));
    uint64_t lo = digits * middle + below;
    uint64_t hi = digits * gk_turn_bits(exponent) + gk_multiply_high(digits, middle) + (lo < below);
    gk_angle_fixed angle = {0, 63, (uint32_t)((hi >> 61) + 1) >> 1, (hi >> 61 & 1) != 0};
    uint64_t flip = angle.negative ? ~(uint64_t)0 : 0;
    hi = (hi << 2 | lo >> 62) ^ flip;
    lo = lo << 2 ^ flip;
    for (; hi >> 63 == 0 && angle.shift < 126; angle.shift++, lo <<= 1) hi = hi << 1 | lo >> 63;
    angle.size = gk_multiply_high(hi, 0xc90fdaa22168c235U); /* 2^64 pi/4 */
    return angle;
}
