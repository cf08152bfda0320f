/* gk_table_read: its options, its file and its messages. */
#include "reader.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *place(gk_reader *reader, size_t line)
{
    return line ? gk_format(reader->task, "%s:%zu", reader->table->name, line) : reader->table->name;
}

void gk_read_fail(gk_reader *reader, size_t line, const char *format, ...)
{
    char cause[GK_MESSAGE_SIZE];
    va_list args;
    va_start(args, format);
    vsnprintf(cause, sizeof cause, format, args);
    va_end(args);
    gk_fail(reader->task, GK_FAULT_INPUT, "%s: error: %s", place(reader, line), cause);
}

void gk_read_warn(gk_reader *reader, size_t line, const char *format, ...)
{
    char cause[GK_MESSAGE_SIZE];
    va_list args;
    va_start(args, format);
    vsnprintf(cause, sizeof cause, format, args);
    va_end(args);
    gk_notify(reader->ctx, "%s: warning: %s", place(reader, line), cause);
}

const char *gk_quote(gk_reader *reader, const char *text)
{
    int length = (int)strnlen(text, 48);
    while (length && (text[length] & 0xC0) == 0x80) length--; /* cut between characters */
    char *quoted = gk_format(reader->task, "'%.*s%s'", length, text, text[length] ? "..." : "");
    for (char *c = quoted; *c; c++)
        if ((unsigned char)*c < ' ' || *c == 0x7F) *c = '?';
    return quoted;
}

static _Noreturn void fail_on_errno(gk_reader *reader)
{
    int code = errno;
    bool machine = code == ENOMEM || code == EMFILE || code == ENFILE || code == EIO;
    char text[128];
    gk_fail(reader->task, machine ? GK_FAULT_MACHINE : GK_FAULT_INPUT, "%s: error: cannot read it: %s",
            reader->table->name, strerror_r(code, text, sizeof text));
}

size_t gk_read_bytes(gk_reader *reader, void *bytes, size_t count)
{
    enum { STEP = 8 << 20, PATIENCE_MS = 100 };
    size_t got = 0;
    while (got < count) {
        gk_report_progress(reader->task, reader->ctx,
                           reader->size > 0 ? GK_MIN((double)reader->done / (double)reader->size, 1) : NAN);
        if (reader->size < 0 && poll(&(struct pollfd){reader->file, POLLIN, 0}, 1, PATIENCE_MS) <= 0)
            continue;
        ssize_t step = read(reader->file, (char *)bytes + got, GK_MIN(count - got, STEP));
        if (step < 0 && (errno == EINTR || errno == EAGAIN)) continue;
        if (step < 0) fail_on_errno(reader);
        if (!step) break;
        got += (size_t)step;
        reader->done += step;
        if (reader->follower) break;
    }
    return got;
}

static void split_columns(gk_reader *reader, const char *list)
{
    reader->columns.count = 0;
    char *rest = gk_format(reader->task, "%s", list);
    for (char *item; (item = strsep(&rest, ","));) {
        const char *name = gk_spell(reader->task, item);
        if (!*name && (!strchr(item, '_') || item[strspn(item, " _")]))
            gk_fail(reader->task, GK_FAULT_USAGE,
                    "--columns takes names such as open,close, or _ to leave a column out; got %s",
                    gk_quote(reader, list));
        if (reader->columns.count == GK_MAX_COLUMNS)
            gk_fail(reader->task, GK_FAULT_USAGE, "--columns has more than %d names", GK_MAX_COLUMNS);
        GK_PUSH(reader->task, reader->columns) = *name ? name : NULL;
    }
}

static void set_option(gk_reader *reader, const char *name, const char *value)
{
    gk_task *task = reader->task;
    if (!value) gk_fail(task, GK_FAULT_USAGE, "the option '%s' has no value", name);
    if (!strcmp(name, "columns")) {
        split_columns(reader, value);
    } else if (!strcmp(name, "dtype")) {
        if (!gk_listed("f32 f64 ", value))
            gk_fail(task, GK_FAULT_USAGE, "--dtype must be f32 or f64, got '%s'", value);
        reader->dtype = value;
    } else if (!strcmp(name, "date-format")) {
        bool year = strstr(value, "%Y") || strstr(value, "%y") || strstr(value, "%F") || strstr(value, "%D");
        if (!year && !gk_listed("dmy mdy ymd ", value))
            gk_fail(
                task, GK_FAULT_USAGE,
                "--date-format must be dmy, mdy, ymd or a pattern with a year, such as %%d/%%m/%%Y; got '%s'",
                value);
        reader->date_pattern = year ? value : NULL;
        reader->date_order = year ? NULL : value;
    } else if (!strcmp(name, "encoding")) {
        reader->encoding = value;
    } else if (!strcmp(name, "tz")) {
        reader->zone = value;
    } else if (!strcmp(name, "axis")) {
        char *end;
        reader->axis = strtol(value, &end, 10);
        reader->has_axis = true;
        if (*end || end == value)
            gk_fail(task, GK_FAULT_USAGE, "--axis takes a whole number, such as 0 or -1; got '%.100s'",
                    value);
    } else if (gk_listed("plain list ", name)) {
        if (!gk_listed("0 1 ", value))
            gk_fail(task, GK_FAULT_USAGE, "%s must be 0 or 1, got '%s'", name, value);
        *(*name == 'p' ? &reader->plain : &reader->list) = *value == '1';
    } else {
        gk_fail(task, GK_FAULT_USAGE, "a data file has no option '%s'", name);
    }
}

/* Leaves the numbers of a lone row or column as one column of f64. */
static void make_list(gk_reader *reader)
{
    gk_table *table = reader->table;
    if (table->rows > 1 && table->width > 1)
        gk_read_fail(reader, 0, "a table is one row or one column of numbers, and this has %zu rows of %zu",
                     table->rows, table->width);
    size_t count = table->rows * table->width;
    double *values = gk_alloc_in(reader->task, &table->arena, count, sizeof *values);
    for (size_t i = 0; i < count; i++)
        values[i] = gk_column_at(table->columns[i % table->width], i / table->width);
    table->columns[0] = (gk_column){"value", GK_F64, values};
    table->rows = count;
    table->width = 1;
}

static void read_file(gk_task *task, void *arg)
{
    gk_reader *reader = arg;
    reader->task = task;
    for (const char *const *option = reader->options; option && *option; option += 2)
        set_option(reader, option[0], option[1]);

    bool piped = !strcmp(reader->path, "-");
    gk_table_start(task, reader->ctx, piped ? "stdin" : reader->path, 0, &reader->table);
    reader->table->plain = reader->plain |= reader->list;
    if (reader->zone) reader->table->zone = gk_load_zone(task, &reader->table->arena, reader->zone);
    reader->file = piped ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(reader->path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (reader->file < 0 || fstat(reader->file, &status)) fail_on_errno(reader);
    reader->size = S_ISREG(status.st_mode) ? status.st_size : -1;

    const char *extension = strrchr(reader->path, '.');
    if (reader->follower && extension && (!strcasecmp(extension, ".bin") || !strcasecmp(extension, ".npy")))
        gk_fail(task, GK_FAULT_USAGE, "--follow reads CSV, and %s is binary", reader->path);
    if (extension && !strcasecmp(extension, ".npy"))
        gk_read_npy(reader);
    else if (reader->has_axis)
        gk_fail(task, GK_FAULT_USAGE, "--axis is for .npy files, and %s is not one", reader->table->name);
    else if (extension && !strcasecmp(extension, ".bin"))
        gk_read_bin(reader);
    else
        gk_read_csv(reader);
    if (reader->list) make_list(reader);
}

static gk_status run_reader(gk_reader reader, gk_table **out)
{
    reader.file = -1;
    csv_init(&reader.parser, 0);
    gk_status status = gk_guard(reader.ctx, read_file, &reader);
    csv_free(&reader.parser);
    if (reader.decoder) iconv_close(reader.decoder);
    if (reader.file >= 0) close(reader.file);
    if (status) gk_table_free(reader.table);
    *out = status ? NULL : reader.table;
    return status;
}

gk_status gk_table_read(gk_context *ctx, const char *path, const char *const *options, gk_table **out)
{
    return run_reader((gk_reader){.ctx = ctx, .path = path, .options = options}, out);
}

gk_status gk_table_follow(gk_context *ctx, const char *path, const char *const *options, gk_bar_fn *fn,
                          void *user)
{
    gk_table *last;
    gk_status status = run_reader(
        (gk_reader){.ctx = ctx, .path = path, .options = options, .follower = fn, .user = user}, &last);
    gk_table_free(last);
    return status;
}
