/* The cache of compiled kernels never gives wrong bytes, whatever happens to its folder. */
#include "tests/support/scratch_cache.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

enum { SIZE = 100000, PROCESSES = 16, NOBODY = 65534 };

/* Nothing here runs out of memory, so the task never unwinds. */
static gk_task task;

static gk_cache_key key_of(int number)
{
    return gk_cache_mix((gk_cache_key){0}, &number, sizeof number);
}

static const char *bytes_of(int number)
{
    static char bytes[SIZE];
    return memset(bytes, number, SIZE);
}

static const char *put(int number)
{
    return gk_cache_write(&task, key_of(number), bytes_of(number), SIZE);
}

typedef enum { ABSENT, RIGHT, WRONG } finding;

static finding get(int number)
{
    size_t size = 0;
    const char *bytes = gk_cache_read(&task, key_of(number), &size);
    finding found = !bytes ? ABSENT : size == SIZE && !memcmp(bytes, bytes_of(number), SIZE) ? RIGHT : WRONG;
    gk_arena_free(&task.arena);
    return found;
}

static const char *path_of(int number)
{
    gk_cache_key key = key_of(number);
    return gk_format(&task, "%s/%016llx%016llx.gkc", scratch_cache, (unsigned long long)key.high,
                     (unsigned long long)key.low);
}

static void start_child(bool (*succeeds)(int), int number)
{
    pid_t child = fork();
    assert_true(child >= 0);
    if (!child) _exit(!succeeds(number));
}

static void wait_for_children(void)
{
    for (int status; wait(&status) > 0;) assert_int_equal(status, 0);
}

static void damage_is_noticed_and_mended(void **state)
{
    (void)state;
    static const off_t places[] = {0, 15, 16, SIZE / 2, SIZE + 15, SIZE + 16};
    for (size_t i = 0; i < 2 * GK_COUNT(places) - 1; i++) {
        assert_null(put(1));
        assert_int_equal(get(1), RIGHT);
        int file = open(path_of(1), O_WRONLY);
        assert_true(i % 2 ? !ftruncate(file, places[i / 2]) : pwrite(file, "?", 1, places[i / 2]) == 1);
        close(file);
        assert_int_equal(get(1), ABSENT);
    }
}

static void a_stray_file_is_no_entry(void **state)
{
    (void)state;
    assert_null(put(1));
    assert_int_equal(rename(path_of(1), path_of(2)), 0);
    assert_int_equal(mkfifo(path_of(3), 0600), 0);
    assert_int_equal(mkdir(path_of(4), 0700), 0);
    assert_non_null(put(4));
    for (int number = 1; number <= 4; number++) assert_int_equal(get(number), ABSENT);
    assert_int_equal(empty_scratch_cache(), 3);
}

/* Runs in a child process. Root may write anywhere, so the child first becomes another user. */
static bool reads_but_cannot_write(int number)
{
    if (!geteuid() && setuid(NOBODY)) return false;
    const char *complaint = put(number + 1);
    return complaint && strstr(complaint, "Permission denied") && get(number) == RIGHT;
}

static void a_read_only_cache_still_serves(void **state)
{
    (void)state;
    assert_null(put(1));
    assert_int_equal(chmod(path_of(1), 0444) | chmod(scratch_cache, 0555), 0);
    start_child(reads_but_cannot_write, 1);
    wait_for_children();
    assert_int_equal(chmod(scratch_cache, 0700), 0);
}

static bool runs_out_of_room(int number)
{
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){SIZE / 2, SIZE / 2});
    const char *complaint = put(number);
    return complaint && strstr(complaint, "No space left");
}

static void a_full_disk_is_left_no_part_of_an_entry(void **state)
{
    (void)state;
    start_child(runs_out_of_room, 1);
    wait_for_children();
    assert_int_equal(empty_scratch_cache(), 0);
}

static void trimming_keeps_the_last_used_and_the_users_own(void **state)
{
    (void)state;
    for (int number = 1; number <= 5; number++) {
        assert_null(put(number));
        assert_int_equal(
            utimensat(AT_FDCWD, path_of(number), (struct timespec[]){{number, 0}, {number, 0}}, 0), 0);
    }
    assert_int_equal(link(path_of(2), gk_format(&task, "%s/notes.gkc", scratch_cache)), 0);
    assert_int_equal(get(1), RIGHT);
    setenv("GK_CACHE_MB", "0.35", 1);
    gk_cache_trim(&task);
    for (int number = 1; number <= 5; number++)
        assert_int_equal(get(number), number == 2 || number == 3 ? ABSENT : RIGHT);
    assert_int_equal(empty_scratch_cache(), 4);
}

static bool works_among_others(int process)
{
    for (int round = 0; round < 40; round++) {
        int number = (process + round) % 6;
        if (get(number) == WRONG || put(number) || get(number) == WRONG) return false;
        gk_cache_trim(&task);
    }
    return true;
}

static void sixteen_processes_share_it(void **state)
{
    (void)state;
    setenv("GK_CACHE_MB", "0.35", 1);
    for (int process = 0; process < PROCESSES; process++) start_child(works_among_others, process);
    wait_for_children();
    int kept = 0;
    for (int number = 0; number < 6; number++) kept += get(number) == RIGHT;
    assert_in_range(kept, 1, 3);
    assert_int_equal(empty_scratch_cache(), kept);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, use_scratch_cache, remove_scratch_cache)

int main(void)
{
    const struct CMUnitTest tests[] = {TEST(damage_is_noticed_and_mended),
                                       TEST(a_stray_file_is_no_entry),
                                       TEST(a_read_only_cache_still_serves),
                                       TEST(a_full_disk_is_left_no_part_of_an_entry),
                                       TEST(trimming_keeps_the_last_used_and_the_users_own),
                                       TEST(sixteen_processes_share_it)};
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    gk_arena_free(&task.arena);
    return failed;
}
