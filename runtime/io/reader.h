/* The state of one call that reads data. read.c has the calls, and options.c their options. files.c walks
 * over the files, whose bytes come from bytes.c, and picks each one's reader:
 *
 *     .bin, .npy   bin.c checks the type or npy.c parses the header, and binary.c copies the values.
 *     CSV          rows.c splits the text into rows of fields.
 *     JSON         json.c makes it a frame.
 *     a frame      frame.c presents its columns as rows of fields.
 *
 * From a sample of such rows, body.c finds the header and columns.c decides what each column is. load.c then
 * loads every row, with timeline.c. Last, panel.c gives each symbol a table, and bars.c puts its bars in
 * order and checks them. For gk_table_follow, follow.c hands over each row instead. */
#pragma once

#include "lang/base/map.h"
#include "runtime/data/table.h"

#include <dirent.h>
#include <iconv.h>

typedef struct {
    int descriptor;
    int64_t size; /* in bytes; -1 for a pipe */
    int64_t done; /* bytes read so far */
} gk_file;

/* Columns in memory: a caller's data frame, or a JSON file. */
typedef struct {
    const gk_frame_column *columns;
    size_t width, rows;
    size_t levels; /* how many columns at the start are the index */
    bool callers;  /* every column of numbers stays readable, and any other may be left out silently */
} gk_frame;

/* Distinct names, numbered from 0 in the order met. */
typedef struct {
    GK_LIST(const char *) names;
    gk_map numbers; /* each plus 1 */
} gk_name_set;

/* The number of a name, which is copied into the set if it is new. */
uint32_t gk_number_of(gk_task *task, gk_name_set *set, const char *name);

/* Counts the rows that share some oddity, and remembers the first, so that one warning covers them all. */
typedef struct {
    size_t count, line;
    const char *text;
} gk_oddity;

typedef struct {
    gk_task *task;
    gk_context *ctx;
    const char *const *options;

    GK_LIST(const char *) columns; /* as given; NULL leaves a column out */
    gk_name_set wanted;            /* by --symbols */
    const char *dtype, *encoding, *zone;
    const char *date_pattern, *date_order; /* the two forms of --date-format */
    bool plain, list, wide, array;         /* the options of those names; `list` implies `plain` */
    bool has_axis;
    long axis;
    gk_bar_fn *follower; /* of gk_table_follow */
    void *user;

    /* Of the file that is being read. */
    const char *name, *stem; /* "data/GOOG.csv.gz", for messages, and "GOOG" */
    const gk_frame *frame;   /* if set, a line number is the frame's row plus 1 */
    char delimiter;
    int64_t unpacked;  /* bytes that the archive has given */
    uint32_t checksum; /* their CRC-32 */

    /* Released at the end of the call, whatever happens. */
    gk_table *table;  /* that is being loaded */
    gk_table **found; /* the symbols so far, and then NULL */
    size_t count;
    gk_arena kept; /* what lasts from one file to the next */
    void *buffers; /* of rows.c, in that arena */
    gk_file file;  /* if it is not open, bytes come from the archive */
    gk_file packed;
    struct archive *archive;
    struct archive_entry *entry;
    struct {
        gk_file packed;
        struct archive *archive; /* NULL unless the one above is a file in this one */
        struct archive_entry *entry;
        int64_t unpacked;
    } outer;
    DIR *folder;
    iconv_t decoder;
    struct json_t *json;
} gk_reader;

/* Errors and warnings take a format as printf does. They begin with "FILE:LINE", or "FILE" for line 0. */
const char *gk_location(gk_reader *reader, size_t line);
#define gk_read_fail(reader, line, ...)                                                                      \
    gk_fail((reader)->task, GK_FAULT_INPUT, "%s: error: %s", gk_location(reader, line),                      \
            gk_format((reader)->task, __VA_ARGS__))
#define gk_read_warn(reader, line, ...)                                                                      \
    gk_notify((reader)->ctx, "%s: warning: %s", gk_location(reader, line),                                   \
              gk_format((reader)->task, __VA_ARGS__))
#define gk_quote(reader, text) gk_quote_text((reader)->task, text)
_Noreturn void gk_fail_on_errno(gk_reader *reader);

void gk_set_reader_options(gk_task *task, gk_reader *reader);

/* These add to reader->found the symbols of a file, or of each file in a folder. */
void gk_read_file(gk_reader *reader, const char *path);
void gk_read_folder(gk_reader *reader, const char *path);

/* The first makes reader->table. The second releases all that the reading of that table holds. */
void gk_start_reading(gk_reader *reader);
void gk_end_reading(gk_reader *reader);

/* Opens a path as reader->file, or standard input for "-". */
void gk_open_file(gk_reader *reader, const char *path);
void gk_close_file(gk_file *file);

/* Hands the open file to libarchive, which passes on one that is not packed as it is. An archive that is
 * being read becomes reader->outer, until the inner one is stopped. */
void gk_start_unpacking(gk_reader *reader);
void gk_stop_unpacking(gk_reader *reader);

/* Moves to the archive's next file and gives its path, or NULL at the end. What is no archive has one file,
 * whose path is "". */
const char *gk_next_member(gk_reader *reader);

/* Unpacks that file into memory and opens it as reader->file, for a reader that needs its size. */
void gk_unpack_whole(gk_reader *reader);

/* Reads `count` bytes, or fewer at the end of the file, and reports progress. For a follower it returns as
 * soon as any have arrived, and gives 0 only at the end. */
size_t gk_read_bytes(gk_reader *reader, void *bytes, size_t count);

void gk_read_bin(gk_reader *reader);
void gk_read_npy(gk_reader *reader);

/* Adds a table to reader->found: reader->table if the symbol is the `whole` file, or else a new one. */
gk_table *gk_add_symbol(gk_reader *reader, const char *symbol, bool whole);

static inline bool gk_is_callers_frame(const gk_reader *reader)
{
    return reader->frame && reader->frame->callers;
}

static inline bool gk_is_wanted(const gk_reader *reader, const char *symbol)
{
    return gk_map_get(&reader->wanted.numbers, symbol, strlen(symbol));
}

/* Whether a name from gk_spell surely is that of a time, like "date", or only may be, like "close_time". */
bool gk_names_time(const char *name);
bool gk_hints_time(const char *name);
