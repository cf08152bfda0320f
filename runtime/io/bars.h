/* The last steps of reading prices, which are the same for every format. */
#pragma once

#include "runtime/io/reader.h"

typedef struct {
    const char *header;
    const char *symbol; /* in a panel with columns for each symbol; else NULL */
    gk_column data;
} gk_loaded_column;

/* A file's rows, in its own order. reader->table has their count, and their times if there are any. */
typedef struct {
    GK_LIST(gk_loaded_column) columns;
    uint32_t *lines; /* each row's line number; NULL for a binary file, or a frame that needed no loading */
    bool borrowed;   /* some columns are the caller's, and must be copied before they change */
    bool ticks;      /* the header allows that rows are ticks */
    bool backwards;  /* the times were left out, and run newest first */

    /* Of a file with a column of symbols. */
    gk_name_set symbols;
    uint32_t *owners;          /* each row's symbol */
    const char *symbol_header; /* of that column */
    bool surely_symbols;       /* it says so, as "ticker" does and "name" does not */

    gk_oddity repeats, inverted; /* over all symbols */

    /* Of a file that is being followed. */
    uint32_t followed; /* in a long panel, which of reader->wanted the row is of */
    bool given;        /* the follower has had a bar */
} gk_loaded;

/* With --wide, takes each column's header as its symbol, and names it close. */
void gk_name_wide_columns(gk_reader *reader, gk_loaded *loaded);

/* Adds a table for each of the file's symbols to reader->found. */
void gk_split_symbols(gk_reader *reader, gk_loaded *loaded);

/* Drops empty and repeated rows, checks the bars, puts them oldest first and names the columns that have
 * roles. `lines` is as in gk_loaded. Returns false if no row has a price. */
bool gk_finish_bars(gk_reader *reader, gk_loaded *loaded, gk_table *table, uint32_t *lines);

/* For a follower. The first gives reader->table its columns, once the first row is loaded. The second calls
 * the follower with the row that the table holds, unless that is empty or repeats the one before. */
void gk_start_following(gk_reader *reader, gk_loaded *loaded);
void gk_hand_over_row(gk_reader *reader, gk_loaded *loaded);
_Noreturn void gk_refuse_unnamed_symbols(gk_reader *reader, size_t line);

/* Whether a row has no prices. It is then no bar, unless its line number has the bit GK_KEEP_BAR. */
bool gk_is_empty_bar(const gk_table *table, size_t row);
#define GK_KEEP_BAR 0x80000000U

/* Whether two rows have the same time and the same values. */
bool gk_is_repeat(const gk_table *table, size_t row, size_t other);
