/* Bytes, to UTF-8 by iconv, to lines, to cells by libcsv or a shortcut. */
#include "rows.h"

#include <errno.h>
#include <string.h>

/* The text holds the sample at first, and then a line's start and one chunk, which decoding can treble. */
enum { CHUNK = 256 << 10, TEXT_SIZE = GK_MAX_LINE + 4 * CHUNK };

struct gk_rows {
    gk_reader *reader;
    char *raw; /* bytes not yet decoded */
    size_t raw_count;
    char *text, *top, *next, *end; /* a NUL stands at `end`; one before it marks bytes that are not text */
    bool ended, sampling, trial;
    size_t line;

    gk_row row;
    char *store, *stored; /* the row's cells */
    bool complete;
};

static bool is_ascii(const char *bytes, size_t count)
{
    unsigned char all = 0;
    for (size_t i = 0; i < count; i++) all |= (unsigned char)bytes[i];
    return all < 0x80;
}

static void decode_chunk(gk_rows *rows)
{
    gk_reader *reader = rows->reader;
    size_t wanted = CHUNK - rows->raw_count, got = gk_read_bytes(reader, rows->raw + rows->raw_count, wanted);
    size_t count = rows->raw_count + got;
    size_t room = (size_t)(rows->text + TEXT_SIZE - rows->end);
    char *from = rows->raw;
    rows->ended = got < wanted && !(reader->follower && got);
    if (!reader->encoding && is_ascii(from, count)) {
        rows->end = mempcpy(rows->end, from, count);
        count = 0;
    } else if (iconv(reader->decoder, &from, &count, &rows->end, &room) == (size_t)-1) {
        if (errno == E2BIG) {
            rows->ended = false;
        } else if (errno == EILSEQ || rows->ended) {
            *rows->end++ = '\0';
            rows->ended = true;
        }
    }
    memmove(rows->raw, from, count);
    rows->raw_count = count;
    *rows->end = '\0';
}

bool gk_rows_widen(gk_rows *rows)
{
    if (rows->ended || rows->end - rows->text > GK_MAX_LINE) return false;
    decode_chunk(rows);
    for (rows->top = rows->text; !strncmp(rows->top, "\uFEFF", 3);) rows->top += 3;
    rows->next = rows->top;
    return true;
}

gk_rows *gk_rows_open(gk_reader *reader)
{
    gk_task *task = reader->task;
    iconv_t decoder = iconv_open("UTF-8", reader->encoding ? reader->encoding : "UTF-8");
    if ((intptr_t)decoder == -1 && errno == EINVAL && reader->encoding)
        gk_fail(task, GK_FAULT_USAGE, "--encoding '%s' is not known; `iconv -l` lists those that are",
                reader->encoding);
    if ((intptr_t)decoder == -1) gk_fail(task, GK_FAULT_MACHINE, "out of memory");
    reader->decoder = decoder;
    csv_set_blk_size(&reader->parser, 16 << 10);

    gk_rows *rows = GK_NEW(task, gk_rows, 1);
    rows->reader = reader;
    rows->raw = GK_NEW(task, char, CHUNK);
    rows->end = rows->text = GK_NEW(task, char, TEXT_SIZE + 2);
    rows->store = GK_NEW(task, char, GK_MAX_LINE + 2);
    rows->row.cells = GK_NEW(task, const char *, GK_MAX_COLUMNS);
    while (gk_rows_widen(rows) && !reader->follower) {
    }
    return rows;
}

static _Noreturn void refuse_bytes(gk_rows *rows)
{
    gk_reader *reader = rows->reader;
    if (reader->encoding)
        gk_read_fail(reader, rows->line + 1, "this is not %s text: check --encoding", reader->encoding);
    gk_read_fail(
        reader, rows->line + 1,
        "this is not UTF-8 text: name its encoding, as in --encoding utf-16 or --encoding cp1252, or "
        "save a spreadsheet or an archive as CSV");
}

/* Gives the next line and its length, without its LF, CR or CRLF. */
static const char *next_line(gk_rows *rows, size_t *length)
{
    for (;;) {
        char *line = rows->next, *stop = line + strcspn(line, "\r\n");
        *length = (size_t)(stop - line);
        if (*length > GK_MAX_LINE)
            gk_read_fail(rows->reader, rows->line + 1, "the line is longer than %d bytes", GK_MAX_LINE);
        if (!*stop && stop < rows->end) refuse_bytes(rows);
        if (rows->ended || stop + (*stop == '\r') < rows->end) {
            if (line == rows->end) return NULL;
            rows->next = stop + (*stop != '\0') + (stop[0] == '\r' && stop[1] == '\n');
            rows->line++;
            return line;
        }
        if (rows->sampling) return NULL;
        size_t kept = (size_t)(rows->end - line);
        rows->next = memmove(rows->text, line, kept);
        rows->end = rows->text + kept;
        decode_chunk(rows);
    }
}

static bool is_blank(char c)
{
    return c == ' ' || c == '\t';
}

/* Adds the stored text from `start` to `end` as a cell. */
static inline void add_cell(gk_rows *rows, const char *start, char *end)
{
    gk_row *row = &rows->row;
    while (start < end && is_blank(*start)) start++;
    while (start < end && is_blank(end[-1])) end--;
    *end = '\0';
    /* Spaces come in runs, and NumPy's savetxt puts one after the # of its header. */
    if (rows->reader->parser.delim_char == ' ' && (start == end || (!row->count && !strcmp(start, "#"))))
        return;
    if (row->count < GK_MAX_COLUMNS) row->cells[row->count] = start;
    row->count++;
    if (start < end) row->filled = row->count;
}

/* Splits a line whose cells have no quotes, or just one pair around them. That is nearly every line, and
 * libcsv takes as long over one as all the other work on it. */
static bool split_simply(gk_rows *rows, const char *line, size_t length)
{
    char delimiter = (char)rows->reader->parser.delim_char;
    char *store = memcpy(rows->store, line, length);
    const char *end = line + length;
    bool quotes = memchr(line, '"', length);
    rows->stored = store + length + 1;
    for (const char *cell = line; cell <= end;) {
        bool quoted = quotes && *cell == '"';
        cell += quoted;
        const char *stop = memchr(cell, quoted ? '"' : delimiter, (size_t)(end - cell));
        if (quoted && (!stop || (stop + 1 < end && stop[1] != delimiter))) return false;
        if (!stop) stop = end;
        if (quotes && !quoted && memchr(cell, '"', (size_t)(stop - cell))) return false;
        add_cell(rows, store + (cell - line), store + (stop - line));
        cell = stop + quoted + 1;
    }
    return true;
}

static void take_cell(void *bytes, size_t length, void *user)
{
    gk_rows *rows = user;
    char *cell = length ? memcpy(rows->stored, bytes, length) : rows->stored;
    add_cell(rows, cell, cell + length);
    rows->stored += length + 1;
}

static void end_row(int terminator, void *user)
{
    (void)terminator;
    ((gk_rows *)user)->complete = true;
}

static void feed(gk_rows *rows, const char *text, size_t length)
{
    struct csv_parser *parser = &rows->reader->parser;
    if (csv_parse(parser, text, length, take_cell, end_row, rows) != length ||
        csv_parse(parser, "\n", 1, take_cell, end_row, rows) != 1)
        gk_fail(rows->reader->task, GK_FAULT_MACHINE, "out of memory");
}

static const gk_row *stop_at(gk_rows *rows, const char *cause)
{
    if (rows->trial) return NULL;
    gk_read_fail(rows->reader, rows->row.line, "%s", cause);
}

const gk_row *gk_next_row(gk_rows *rows)
{
    static const char unclosed[] = "a quote opens in this row and is never closed";
    gk_row *row = &rows->row;
    size_t length, total = 0; /* of the row so far: a quoted cell can hold several lines */
    for (const char *line; (line = next_line(rows, &length));) {
        if (!total) {
            if (length == 1 && *line == '\x1A') continue; /* the end of a file in DOS */
            *row = (gk_row){.cells = row->cells, .line = rows->line};
            rows->complete = split_simply(rows, line, length);
            if (!rows->complete) {
                row->count = row->filled = 0;
                rows->stored = rows->store;
            }
        }
        if ((total += length + 1) > GK_MAX_LINE + 1) return stop_at(rows, unclosed);
        if (!rows->complete) feed(rows, line, length);
        if (!rows->complete) continue;
        if (row->filled > GK_MAX_COLUMNS)
            return stop_at(rows, gk_format(rows->reader->task, "more than %d columns", GK_MAX_COLUMNS));
        row->count = GK_MIN(row->count, GK_MAX_COLUMNS);
        row->last_line = rows->line;
        if (row->filled) return row;
        total = 0;
    }
    return total && rows->ended ? stop_at(rows, unclosed) : NULL;
}

gk_sample gk_rows_sample(gk_rows *rows, char delimiter, size_t most, bool trial)
{
    gk_task *task = rows->reader->task;
    gk_row *sample = GK_NEW(task, gk_row, most);
    size_t count = 0;
    csv_set_delim(&rows->reader->parser, (unsigned char)delimiter);
    rows->sampling = true;
    rows->trial = trial;
    for (const gk_row *row; count < most && (row = gk_next_row(rows)); count++) {
        char *store = gk_copy_in(task, &task->arena, rows->store, (size_t)(rows->stored - rows->store), 1);
        sample[count] = *row;
        sample[count].cells = GK_NEW(task, const char *, row->count);
        for (size_t i = 0; i < row->count; i++)
            sample[count].cells[i] = store + (row->cells[i] - rows->store);
    }
    csv_fini(&rows->reader->parser, NULL, NULL, NULL);
    rows->sampling = rows->trial = false;
    rows->next = rows->top;
    rows->line = 0;
    return (gk_sample){sample, count};
}
