/* Cases as text. In a .gk file each case starts at a line "## TITLE"; in a .md file it is a block fenced as
 * gk. A line "# KEY: TEXT" or "# KEY NAME: TEXT" with one of these keys says how to run the case or what to
 * expect:
 *
 *     input NAME     a column of the data; input32 makes it f32
 *     times          the bars' times, in seconds since 1970; offsets gives their zones, in seconds too
 *     symbol         names the data that follows, which is one more table
 *     option NAME    as gk_job_set takes it
 *     param NAME     as gk_job_set_param takes it
 *     lanes NAME     a column of the table for gk_job_set_lanes
 *     table NAME     as gk_job_set_table takes it
 *     shape          makes the data an array: its sizes, then the axis
 *     expect NAME    a series, lane after lane; for an array, setting after setting
 *     bins NAME      those bins, lane after lane
 *     result NAME    a column of the lanes: a result or a parameter
 *     tolerance      the relative error allowed in the expectations after it, which otherwise are exact
 *     error          a line of the error; those after the last one given are not compared
 *     warning        the first line of a warning, or * for any warnings
 *
 * The other lines are the program, which messages call case.gk. Every out, result, bins and warning must be
 * expected. Numbers are separated by spaces or |, and one that ends in f is rounded to f32. */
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
    void *converted; /* room for `count` values of any type */
} case_line;

typedef struct {
    const char *path, *title;
    int line;
    char *source;
    size_t length;
    case_line *lines;
    size_t count;
} test_case;

typedef struct {
    const char *path;
    char *text, *next;
    int line;
    bool markdown;
} case_file;

bool case_file_open(case_file *file, const char *path);
void case_file_close(case_file *file);

/* Reads the next case, which points into the file's text. False after the last. */
bool case_read(case_file *file, test_case *c);
void case_free(test_case *c);

/* The first line with a key and a name (NULL for any), or NULL. */
const case_line *case_find(const test_case *c, case_key key, const char *name);

#endif
