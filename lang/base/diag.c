/* Turns a span into a line, a column and an underline. */
#include "lang/base/diag.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { MARGIN = 100 /* bytes of a long line shown on each side */, LONGEST_GUESS = 64 };

static bool ends_line(char c)
{
    return c == '\n' || c == '\r';
}

static bool starts_character(char c)
{
    return ((unsigned char)c & 0xc0) != 0x80;
}

uint32_t gk_line_number(const gk_source *source, uint32_t offset)
{
    uint32_t line = source->lines_before + 1;
    for (uint32_t i = 0; i < offset; i++)
        line += ends_line(source->text[i]) && !(i && source->text[i] == '\n' && source->text[i - 1] == '\r');
    return line;
}

const char *gk_point_at(gk_task *task, const gk_source *source, gk_span span, const char *kind,
                        const char *cause)
{
    const char *text = source->text;
    uint32_t first = span.start, last = span.start, column = 1;
    while (first && !ends_line(text[first - 1])) column += starts_character(text[--first]);
    while (last < source->length && !ends_line(text[last])) last++;
    if (span.start - first > MARGIN) first = span.start - MARGIN;
    if (last - span.start > MARGIN) last = span.start + MARGIN;
    while (first < span.start && !starts_character(text[first])) first++;
    while (last > span.start && last < source->length && !starts_character(text[last])) last--;

    gk_text out = {0};
    gk_print(task, &out, "%s:%u:%u: %s: %s\n", source->name, gk_line_number(source, span.start), column, kind,
             cause);
    for (uint32_t i = first; i < last; i++)
        gk_print(task, &out, "%c", iscntrl((unsigned char)text[i]) && text[i] != '\t' ? '?' : text[i]);
    gk_print(task, &out, "\n");
    for (uint32_t i = first; i < span.start; i++)
        if (starts_character(text[i])) gk_print(task, &out, "%c", text[i] == '\t' ? '\t' : ' ');
    gk_print(task, &out, "^");
    for (uint32_t i = span.start + 1; i < GK_MIN(span.end, last); i++)
        if (starts_character(text[i])) gk_print(task, &out, "~");
    return out.at;
}

void gk_fail_at(gk_task *task, const gk_source *source, gk_span span, const char *format, ...)
{
    char cause[GK_MESSAGE_SIZE / 2];
    va_list args;
    va_start(args, format);
    vsnprintf(cause, sizeof cause, format, args);
    va_end(args);
    gk_fail(task, GK_FAULT_INPUT, "%s", gk_point_at(task, source, span, "error", cause));
}

/* The edit distance, ignoring case: the fewest insertions, deletions, changes and swaps of neighbours. */
static size_t edit_distance(const char *a, size_t m, const char *b, size_t n)
{
    uint8_t cost[LONGEST_GUESS + 1][LONGEST_GUESS + 1];
    for (size_t i = 0; i <= m; i++)
        for (size_t j = 0; j <= n; j++) {
            if (!i || !j) {
                cost[i][j] = (uint8_t)(i + j);
                continue;
            }
            int best =
                cost[i - 1][j - 1] + (tolower((unsigned char)a[i - 1]) != tolower((unsigned char)b[j - 1]));
            best = GK_MIN(best, GK_MIN(cost[i - 1][j], cost[i][j - 1]) + 1);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = GK_MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = (uint8_t)best;
        }
    return cost[m][n];
}

void gk_consider(gk_guess *guess, const char *candidate)
{
    size_t m = strlen(guess->wanted), n = strlen(candidate);
    if (m > LONGEST_GUESS || n > LONGEST_GUESS || !strcmp(guess->wanted, candidate)) return;
    size_t distance = edit_distance(guess->wanted, m, candidate, n);
    if (3 * distance > GK_MAX(m, n) || (guess->best && distance >= guess->distance)) return;
    guess->best = candidate;
    guess->distance = distance;
}

const char *gk_suggestion(gk_task *task, const gk_guess *guess)
{
    return guess->best ? gk_format(task, "; did you mean '%s'?", guess->best) : "";
}

const char *gk_digits(gk_task *task, double x)
{
    if (isnan(x)) return "nan";
    for (int digits = 15;; digits++) {
        const char *text = gk_format(task, "%.*g", digits, x);
        if (strtod(text, NULL) == x) return text;
    }
}
