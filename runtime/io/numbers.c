/* Numbers as people and spreadsheets write them: see numbers.h.
 *
 * Most of this file handles separators, signs and suffixes that no parsing library takes. The usual cases
 * of the conversion itself are also done here, because strtod is 4 to 5 times slower, and fast_float is
 * C++. The rest go to strtod. */
#include "runtime/io/numbers.h"

#include "lang/base/task.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { WHOLE_DIGITS = 19 /* fit in 64 bits */, DECIDING_DIGITS = 800 /* more than can affect a rounding */ };

/* A number as scanned: the digits from `start` to `end`, without any marks, times 10^exponent. */
typedef struct {
    const char *start, *end;
    uint64_t whole; /* the digits as a number, if there are few enough */
    long count, exponent;
} decimal;

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static double convert_long(decimal number)
{
    char text[DECIDING_DIGITS + 32];
    size_t length = 0;
    long exponent = number.exponent;
    for (const char *c = number.start; c < number.end; c++) {
        if (!is_digit(*c) || (*c == '0' && !length)) continue;
        if (length < DECIDING_DIGITS) {
            text[length++] = *c;
            continue;
        }
        if (*c != '0') text[length - 1] = '1'; /* rounding depends only on whether any later digit is not 0 */
        exponent++;
    }
    snprintf(text + length, sizeof text - length, "e%ld", exponent);
    return length ? strtod(text, NULL) : 0;
}

/* Rounds correctly. If the digits and the power of ten are both exact as doubles, that takes one division
 * or multiplication. Up to 19 digits take one 128-bit division. */
static inline double convert(decimal number)
{
    static const double tens[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,  1e10, 1e11,
                                  1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
    uint64_t whole = number.whole;
    long places = -number.exponent;
    if (number.count > WHOLE_DIGITS || labs(places) >= (long)GK_COUNT(tens)) return convert_long(number);
    if (whole <= UINT64_C(1) << 53)
        return places >= 0 ? (double)whole / tens[places] : (double)whole * tens[-places];
    if (places < 0 || places > WHOLE_DIGITS) return convert_long(number);

    /* The quotient has 63 or 64 bits. With its lowest bit set for any remainder, it rounds as the exact
     * value does. */
    uint64_t divisor = (uint64_t)tens[places];
    int shift = __builtin_clzll(whole) + 63 - __builtin_clzll(divisor);
    __uint128_t dividend = (__uint128_t)whole << shift;
    uint64_t quotient = (uint64_t)(dividend / divisor);
    quotient |= (__uint128_t)quotient * divisor != dividend;
    union {
        uint64_t bits;
        double value;
    } scale = {(uint64_t)(1023 - shift) << 52};
    return (double)quotient * scale.value;
}

static inline long take_digits(const char **text, decimal *number)
{
    const char *c = *text;
    uint64_t whole = number->whole;
    for (uint64_t digit; (digit = (unsigned char)*c - (uint64_t)'0') < 10; c++) whole = 10 * whole + digit;
    long count = c - *text;
    number->whole = whole;
    number->count += count;
    *text = c;
    return count;
}

/* The length of the first of the NULL-terminated words that the text starts with, or 0. */
static size_t starts_with(const char *text, const char *const *words)
{
    for (; *words; words++)
        if (!strncmp(text, *words, strlen(*words))) return strlen(*words);
    return 0;
}

static size_t space_length(const char *text)
{
    static const char *const unicode[] = {"\u00A0", "\u202F", "\u2009", NULL};
    return *text & 0x80 ? starts_with(text, unicode) : *text == ' ';
}

static size_t grouping_length(const char *text, char mark)
{
    if (*text == gk_other_mark(mark) || *text == '\'') return 1;
    return *text & 0x80 && !strncmp(text, "\u2019", 3) ? 3 : space_length(text);
}

/* Takes the groups after the first, as in 1,234,567. Each has three digits, except that 12,34,567 is
 * allowed, as in India. */
static bool take_groups(const char **text, char mark, decimal *number)
{
    long last = 3;
    for (size_t length; (length = grouping_length(*text, mark)) && is_digit((*text)[length]);) {
        if (*number->start == '0' || (*text == number->start + number->count && number->count > 3))
            return false;
        bool comma = **text == ',';
        *text += length;
        last = take_digits(text, number);
        if (last != 3 && !(last == 2 && comma)) return false;
    }
    return last == 3;
}

static bool take_decimal(const char **text, char mark, decimal *number)
{
    const char *c = number->start = *text;
    if (take_digits(&c, number) && *c && *c != mark && !take_groups(&c, mark, number)) return false;
    if (*c == mark && (mark == '.' || is_digit(c[1]))) {
        c++;
        number->exponent = -take_digits(&c, number);
    }
    number->end = c;
    if ((*c | 0x20) == 'e' && is_digit(c[1 + (c[1] == '-' || c[1] == '+')])) {
        bool negative = *++c == '-';
        long exponent = 0;
        for (c += !is_digit(*c); is_digit(*c); c++) exponent = GK_MIN(10 * exponent + (*c - '0'), 99999999);
        number->exponent += negative ? -exponent : exponent;
    }
    *text = c;
    return number->count;
}

static const char *skip_spaces(const char *text)
{
    for (size_t length; (length = space_length(text));) text += length;
    return text;
}

/* Skips a currency: a sign such as $ or HK$, one from Unicode's currency block, or a code such as EUR. */
static const char *skip_currency(const char *text)
{
    static const char *const signs[] = {"$",   "£",   "¥",   "￥",  "zł",  "kr",  "USDT", "USD",
                                        "EUR", "GBP", "JPY", "CHF", "CAD", "AUD", "CNY",  "HKD",
                                        "INR", "SEK", "NOK", "DKK", "PLN", "BRL", NULL};
    size_t capitals = strspn(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ"), length = starts_with(text, signs);
    if (capitals <= 2 && text[capitals] == '$') length = capitals + 1;
    if (!strncmp(text, "\xE2\x82", 2) && (unsigned char)text[2] >= 0xA0) length = 3;
    return skip_spaces(text + length);
}

static bool take_sign(const char **text, bool *negative)
{
    size_t length = **text == '-' || **text == '+' ? 1 : !strncmp(*text, "\u2212", 3) ? 3 : 0;
    if (length) *negative = **text != '+';
    *text += length;
    return length;
}

static const char *take_scale(const char *text, decimal *number)
{
    static const char letters[] = "%kKMB";
    static const int powers[] = {-2, 3, 3, 6, 9};
    static const struct {
        const char *sign;
        int power;
    } myriads[] = {{"万", 4}, {"萬", 4}, {"만", 4}, {"亿", 8}, {"億", 8}, {"억", 8}};
    for (size_t i = 0; *text & 0x80 && i < sizeof myriads / sizeof *myriads; i++)
        if (!strncmp(text, myriads[i].sign, strlen(myriads[i].sign))) {
            number->exponent += myriads[i].power;
            return skip_spaces(text + strlen(myriads[i].sign));
        }
    const char *letter = *text ? strchr(letters, *text) : NULL;
    if (!letter || (text[1] | 0x20) == 'r' /* kr, BRL */) return text;
    number->exponent += powers[letter - letters];
    return skip_spaces(text + 1);
}

__attribute__((noinline)) static bool scan_formatted(const char *text, char mark, double *value)
{
    const char *c = text;
    bool negative = false, bracketed = false;
    if (!is_digit(*c)) {
        c = skip_spaces(c);
        bool has_sign = take_sign(&c, &negative);
        if ((*c | 0x20) == 'i' && (!strcasecmp(c, "inf") || !strcasecmp(c, "infinity"))) {
            *value = negative ? -INFINITY : INFINITY;
            return true;
        }
        if (!is_digit(*c)) c = skip_currency(c);
        bracketed = !has_sign && *c == '(';
        if (bracketed) c = skip_currency(c + 1);
        if (!bracketed && !has_sign) take_sign(&c, &negative);
    }
    decimal number = {0};
    if (!take_decimal(&c, mark, &number)) return false;
    if (*c) c = skip_currency(take_scale(skip_spaces(c), &number));
    if (bracketed && *c++ != ')') return false;
    if (*c) return false;
    double size = convert(number);
    *value = negative || bracketed ? -size : size;
    return isfinite(size);
}

bool gk_scan_number(const char *text, char mark, double *value)
{
    const char *c = text + (*text == '-');
    decimal number = {.start = c};
    if (take_digits(&c, &number) && *c == mark && is_digit(c[1])) {
        c++;
        number.exponent = -take_digits(&c, &number);
    }
    if (*c || !number.count || number.count > WHOLE_DIGITS) return scan_formatted(text, mark, value);
    number.end = c;
    *value = *text == '-' ? -convert(number) : convert(number);
    return true;
}

bool gk_is_missing(const char *text)
{
    static const char *const words[] = {"",     "-",    "--",  "\u2013", "\u2014", ".",
                                        "nan",  "-nan", "na",  "n/a",    "#n/a",   "<na>",
                                        "n.a.", "nd",   "nat", "null",   "none",   "\\N"};
    text = skip_spaces(text);
    for (size_t i = 0; i < GK_COUNT(words); i++)
        if (!strcasecmp(text, words[i])) return true;
    return false;
}
