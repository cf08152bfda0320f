/* One call of gk_table_read:
 *
 *     read.c -+-> npy.c -> binary.c -------------------------------------+-> bars.c
 *             +-> rows.c -> body.c -> columns.c -> csv.c and timeline.c -+          */
#ifndef GK_READER_H
#define GK_READER_H

#include "table.h"

#include <csv.h>
#include <iconv.h>

typedef struct {
    gk_task *task;
    gk_context *ctx;
    const char *path;
    const char *const *options;

    GK_LIST(const char *) columns; /* as given; NULL leaves a column out */
    const char *dtype, *encoding, *zone;
    const char *date_pattern, *date_order; /* the two forms of --date-format */
    bool plain, list;                      /* a list is plain too */
    bool has_axis;
    long axis;
    gk_bar_fn *follower; /* of gk_table_follow */
    void *user;

    int64_t size; /* in bytes; -1 for a stream */
    int64_t done;

    /* Released by gk_table_read, whatever happens. */
    gk_table *table;
    int file;
    iconv_t decoder;
    struct csv_parser parser;
} gk_reader;

/* Both begin with "FILE:LINE: ", or "FILE: " for line 0. */
_Noreturn void gk_read_fail(gk_reader *reader, size_t line, const char *format, ...) GK_PRINTF(3, 4);
void gk_read_warn(gk_reader *reader, size_t line, const char *format, ...) GK_PRINTF(3, 4);

/* The file's text in quotes, short and safe for a terminal. */
const char *gk_quote(gk_reader *reader, const char *text);

/* Reports progress, and gives fewer than `count` bytes only at the end of the file. For a follower
 * it gives what has arrived, and 0 at the end. */
size_t gk_read_bytes(gk_reader *reader, void *bytes, size_t count);

void gk_read_bin(gk_reader *reader);
void gk_read_npy(gk_reader *reader);
void gk_read_csv(gk_reader *reader);

/* Puts the table's bars oldest first, names its prices and checks them. The reader owns every array of the
 * table. `lines` has each bar's line, or is NULL for a binary file. */
void gk_finish_bars(gk_reader *reader, const uint32_t *lines);

/* Removes the rows that have no prices, from `lines` too, unless their line has this bit, which it clears. */
#define GK_KEEP_BAR 0x80000000U
void gk_drop_empty_bars(gk_reader *reader, uint32_t *lines);

/* Whether a spelled header names a time for certain, and whether it may. */
bool gk_names_time(const char *name);
bool gk_hints_time(const char *name);

#endif
