/* Turns a file's bytes into rows: iconv decodes them to UTF-8, and each line is then split into fields. */
#include "runtime/io/rows.h"

#include <errno.h>
#include <string.h>

/* The text buffer first holds the sample. Later it holds an unfinished line and one chunk, which can grow
 * threefold as UTF-8. */
enum { CHUNK = 256 << 10, SAMPLE_SIZE = 4 * GK_MAX_LINE, TEXT_SIZE = SAMPLE_SIZE + 4 * CHUNK };

struct gk_rows {
    gk_reader *reader;
    char *raw; /* bytes not yet decoded */
    size_t raw_count;
    char *text, *top, *next, *end; /* `end` holds a NUL; an earlier NUL marks bytes that are not text */
    bool ended, sampling, trial;
    size_t line;

    gk_row row;
    char *store, *stored; /* the row's fields */
    char *quoted;         /* the start of a field whose quote is still open, or NULL */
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
    if (rows->ended || rows->end - rows->text > SAMPLE_SIZE) return false;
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

    gk_rows *rows = GK_NEW(task, gk_rows, 1);
    size_t fields = GK_MAX_FIELDS * sizeof(char *);
    if (!reader->buffers)
        reader->buffers = gk_alloc_in(task, &reader->kept, fields + CHUNK + TEXT_SIZE + GK_MAX_LINE + 4, 1);
    rows->reader = reader;
    rows->row.fields = reader->buffers;
    rows->raw = (char *)reader->buffers + fields;
    rows->end = rows->text = rows->raw + CHUNK;
    rows->store = rows->text + TEXT_SIZE + 2;
    while (gk_rows_widen(rows) && !reader->follower && rows->end - rows->text <= GK_MAX_LINE) {
    }
    return rows;
}

const char *gk_rows_top(const gk_rows *rows)
{
    return rows->top;
}

static _Noreturn void refuse_bytes(gk_rows *rows)
{
    gk_reader *reader = rows->reader;
    if (reader->encoding)
        gk_read_fail(reader, rows->line + 1, "this is not %s text: check --encoding", reader->encoding);
    gk_read_fail(
        reader, rows->line + 1,
        "this is not UTF-8 text: name its encoding, as in --encoding utf-16 or --encoding cp1252, or "
        "save it as CSV");
}

const char *gk_rows_text(gk_rows *rows, size_t most, size_t *length)
{
    gk_reader *reader = rows->reader;
    gk_block *block = gk_table_block(reader->task, reader->table);
    for (*length = 0;; rows->next = rows->end = rows->text, decode_chunk(rows)) {
        size_t count = (size_t)(rows->end - rows->next);
        if (*length + count > most) gk_read_fail(reader, 0, "the text is longer than %zu MiB", most >> 20);
        char *text = gk_block_resize(reader->task, block, *length + count + 1, 1);
        memcpy(text + *length, rows->next, count + 1);
        *length += count;
        if (!rows->ended) continue;
        if (*length && !text[*length - 1]) refuse_bytes(rows);
        return text;
    }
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

/* Adds the stored text from `start` to `end` as a field. */
static inline void add_field(gk_rows *rows, const char *start, char *end)
{
    gk_row *row = &rows->row;
    while (start < end && is_blank(*start)) start++;
    while (start < end && is_blank(end[-1])) end--;
    *end = '\0';
    /* With spaces as the delimiter, a run of them is one, and the # that starts a header from NumPy's
     * savetxt is no field. */
    if (rows->reader->delimiter == ' ' && (start == end || (!row->count && !strcmp(start, "#")))) return;
    if (row->count < GK_MAX_FIELDS) row->fields[row->count] = start;
    row->count++;
    if (start < end) row->filled = row->count;
}

static char *skip_blanks(char *text, char delimiter)
{
    while (is_blank(*text) && *text != delimiter) text++;
    return text;
}

/* Moves the rest of a quoted field from `from` down to rows->stored, and adds it. Two quotes are one, and a
 * quote that does not end the field is kept. Gives the field's end, or NULL if it runs on to the next
 * line. */
static char *take_quoted(gk_rows *rows, char *from, char *end)
{
    const char delimiter = rows->reader->delimiter;
    for (;;) {
        char *quote = memchr(from, '"', (size_t)(end - from));
        size_t count = (size_t)((quote ? quote : end) - from) + 1;
        rows->stored = (char *)memmove(rows->stored, from, count) + count;
        if (!quote) return NULL;
        from = quote + 1 + (quote[1] == '"');
        char *stop = skip_blanks(quote + 1, delimiter);
        if (stop < end && *stop != delimiter) continue;
        add_field(rows, rows->quoted, rows->stored - 1);
        rows->quoted = NULL;
        return stop;
    }
}

/* Stores a line and adds its fields to the row. */
static void split_line(gk_rows *rows, const char *line, size_t length)
{
    const char delimiter = rows->reader->delimiter;
    const bool quotes = memchr(line, '"', length);
    char *field = memcpy(rows->stored, line, length), *end = field + length;
    *end = '\n';
    for (char *stop; field <= end; field = stop + 1) {
        if (quotes && !rows->quoted && *(field = skip_blanks(field, delimiter)) == '"')
            rows->quoted = rows->stored = ++field;
        if (rows->quoted) {
            if (!(stop = take_quoted(rows, field, end))) return;
            continue;
        }
        stop = memchr(field, delimiter, (size_t)(end - field));
        add_field(rows, field, stop = stop ? stop : end);
    }
    rows->stored = end + 1;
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
    size_t length, total = 0; /* of the row so far: a quoted field can hold several lines */
    for (const char *line; (line = next_line(rows, &length));) {
        if (!total) {
            if (length == 1 && *line == '\x1A') continue; /* the end of a file in DOS */
            *row = (gk_row){.fields = row->fields, .line = rows->line};
            rows->stored = rows->store;
            rows->quoted = NULL;
        }
        if ((total += length + 1) > GK_MAX_LINE + 1) return stop_at(rows, unclosed);
        split_line(rows, line, length);
        if (rows->quoted) continue;
        if (row->filled > GK_MAX_FIELDS)
            return stop_at(rows, gk_format(rows->reader->task, "more than %d columns", GK_MAX_FIELDS));
        row->count = GK_MIN(row->count, GK_MAX_FIELDS);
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
    rows->reader->delimiter = delimiter;
    rows->sampling = true;
    rows->trial = trial;
    for (const gk_row *row; count < most && (row = gk_next_row(rows)); count++) {
        char *store = gk_copy_in(task, &task->arena, rows->store, (size_t)(rows->stored - rows->store), 1);
        sample[count] = *row;
        sample[count].fields = GK_NEW(task, const char *, row->count);
        for (size_t i = 0; i < row->count; i++)
            sample[count].fields[i] = store + (row->fields[i] - rows->store);
    }
    rows->sampling = rows->trial = false;
    rows->next = rows->top;
    rows->line = 0;
    return (gk_sample){sample, count};
}
