/* Fails each allocation of a read in turn, those of the libraries too, and looks for what was left behind. */
#include "tests/unit/test_read.h"

#ifdef __has_feature
#define SANITIZED (__has_feature(address_sanitizer) || __has_feature(thread_sanitizer))
#elif defined __SANITIZE_ADDRESS__ || defined __SANITIZE_THREAD__
#define SANITIZED 1
#endif

#if SANITIZED
int main(void)
{
    puts("skipped: the sanitizer has its own allocator");
    return 77;
}
#else
#include <errno.h>

// NOLINTBEGIN(bugprone-reserved-identifier): glibc's own names for its allocator
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *block, size_t size);
void __libc_free(void *block);
// NOLINTEND(bugprone-reserved-identifier)

static volatile long live, until_failure;

static bool must_fail(void)
{
    if (!until_failure || --until_failure) return false;
    errno = ENOMEM;
    return true;
}

GK_API void *calloc(size_t count, size_t size)
{
    void *block = must_fail() ? NULL : __libc_calloc(count, size);
    live += block != NULL;
    return block;
}

GK_API void *realloc(void *block, size_t size)
{
    void *moved = must_fail() ? NULL : __libc_realloc(block, size);
    live += moved && !block;
    return moved;
}

GK_API void *malloc(size_t size)
{
    void *block = must_fail() ? NULL : __libc_realloc(NULL, size);
    live += block != NULL;
    return block;
}

GK_API void free(void *block)
{
    live -= block != NULL;
    __libc_free(block);
}

/* libarchive ends the process if it cannot copy a file's name, so that call is spared. */
// NOLINTBEGIN(bugprone-reserved-identifier): the linker's names for --wrap
int __real_archive_read_next_header2(void *archive, void *entry);
int __wrap_archive_read_next_header2(void *archive, void *entry)
{
    long left = until_failure;
    until_failure = 0;
    int status = __real_archive_read_next_header2(archive, entry);
    until_failure = left;
    return status;
}
// NOLINTEND(bugprone-reserved-identifier)

static int next_descriptor(void)
{
    int file = dup(STDERR_FILENO);
    close(file);
    return file;
}

static void fail_in_turn(const char *extension, const void *bytes, size_t size, gk_status unhindered)
{
    char *path = scratch_file(extension, bytes, size);
    gk_context *ctx = gk_context_new();
    gk_table *table;
    assert_int_equal(gk_table_read(ctx, path, NULL, &table), unhindered); /* and iconv sets itself up */
    gk_table_free(table);
    long before = live, turn = 1;
    int descriptor = next_descriptor();
    for (bool failed = true; failed; turn++) {
        until_failure = turn;
        gk_status status = gk_table_read(ctx, path, NULL, &table);
        failed = !until_failure;
        until_failure = 0;
        assert_true(status == unhindered ||
                    (failed && status == GK_BAD_MACHINE)); /* iconv can do without some */
        assert_true(!status == !!table);
        gk_table_free(table);
        assert_int_equal(live, before);
        assert_int_equal(next_descriptor(), descriptor);
    }
    assert_true(turn > 4);
    gk_context_free(ctx);
    discard(path);
}

static void text_files(void **state)
{
    (void)state;
    char text[8192] = "Title\ndate;name;high;low\n";
    size_t size = strlen(text);
    for (int year = 2100; year > 1950; year--)
        size += (size_t)snprintf(text + size, 40, "15.01.%d 10:00Z;\"é\"\"\";1,5;2\n", year);
    fail_in_turn(".csv", text, size, GK_OK);
    fail_in_turn(".csv", text, size + 1, GK_BAD_INPUT);
}

static void panels(void **state)
{
    (void)state;
    const char panel[] = "symbol,date,close\nB,2024-01-03,1\nA,2024-01-03,2\nA,2024-01-02,3\n";
    fail_in_turn(".csv", panel, strlen(panel), GK_BAD_INPUT); /* as one table cannot hold two symbols */
    const char json[] =
        "[{\"date\": \"2024-01-03\", \"close\": 1}, {\"date\": \"2024-01-02\", \"close\": 2}]";
    fail_in_turn(".json", json, strlen(json), GK_OK);
}

static void binary_files(void **state)
{
    (void)state;
    const char array[] = "\x93NUMPY\1\0\x35\0{'descr':'|u1','fortran_order':False,'shape':(2,2),}\n\1\2\3\4";
    fail_in_turn(".npy", array, sizeof array - 1, GK_OK);
    fail_in_turn(".bin", (const float[]){1, 2, 3}, 12, GK_OK);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(text_files), cmocka_unit_test(panels),
                                       cmocka_unit_test(binary_files)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
#endif
