/* What the readers' suites share: a scratch file, and the outcome of reading it as one line of text. */
#ifndef GK_TEST_READ_H
#define GK_TEST_READ_H

#include "runtime/data/table.h"
#include "runtime/data/times.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

#define OPTIONS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Writes the bytes to a new file with this extension, and gives its path, which `discard` removes. */
static inline char *scratch_file(const char *extension, const void *bytes, size_t size)
{
    char *path;
    assert_true(asprintf(&path, "%s/gk-XXXXXX%s", P_tmpdir, extension) > 0);
    int file = mkstemps(path, (int)strlen(extension));
    assert_true(file >= 0);
    assert_int_equal(write(file, bytes, size), size);
    close(file);
    return path;
}

static inline void discard(char *path)
{
    unlink(path);
    free(path);
}

static inline void print_time(FILE *out, const gk_table *table, size_t row)
{
    int64_t local = gk_table_local_time(table, row), in_minute = (local % GK_DAY + GK_DAY) % (60 * GK_SECOND);
    int at[6];
    gk_civil(local, at);
    fprintf(out, "%d-%02d-%02d", at[0], at[1], at[2]);
    if (local % GK_DAY) fprintf(out, "T%02d:%02d", at[4], at[5]);
    if (in_minute) fprintf(out, ":%.11g", (double)in_minute / GK_SECOND);
    if (table->offsets) fprintf(out, "%+g", table->offsets[row] / 3600.0);
}

static inline void print_notice(void *out, const char *message)
{
    fprintf(out, "%s\n", message + strcspn(message, ":"));
}

/* Warnings and errors from their line on, each on a line; then as "a b | 2024-01-02 1 2 | ...". */
static inline char *outcome(const char *path, const char *const *options)
{
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    gk_context *ctx = gk_context_new();
    gk_on_notice(ctx, print_notice, out);
    gk_table *table;
    gk_status status = gk_table_read(ctx, path, options, &table);
    if (status == GK_BAD_INPUT) print_notice(out, gk_error(ctx));
    if (status > GK_BAD_INPUT) fprintf(out, "status %d: %s", status, gk_error(ctx));
    for (size_t i = 0; table && i < table->width; i++) fprintf(out, i ? " %s" : "%s", table->columns[i].name);
    for (size_t row = 0; table && row < table->rows; row++) {
        fputs(table->times ? " | " : " |", out);
        if (table->times) print_time(out, table, row);
        for (size_t i = 0; i < table->width; i++)
            fprintf(out, " %.12g", gk_column_at(table->columns[i], row));
    }
    gk_table_free(table);
    gk_context_free(ctx);
    fclose(out);
    return text;
}

/* A * in `wanted` stands for the rest of a line. */
static inline bool matches(const char *got, const char *wanted)
{
    for (; *wanted; wanted++) {
        if (*wanted == '*')
            got += strcspn(got, "\n");
        else if (*got++ != *wanted)
            return false;
    }
    return !*got || !strcmp(got, "\n");
}

#define expect_bytes(...) expect_at(__FILE__, __LINE__, __VA_ARGS__)
static inline void expect_at(const char *file, int line, const char *extension, const void *bytes,
                             size_t size, const char *const *options, const char *wanted)
{
    char *path = scratch_file(extension, bytes, size), *got = outcome(path, options);
    bool same = matches(got, wanted);
    if (!same) print_error("wanted: %s\n   got: %.2000s\n", wanted, got);
    free(got);
    discard(path);
    if (!same) _fail(file, line);
}

#define expect_with(options, text, wanted) expect_bytes(".csv", text, strlen(text), options, wanted)
#define expect(text, wanted) expect_with(NULL, text, wanted)

#endif
