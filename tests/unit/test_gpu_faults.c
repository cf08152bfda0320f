/* The GPU modes on a machine where something is missing or goes wrong, played by mock_cuda.c. */
#include "tests/support/mock_machine.h"

/* `auto` reckons with the longest loop of any lane, and so chooses jit. The lanes of this shard are brief. */
static const trial heavy = {"param n = [1, 16e6]; param k = 1..128\ny = close\n"
                            "for j in 1..n { y = sin(exp(cos(tanh(log(y * y + k) ** y)) + j)) }\nout y",
                            TRIAL_RUN,
                            {"threads", "1", "shard", "0/4", "tile-bars", "24"}};

static void leaves_nothing(const outcome *o)
{
    if (mock.handles) fail_msg("%ld CUDA handles are left after: %s", mock.handles, o->error);
    assert_int_equal(mock.current, MOCK_NO_DEVICE);
    if (o->status && !strstr(o->error, "out of memory")) assert_has(o->error, "--mode");
    empty_scratch_cache();
}

static void each_cuda_call_can_fail(void **state)
{
    (void)state;
    mock.fails = is_its_turn;
    mock.failure = cudaErrorUnknown;
    for (size_t m = 0; m < GK_COUNT(modes); m++)
        for (const trial *t = trials; t->source; t++)
            if (t->kind != TRIAL_EMIT) assert_true(fail_in_turn(t, modes[m], false, leaves_nothing) > 10);
}

static void each_allocation_can_fail(void **state)
{
    (void)state;
    for (size_t m = 0; m < GK_COUNT(modes); m++)
        for (const trial *t = trials; t->source; t++)
            assert_true(fail_in_turn(t, modes[m], true, leaves_nothing) > 10);
}

static void auto_survives_most_calls_that_fail(void **state)
{
    (void)state;
    mock.fails = is_its_turn;
    mock.failure = cudaErrorMemoryAllocation;
    assert_string_equal(attempt(&heavy, "auto").mode, "jit");
    assert_true(3 * fail_in_turn(&heavy, "auto", false, leaves_nothing) <
                fail_in_turn(&heavy, "jit", false, leaves_nothing));
}

/* A mode that is named is refused with `words`, and `auto` gives the same answer in `instead`. */
static outcome refused(const char *mode, const char *words, const char *instead)
{
    outcome named = attempt(&heavy, mode), chosen = attempt(&heavy, "auto");
    assert_int_equal(named.status, GK_BAD_MACHINE);
    assert_has(named.error, words);
    assert_int_equal(mock.unread, cudaSuccess); /* the host's own CUDA calls would find it */
    assert_int_equal(chosen.status, GK_OK);
    assert_string_equal(chosen.mode, instead);
    assert_int_equal(chosen.digest, attempt(&heavy, "cpu").digest);
    leaves_nothing(&named);
    return chosen;
}

static void without_a_driver_or_a_gpu(void **state)
{
    (void)state;
    for (size_t m = 0; m < GK_COUNT(modes); m++) {
        mock.start = cudaErrorInsufficientDriver;
        mock.driver = 0;
        assert_string_equal(refused(modes[m], "no NVIDIA driver on this machine; install one", "cpu").notices,
                            "");
        mock.driver = 11040;
        assert_has(
            refused(modes[m], "is for CUDA 11.4", "cpu").notices,
            "warning: running in the cpu mode, since the jit mode cannot start: the NVIDIA driver is for");
        mock.start = cudaErrorNoDevice;
        assert_string_equal(refused(modes[m], "check CUDA_VISIBLE_DEVICES", "cpu").notices, "");
    }
}

static void without_nvrtc(void **state)
{
    (void)state;
    mock.no_nvrtc = true;
    assert_has(refused("jit", "put its folder on LD_LIBRARY_PATH", "interp").notices, "run pip install");
    mock_reset();
    mock.broken_nvrtc = true;
    assert_has(refused("jit", "the mock's log", "interp").notices, "carrying on in the interp mode");
}

static void on_a_full_gpu(void **state)
{
    (void)state;
    mock.memory = 100;
    for (size_t m = 0; m < GK_COUNT(modes); m++)
        assert_has(refused(modes[m], "the GPU is out of memory; stop what else is using it", "cpu").notices,
                   "carrying on in the cpu mode");
}

static void a_nearly_full_gpu_takes_smaller_tiles(void **state)
{
    (void)state;
    const trial wide = {
        "param k = 1..20000; var y = 0; y += close * k; result y", TRIAL_RUN, {"threads", "1"}};
    mock.memory = 100000;
    for (size_t m = 0; m < GK_COUNT(modes); m++)
        assert_int_equal(attempt(&wide, modes[m]).digest, attempt(&wide, "cpu").digest);
}

/* A parameter's values take 8 bytes a lane. The first trial's are uploaded in one piece, and the second's in
 * two. */
static void many_lanes_are_uploaded_through_pinned_memory(void **state)
{
    (void)state;
    const trial one = {"param a = 1..400; param b = 1..400; result y = close * a + b",
                       TRIAL_RUN,
                       {"threads", "1"}},
                two = {"param a = 1..1500; param b = 1..1500; result y = close * a + b",
                       TRIAL_RUN,
                       {"threads", "3"}};
    trial_bars = 2;
    assert_int_equal(attempt(&two, "jit").digest, attempt(&two, "cpu").digest);
    assert_in_range(mock.most_pinned, 1 << 20, 16 << 20);
    mock.fails = is_its_turn;
    mock.failure = cudaErrorUnknown;
    assert_true(fail_in_turn(&one, "jit", false, leaves_nothing) > 10);
}

/* The mock's card holds two blocks, and the sine makes a bar costly enough for short turns. */
static void lanes_beyond_a_wave_take_turns(void **state)
{
    (void)state;
    const trial saturation_lanes = {
        "param k = 1..700; var y = 0\ny = sin(y + close * k) ** 3 + tan(y[2] > 0) + exp(y / "
        "k)\nresult y; result z = y[9]",
        TRIAL_RUN,
        {"threads", "1"}};
    for (size_t m = 0; m < GK_COUNT(modes); m++) {
        long launches[2];
        for (int i = 0; i < 2; i++) {
            trial_bars = i ? 1001 : TRIAL_BARS;
            mock.launches = 0;
            outcome o = attempt(&saturation_lanes, modes[m]);
            assert_int_equal(o.status, GK_OK);
            assert_int_equal(o.digest, attempt(&saturation_lanes, "cpu").digest);
            launches[i] = mock.launches;
        }
        assert_true(launches[1] >= launches[0] + 5);
    }
}

static void a_damaged_cache_is_compiled_again(void **state)
{
    (void)state;
    uint64_t wanted = attempt(&heavy, "jit").digest;
    attempt(&heavy, "jit");
    assert_int_equal(mock.compiles, 1);
    glob_t entries = scratch_entries();
    for (size_t i = 0; i < entries.gl_pathc; i++) assert_int_equal(truncate(entries.gl_pathv[i], 100), 0);
    globfree(&entries);
    assert_int_equal(attempt(&heavy, "jit").digest, wanted);
    attempt(&heavy, "jit");
    assert_int_equal(mock.compiles, 2);
}

static void a_cache_that_cannot_be_written_gets_one_warning(void **state)
{
    (void)state;
    setenv("GK_CACHE_DIR", "/dev/null/gk", 1);
    outcome o = attempt(&trials[1], "jit");
    assert_int_equal(o.digest, attempt(&trials[1], "cpu").digest);
    const char *advice = "set GK_CACHE_DIR to a folder that can be written";
    assert_has(o.notices, advice);
    assert_null(strstr(strstr(o.notices, advice) + 1, advice));
}

/* The mock hands the cache the source in place of a cubin. A trial's program and data are zebras too. */
static void no_name_reaches_the_generated_code(void **state)
{
    (void)state;
    const trial named = {
        "param zebra1 = 1..2 # zebra\nfn zebra2(zebra3) { var zebra4 = 0; zebra4 += zebra3; "
        "return zebra4 }\nout zebra5 = zebra2(zebra_column * zebra1)\nresult zebra6 = zebra5",
        TRIAL_RUN,
        {"series", "1"}};
    assert_int_equal(attempt(&named, "jit").status, GK_OK);
    static char code[1 << 20];
    size_t size = 0;
    glob_t entries = scratch_entries();
    for (size_t i = 0; i < entries.gl_pathc; i++) {
        FILE *file = fopen(entries.gl_pathv[i], "rb");
        size += fread(code + size, 1, sizeof code - size, file);
        fclose(file);
    }
    globfree(&entries);
    assert_non_null(memmem(code, size, "gk_routine_0", strlen("gk_routine_0")));
    assert_null(memmem(code, size, "ebra", strlen("ebra")));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, fresh_machine, remove_scratch_cache)

int main(void)
{
    const struct CMUnitTest tests[] = {TEST(each_cuda_call_can_fail),
                                       TEST(each_allocation_can_fail),
                                       TEST(auto_survives_most_calls_that_fail),
                                       TEST(without_a_driver_or_a_gpu),
                                       TEST(without_nvrtc),
                                       TEST(on_a_full_gpu),
                                       TEST(a_nearly_full_gpu_takes_smaller_tiles),
                                       TEST(many_lanes_are_uploaded_through_pinned_memory),
                                       TEST(lanes_beyond_a_wave_take_turns),
                                       TEST(a_damaged_cache_is_compiled_again),
                                       TEST(a_cache_that_cannot_be_written_gets_one_warning),
                                       TEST(no_name_reaches_the_generated_code)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
