/* A libFuzzer target for gk_read_symbols. The first byte picks a format and options, and the rest is the
 * file. scripts/test-sanitized builds it and runs it briefly. For a longer run:
 *
 *     tests/fuzz/run.sh build-address/fuzz_read 600 */
#include "gk.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const struct {
    const char *extension;
    const char *options[5];
} ways[] = {
    {".csv", {NULL}},
    {".csv", {"plain", "1"}},
    {".csv", {"columns", "date,_,close"}},
    {".csv", {"columns", "high,low"}},
    {".csv", {"date-format", "dmy"}},
    {".csv", {"date-format", "%d/%m/%Y %H:%M:%S.%f%z"}},
    {".csv", {"encoding", "utf-16"}},
    {".csv", {"encoding", "cp1252"}},
    {".bin", {NULL}},
    {".bin", {"columns", "time,high,low", "dtype", "f64"}},
    {".npy", {NULL}},
    {".npy", {"columns", "time,_,close"}},
    {".csv", {"list", "1"}},
    {".npy", {"list", "1"}},
    {".npy", {"axis", "-1"}},
    {".csv", {"tz", "America/New_York"}},
    {".csv", {"wide", "1"}},
    {".csv", {"symbols", "A,B"}},
};

static void require(int truth)
{
    if (!truth) abort();
}

static void check_message(void *path, const char *message)
{
    require((!strncmp(message, path, strlen(path)) || !strncmp(message, "--symbols", 9)) &&
            !strpbrk(message, "\n\x1B"));
}

/* Touches every value, so that a short array or an unset time shows. */
static void check_table(const gk_table *table)
{
    size_t rows = gk_table_rows(table), width = gk_table_width(table);
    const int64_t *times = gk_table_times(table);
    require(width > 0);
    for (size_t row = 1; times && row < rows; row++)
        require(times[row] > times[row - 1] || (times[row] == times[row - 1] && gk_table_has_ticks(table)));
    for (size_t i = 0; i < width; i++) {
        gk_column column = gk_table_column(table, i);
        const volatile char *bytes = column.values;
        for (size_t at = 0; at < rows * (column.dtype == GK_F32 ? 4 : 8); at += 4) (void)bytes[at];
        require(*column.name);
        for (size_t j = 0; j < i; j++) require(strcmp(column.name, gk_table_column(table, j).name) != 0);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!size) return 0;
    size_t way = data[0] % (sizeof ways / sizeof *ways);
    char path[64];
    snprintf(path, sizeof path, "%s/gk-fuzz-XXXXXX%s", P_tmpdir, ways[way].extension);
    int file = mkstemps(path, 4);
    require(file >= 0 && write(file, data + 1, size - 1) == (ssize_t)size - 1 && !close(file));

    gk_context *ctx = gk_context_new();
    gk_on_notice(ctx, check_message, path);
    gk_table **tables;
    size_t count;
    gk_status status = gk_read_symbols(ctx, (const char *[]){path, NULL}, ways[way].options, &tables, &count);
    unlink(path);
    require(status == (count ? GK_OK : GK_BAD_INPUT));
    for (size_t i = 0; i < count; i++) check_table(tables[i]);
    if (status) check_message(path, gk_error(ctx));
    gk_symbols_free(tables);
    gk_context_free(ctx);
    return 0;
}
