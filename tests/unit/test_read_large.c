/* Files longer than the sample and the buffers, the limits, pipes and cancelling. */
#include "runtime/io/rows.h"
#include "tests/unit/test_read.h"

#include <math.h>

typedef struct {
    char *text;
    size_t size;
    FILE *out;
} draft;

static FILE *begin(draft *d, const char *head)
{
    d->out = open_memstream(&d->text, &d->size);
    fputs(head, d->out);
    return d->out;
}

static void expect_draft(draft *d, const char *wanted)
{
    fclose(d->out);
    expect_bytes(".csv", d->text, d->size, NULL, wanted);
    free(d->text);
}

static gk_table *read_bytes(const char *extension, const void *bytes, size_t size, const char *const *options)
{
    char *path = scratch_file(extension, bytes, size);
    gk_context *ctx = gk_context_new();
    gk_table *table;
    if (gk_table_read(ctx, path, options, &table)) fail_msg("%s", gk_error(ctx));
    gk_context_free(ctx);
    discard(path);
    return table;
}

/* Each padding moves the buffers' edges, so that they fall in a CRLF, a character and a quoted cell. */
static void rows_across_buffers(void **state)
{
    (void)state;
    enum { ROWS = 80000, WIDTH = 21 };
    for (int padding = 0; padding < WIDTH; padding++) {
        draft d;
        fprintf(begin(&d, "x,note"), "%*s\r\n", padding, "");
        for (int i = 0; i < ROWS; i++) fprintf(d.out, "€%07d,\"a\"\"\r\n\"\r\n", i);
        fflush(d.out);
        gk_table *table = read_bytes(".csv", d.text, d.size, NULL);
        assert_int_equal(table->rows, ROWS);
        for (int i = 0; i < ROWS; i++) assert_true(gk_column_at(table->columns[0], (size_t)i) == i);
        gk_table_free(table);
        fputs("bad,\r\n", d.out);
        expect_draft(&d, ":160002: error: 'bad' in column 'x' is not a number");
    }
}

static void evidence_after_the_sample(void **state)
{
    (void)state;
    draft d;
    begin(&d, "date;x;late;remark\n");
    for (int day = 1; day <= 13; day++)
        for (int minute = 0; minute < 1440; minute++)
            fprintf(d.out, "%d/2/2024 %d:%02d;%s\n", day, minute / 60, minute % 60,
                    day < 13 ? "1;;" : "1,5;2;halted");
    fclose(d.out);
    gk_table *table = read_bytes(".csv", d.text, d.size, NULL);
    size_t last = table->rows - 1;
    assert_int_equal(table->times[0], 1706745600 * GK_SECOND);
    assert_int_equal(table->times[last] - table->times[0], 13 * GK_DAY - 60 * GK_SECOND);
    assert_int_equal(table->width, 2);
    assert_true(gk_column_at(table->columns[0], last) == 1.5);
    assert_true(isnan(gk_column_at(table->columns[1], 0)) && gk_column_at(table->columns[1], last) == 2);
    gk_table_free(table);
    free(d.text);

    begin(&d, "a;b\n");
    for (int i = 0; i < 2000; i++) fputs("1.234;1\n", d.out);
    fputs("1,5;1\n", d.out);
    expect_draft(&d,
                 ":2002: error: '1,5' in column 'a' is not a number, as other cells have a decimal point");
}

static void limits(void **state)
{
    (void)state;
    draft d;
    for (int beyond = 0; beyond < 2; beyond++) {
        begin(&d, "x");
        for (int i = 1; i < GK_MAX_COLUMNS + beyond; i++) fputs(",x", d.out);
        for (int i = 0; i < GK_MAX_COLUMNS + beyond; i++) fputs(i ? ",1" : "\n1", d.out);
        expect_draft(&d, beyond ? ":1: error: more than 4096 columns" : "x x_2 x_3 *");

        fprintf(begin(&d, "x\n1\n"), "%*d\n3\n", GK_MAX_LINE + beyond, 2);
        expect_draft(&d, beyond ? ":3: error: the line is longer than 1048576 bytes" : "x | 1 | 2 | 3");
    }
    begin(&d, "x\n1\n\"2\n");
    for (int i = 0; i < GK_MAX_LINE; i++) fputs("3\n", d.out);
    expect_draft(&d, ":3: error: a quote opens in this row and is never closed");
}

static void long_records(void **state)
{
    (void)state;
    enum { ROWS = 100003, COUNT = 3 * ROWS };
    float *values = malloc(COUNT * sizeof *values);
    for (int i = 0; i < COUNT; i++) values[i] = (float)i;
    gk_table *table = read_bytes(".bin", values, COUNT * sizeof *values, OPTIONS("columns", "a,b,c"));
    assert_true(table->headerless);
    assert_int_equal(table->rows, ROWS);
    for (size_t i = 0; i < COUNT; i++) assert_true(gk_column_at(table->columns[i % 3], i / 3) == values[i]);
    gk_table_free(table);
    free(values);
}

static int stop_on_third_call(void *calls, double done)
{
    assert_true(isnan(done));
    return ++*(int *)calls == 3;
}

static void standard_input(void **state)
{
    (void)state;
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    assert_int_equal(dup2(ends[0], STDIN_FILENO), STDIN_FILENO);

    /* Nothing has been written yet, and the wait can be cancelled. */
    gk_context *ctx = gk_context_new();
    gk_table *table;
    gk_on_progress(ctx, stop_on_third_call, &(int){0});
    assert_int_equal(gk_table_read(ctx, "-", NULL, &table), GK_CANCELLED);
    assert_null(table);
    gk_context_free(ctx);

    assert_int_equal(write(ends[1], "x\n5\n", 4), 4);
    close(ends[1]);
    char *got = outcome("-", NULL);
    assert_string_equal(got, "x | 5");
    free(got);
}

static void paths_and_options(void **state)
{
    (void)state;
    char *absent = outcome("tests/absent.csv", NULL), *folder = outcome("tests", NULL);
    assert_string_equal(absent, ": error: cannot read it: No such file or directory\n");
    assert_string_equal(folder, ": error: cannot read it: Is a directory\n");
    free(absent);
    free(folder);
    expect_with(OPTIONS("colour", "red"), "1\n", "status 2: a data file has no option 'colour'");
    expect_with(OPTIONS("dtype"), "1\n", "status 2: the option 'dtype' has no value");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rows_across_buffers),
        cmocka_unit_test(evidence_after_the_sample),
        cmocka_unit_test(limits),
        cmocka_unit_test(long_records),
        cmocka_unit_test(standard_input),
        cmocka_unit_test(paths_and_options),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
