/* Real downloads, which are not part of the repository. */
#include "tests/unit/test_read.h"

#include <glob.h>

#define DATA "../shared/data/"

static void fail_on_notice(void *user, const char *message)
{
    (void)user;
    fail_msg("%s", message);
}

static gk_table *read_quietly(const char *path)
{
    gk_context *ctx = gk_context_new();
    gk_on_notice(ctx, fail_on_notice, NULL);
    gk_table *table;
    if (gk_table_read(ctx, path, NULL, &table)) fail_msg("%s", gk_error(ctx));
    gk_context_free(ctx);
    assert_non_null(table->times);
    for (gk_role role = GK_OPEN; role <= GK_CLOSE; role++)
        assert_true(gk_table_find(table, gk_role_names[role]) >= 0);
    return table;
}

/* expected.tsv was made with pandas. */
static void dialects(void **state)
{
    (void)state;
    FILE *expected = fopen(DATA "dialects/expected.tsv", "r");
    char name[64], bars[32], oldest[32], first[32], last[32], path[128];
    int files = -1;
    while (fscanf(expected, "%63s %31s %31s %31s %31s", name, bars, oldest, first, last) == 5) {
        if (!++files) continue;
        snprintf(path, sizeof path, DATA "dialects/%s", name);
        gk_table *table = read_quietly(path);
        gk_column close = table->columns[gk_table_find(table, "close")];
        gk_stamp stamp;
        assert_true(gk_parse_time(oldest, &stamp));
        assert_int_equal(table->rows, strtoul(bars, NULL, 10));
        assert_int_equal(gk_table_local_time(table, 0), stamp.local);
        assert_true(gk_column_at(close, 0) == strtod(first, NULL));
        assert_true(gk_column_at(close, table->rows - 1) == strtod(last, NULL));
        gk_table_free(table);
    }
    fclose(expected);
    assert_true(files >= 13);
}

static void whole_histories(void **state)
{
    (void)state;
    glob_t found;
    assert_int_equal(glob(DATA "prices/{.,basket}/*.csv", GLOB_BRACE, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        FILE *file = fopen(found.gl_pathv[i], "r");
        size_t lines = 0;
        for (char line[256]; fgets(line, sizeof line, file);) lines++;
        fclose(file);
        gk_table *table = read_quietly(found.gl_pathv[i]);
        assert_int_equal(table->rows, lines - 1);
        assert_string_equal(table->columns[0].name, "open");
        assert_true(gk_table_find(table, "volume") >= 0);
        gk_table_free(table);
    }
    globfree(&found);
}

int main(void)
{
    if (access(DATA "dialects/expected.tsv", R_OK)) {
        puts("skipped: the vendors' files are not in " DATA);
        return 77;
    }
    const struct CMUnitTest tests[] = {cmocka_unit_test(dialects), cmocka_unit_test(whole_histories)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
