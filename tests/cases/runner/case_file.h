/* Reads test cases: programs with their data and expected answers, as text.
 *
 * In a .gk file each case starts at a line "## TITLE". In a .md file it is a block fenced as gk. A line
 * "# KEY: TEXT" or "# KEY NAME: TEXT" with one of the keys below belongs to the case, and the other lines are
 * the program, which messages call case.gk. These keys say how to run it:
 *
 *     input NAME     an f64 column of the data; input32 gives an f32 one
 *     times          the bars' times, in seconds since 1970
 *     offsets        the seconds by which each bar's clock is ahead of UTC
 *     symbol         starts the data of another symbol, and gives its name
 *     shape          makes the data an ndarray: its sizes, then the axis to run along
 *     population     makes each line of the program a program of its own; it takes no text
 *     option NAME    a value for gk_job_set
 *     param NAME     values for gk_job_set_param
 *     lanes NAME     a column of the table for gk_job_set_lanes
 *     table NAME     the values of a lookup, for gk_job_set_table
 *
 * These say what to expect:
 *
 *     expect NAME    a series, lane after lane; for an ndarray, the whole of it for each parameter tuple;
 *                    for a portfolio, symbol after symbol in each row
 *     bins NAME      the bins of that name, lane after lane
 *     result NAME    a value for each lane: a result, a parameter, `symbol`, or `program` (the line number)
 *     tolerance      the relative error allowed in the expectations after it; without one they are exact
 *     error          the next line of the error; a case may leave the last lines out
 *     warning        the first line of the next warning or faulty line's error, or * to allow any
 *
 * A case fails unless it expects every out, result, bins and warning. Numbers are separated by spaces or |,
 * and one that ends in f is rounded to f32. A case without data gets one bar, whose close is 1. */
#ifndef GK_CASE_FILE_H
#define GK_CASE_FILE_H

#include <stdbool.h>
#include <stddef.h>

typedef enum {
    KEY_INPUT,
    KEY_INPUT32,
    KEY_TIMES,
    KEY_OFFSETS,
    KEY_SYMBOL,
    KEY_OPTION,
    KEY_PARAM,
    KEY_LANES,
    KEY_TABLE,
    KEY_SHAPE,
    KEY_POPULATION,
    KEY_BINS,
    KEY_EXPECT,
    KEY_RESULT,
    KEY_TOLERANCE,
    KEY_ERROR,
    KEY_WARNING,
    KEY_COUNT
} case_key;

typedef struct {
    case_key key;
    const char *name, *text;
    double *values; /* the numbers that the text starts with */
    size_t count;
    void *converted; /* room to convert those numbers to the type that gk.h takes */
} case_line;

typedef struct {
    const char *path, *title;
    int line;
    char *source;
    size_t length;
    case_line *lines;
    size_t count;
    bool is_one_line; /* the source is one line of the population that the case describes */
} test_case;

typedef struct {
    const char *path;
    char *text, *next;
    int line;
    bool markdown;
} case_file;

bool case_file_open(case_file *file, const char *path);
void case_file_close(case_file *file);

/* Reads the next case, which points into the file's text. Returns false after the last. */
bool case_read(case_file *file, test_case *c);
void case_free(test_case *c);

/* Returns the first line with this key and name, or NULL. A NULL `name` matches any. */
const case_line *case_find(const test_case *c, case_key key, const char *name);

#endif
