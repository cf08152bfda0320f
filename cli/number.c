/* Numbers in the fewest digits that read back to the same bits.
 *
 * The method is Raffaello Giulietti's Schubfach. Take the interval of reals that round to the number, and
 * scale it by a power of ten until it is between 1 and 10 wide. If it then holds a multiple of ten, that
 * is the answer. Otherwise the answer is one of the two integers on either side of the number.
 *
 * No C library does this job. Trying printf with 15, 16 and 17 digits is 9 to 23 times slower, and
 * Dragonbox, which is faster, and double-conversion are C++. */
#include "field.h"

#include <math.h>
#include <string.h>

typedef unsigned __int128 uint128;

enum { MAX_POWER = 324, LIMBS = 18 };

/* A power of ten, rounded up: fraction / 2^127 * 2^exponent, with the fraction's top bit set. */
typedef struct {
    uint128 fraction;
    int exponent;
} power;

static power compute_power(int tens)
{
    /* A fixed-point integer, with `point` bits after the point: enough to leave 128 after any division. */
    uint64_t limbs[LIMBS] = {0};
    int point = 64 * (tens < 0 ? LIMBS - 1 : 2);
    limbs[point / 64] = 1;
    for (int n = 0; n < tens; n++) {
        uint128 carry = 0;
        for (int i = 0; i < LIMBS; i++, carry >>= 64) limbs[i] = (uint64_t)(carry += (uint128)limbs[i] * 5);
    }
    for (int n = 0; n > tens; n--) {
        uint128 rest = 0;
        for (int i = LIMBS; i--; rest %= 5) limbs[i] = (uint64_t)((rest = rest << 64 | limbs[i]) / 5);
    }

    power result = {0, tens - point + 64 * LIMBS - 1};
    bool inexact = tens < 0;
    for (int bit = 64 * LIMBS; bit--;) {
        bool set = limbs[bit / 64] >> bit % 64 & 1;
        if (result.fraction >> 127)
            inexact |= set;
        else if (!(result.fraction = result.fraction << 1 | set))
            result.exponent--;
    }
    result.fraction += inexact;
    return result;
}

static power power_of_ten(int tens)
{
    static power known[2 * MAX_POWER + 1];
    power *entry = &known[MAX_POWER + tens];
    if (!entry->fraction) *entry = compute_power(tens);
    return *entry;
}

/* Computes x * 2^twos * ten. An inexact result is rounded to an odd number, so that it never compares
 * equal to the multiples of 4 that `shortest` tests it against. */
static uint64_t scale(uint64_t x, int twos, power ten)
{
    uint128 shifted = (uint128)x << (twos + ten.exponent + 1);
    uint128 product = shifted * (uint64_t)(ten.fraction >> 64) + (shifted * (uint64_t)ten.fraction >> 64);
    return (uint64_t)(product >> 64) | ((uint64_t)product > 1);
}

/* The digits of mantissa * 2^twos, to be multiplied by 10^*tens. `lopsided` marks a power of two whose lower
 * neighbour is half as far as its upper one. */
static uint64_t shortest(uint64_t mantissa, int twos, bool lopsided, int *tens)
{
    const double log10_of_2 = 0.30102999566398120, log10_of_three_quarters = -0.12493873660829995;
    *tens = (int)floor(twos * log10_of_2 + (lopsided ? log10_of_three_quarters : 0));
    power ten = power_of_ten(-*tens);

    /* These are in units of a quarter. A parser rounds ties to the even mantissa, so the interval of an
     * odd one excludes its ends. */
    uint64_t middle = scale(4 * mantissa, twos, ten);
    uint64_t low = scale(4 * mantissa - 2 + lopsided, twos, ten) + mantissa % 2;
    uint64_t high = scale(4 * mantissa + 2, twos, ten) - mantissa % 2;

    uint64_t below = middle / 4, round_below = below - below % 10;
    if (4 * round_below >= low) return round_below;
    if (4 * (round_below + 10) <= high) return round_below + 10;
    if (4 * below < low) return below + 1;
    if (4 * (below + 1) > high) return below;
    return below + (middle % 4 + below % 2 > 2);
}

/* Writes backwards from `end`, two digits to a division, and returns the first digit. */
static char *digits_before(char *end, uint64_t value)
{
    static const char pairs[] = "00010203040506070809101112131415161718192021222324"
                                "25262728293031323334353637383940414243444546474849"
                                "50515253545556575859606162636465666768697071727374"
                                "75767778798081828384858687888990919293949596979899";
    for (;; value /= 100) {
        end -= 2;
        memcpy(end, pairs + value % 100 * 2, 2);
        if (value < 100) return end + (value < 10);
    }
}

static char *put_digits(char *out, uint64_t value)
{
    char room[20], *end = room + sizeof room, *digits = digits_before(end, value);
    return mempcpy(out, digits, (size_t)(end - digits));
}

static char *put_zeros(char *out, int count)
{
    while (count-- > 0) *out++ = '0';
    return out;
}

/* Uses an exponent where Python does: below 1e-4, and from 1e16. */
static char *put_decimal(char *out, uint64_t value, int tens)
{
    for (; value % 10000 == 0; value /= 10000) tens += 4;
    for (; value % 10 == 0; value /= 10) tens++;
    char room[20], *end = room + sizeof room, *digits = digits_before(end, value);
    int count = (int)(end - digits), whole = count + tens, exponent = 0;
    if (whole < -3 || whole > 16) {
        exponent = whole - 1;
        whole = 1;
    }
    int before = whole < 0 ? 0 : whole < count ? whole : count;
    out = mempcpy(out, digits, (size_t)before);
    out = put_zeros(out, before ? whole - count : 1);
    if (before < count) {
        *out++ = '.';
        out = mempcpy(put_zeros(out, -whole), digits + before, (size_t)(count - before));
    }
    if (!exponent) return out;
    out = stpcpy(out, exponent > 0 ? "e+" : exponent > -10 ? "e-0" : "e-");
    return put_digits(out, (uint64_t)(exponent < 0 ? -exponent : exponent));
}

static size_t write_float(char *out, uint64_t bits, int exponent_bits, int fraction_bits)
{
    uint64_t hidden = UINT64_C(1) << fraction_bits, fraction = bits % hidden;
    int top = (1 << exponent_bits) - 1, biased = (int)(bits >> fraction_bits) & top;
    bool negative = bits >> (exponent_bits + fraction_bits);
    if (biased == top) return (size_t)(stpcpy(out, fraction ? "nan" : negative ? "-inf" : "inf") - out);
    /* A reader would take "-0" for an integer, and drop the sign. */
    if (!biased && !fraction) return (size_t)(stpcpy(out, negative ? "-0.0" : "0") - out);

    int twos = (biased ? biased : 1) - top / 2 - fraction_bits, tens;
    uint64_t digits = shortest(biased ? hidden + fraction : fraction, twos, !fraction && biased > 1, &tens);
    *out = '-';
    char *end = put_decimal(out + negative, digits, tens);
    *end = '\0';
    return (size_t)(end - out);
}

size_t number_write_f64(char out[32], double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return write_float(out, bits, 11, 52);
}

size_t number_write_f32(char out[32], float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return write_float(out, bits, 8, 23);
}

size_t number_write_i64(char out[32], int64_t value)
{
    *out = '-';
    char *end = put_digits(out + (value < 0), value < 0 ? -(uint64_t)value : (uint64_t)value);
    *end = '\0';
    return (size_t)(end - out);
}
