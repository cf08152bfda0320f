/* Cards other than the one at hand, played by mock_cuda.c. */
#include "tests/support/mock_machine.h"

#include <math.h>

/* NVIDIA's published figures. A teraflop counts a fused multiply-add as two, and gk fuses none. */
static const struct {
    mock_card card;
    double f64_teraflops;
} models[] = {
    {{"H100", 90, 132, 1980, 2, .shared_kib = 200}, 33.5},
    {{"T4", 75, 40, 1590, 32, .shared_kib = 64}, 0.254},
    {{"RTX 3060", 86, 28, 1777, 64, .shared_kib = 99}, 0.199},
    {{"RTX 4090", 89, 128, 2520, 64, .shared_kib = 99}, 1.29},
    {{"RTX 5090", 120, 170, 2407, 64, .shared_kib = 99}, 1.64},
};
enum { H100, T4, RTX_3060, RTX_4090, RTX_5090 };

/* Sixteen operations on each bar, each of which needs the one before. */
#define TWO "y = y * close + k\n"
#define SIXTEEN TWO TWO TWO TWO TWO TWO TWO TWO
#define CHAIN "var y = 0\n" SIXTEEN "result y\n"
enum { CHAIN_OPERATIONS = 16 };

static void assert_as_on_cpu(const trial *t, const char *mode)
{
    const outcome o = attempt(t, mode);
    if (o.status) fail_msg("%s", o.error);
    assert_int_equal(o.digest, attempt(t, "cpu").digest);
    assert_int_equal(mock.handles, 0);
}

static void assert_trials_pass(void)
{
    for (size_t m = 0; m < GK_COUNT(modes); m++)
        for (const trial *t = trials; t->source; t++) assert_as_on_cpu(t, modes[m]);
}

static void each_card_gives_the_bits_of_the_cpu(void **state)
{
    (void)state;
    for (size_t i = 0; i < GK_COUNT(models); i++) {
        char target[32];
        snprintf(target, sizeof target, "-arch=sm_%d", models[i].card.architecture);
        mock.cards[0] = models[i].card;
        assert_trials_pass();
        assert_string_equal(mock.target, target);
    }
}

static void a_card_newer_than_nvrtc_gets_ptx(void **state)
{
    (void)state;
    mock.cards[0].architecture = 130;
    assert_as_on_cpu(trials, "jit");
    assert_string_equal(mock.target, "-arch=compute_120");
}

static void a_card_older_than_the_kernels_is_refused(void **state)
{
    (void)state;
    mock.cards[0] = (mock_card){"GTX 1080", 61, 20, 1733, 32, .shared_kib = 48};
    for (size_t m = 0; m < GK_COUNT(modes); m++)
        assert_has(attempt(trials, modes[m]).error,
                   "GPU 0, the GTX 1080, has compute capability 6.1, and this gk needs 7.5 or later");
    assert_int_equal(mock.started, 0);
}

static void a_card_needs_no_memory_pools(void **state)
{
    (void)state;
    mock.cards[0].no_pools = true;
    assert_trials_pass();
}

static void an_older_nvrtc_will_do(void **state)
{
    (void)state;
    static const int releases[] = {12010, 12060, 12080};
    for (size_t i = 0; i < GK_COUNT(releases); i++) {
        mock.nvrtc = releases[i];
        assert_as_on_cpu(trials, "jit");
    }
    assert_int_equal(mock.compiles, GK_COUNT(releases));
}

static void the_callers_device_stays_current(void **state)
{
    (void)state;
    mock.count = 3;
    for (int callers = MOCK_NO_DEVICE; callers < mock.count; callers++)
        for (const trial *t = trials; t->source; t++) {
            trial on_another = {t->source, t->kind, {"threads", "1", "device", "1"}};
            mock.current = callers;
            assert_as_on_cpu(&on_another, "interp");
            assert_int_equal(mock.current, callers);
        }
    assert_int_equal(mock.started, 1 << 1);
}

/* The seconds that the longest launch of CHAIN would take, at the card's full rate of f64. */
static double longest_launch(size_t model, bool watchdog, const char *mode)
{
    enum { LANES = 1000000 };
    char source[512];
    snprintf(source, sizeof source, "param k = 1..%d\n" CHAIN, LANES);
    const trial t = {source, TRIAL_RUN, {"threads", "1", "top", "1", "by", "y", "shard", "0/2"}};
    mock.cards[0] = models[model].card;
    mock.cards[0].watchdog = watchdog;
    mock.idle = true;
    mock.most_bars = 0;
    trial_bars = 1 << 16;
    assert_int_equal(attempt(&t, mode).status, GK_OK);
    return (double)LANES * mock.most_bars * CHAIN_OPERATIONS / (models[model].f64_teraflops / 2 * 1e12);
}

static void a_launch_takes_the_same_time_on_any_card(void **state)
{
    (void)state;
    for (size_t i = T4; i < GK_COUNT(models); i++)
        for (size_t m = 0; m < GK_COUNT(modes); m++) {
            assert_in_range(1e3 * longest_launch(i, false, modes[m]), 30, 100);
            assert_in_range(1e3 * longest_launch(i, true, modes[m]), 5, 25);
        }
}

/* A time tile is at least as long as the window. */
static void a_long_window_does_not_wake_the_watchdog(void **state)
{
    (void)state;
    const trial t = {"param k = 1..5000\n" CHAIN "result z = y + close[60000]", TRIAL_RUN, {"threads", "1"}};
    mock.cards[0] = models[RTX_3060].card;
    mock.cards[0].watchdog = mock.idle = true;
    trial_bars = 1 << 16;
    assert_int_equal(attempt(&t, "jit").status, GK_OK);
    assert_true(1e4 * mock.most_bars * CHAIN_OPERATIONS / (models[RTX_3060].f64_teraflops / 2 * 1e12) <
                0.025);
}

/* On a card this slow, every launch is of four bars. */
static void launches_cut_for_a_watchdog_give_the_same_bits(void **state)
{
    (void)state;
    const trial t = {
        "param n = 2..9; param k = 1..40\nvar runs = 0; runs += close > close[n]\n"
        "if close > sma(close, 50) and runs > k { long() } else if close > ema(close, n) { flat() }\n"
        "out x = runs + close[70]",
        TRIAL_RUN,
        {"threads", "1", "series", "1", "segments", "3"}};
    mock.cards[0] = (mock_card){"slow", 86, 1, 1, 1 << 20, 99, .watchdog = true};
    trial_bars = 150;
    for (size_t m = 0; m < GK_COUNT(modes); m++) assert_as_on_cpu(&t, modes[m]);
    assert_int_equal(mock.most_bars, 4);
}

static void lanes_made_ahead_give_the_same_bits(void **state)
{
    (void)state;
    static const char source[] = "param n = 2..30; param k = 1..40\nrequire n != k\n"
                                 "if close > sma(close, n) { long() }\nif bars_held >= k { flat() }";
    const trial kinds[] = {
        {source, TRIAL_RUN, {"tile-lanes", "70", "sample", "300", "top", "5", "by", "sharpe"}},
        {source, TRIAL_RUN, {"tile-lanes", "300", "tile-bars", "8", "series", "1"}},
        {source, TRIAL_RUN, {"tile-lanes", "200", "device", "0,0"}}};
    for (size_t i = 0; i < GK_COUNT(kinds); i++) assert_as_on_cpu(&kinds[i], "interp");
}

/* The host's two stages feed a window, a series of bits and each other. */
static void the_host_runs_its_stages_in_pieces_beside_the_gpu(void **state)
{
    (void)state;
    static const char source[] =
        "param k = 1..64\nslow = sma(ema(close, 9), 50)\n"
        "if rsi(slow + close[3], 2) < k and close > slow { long() }\nif bars_held >= 3 { flat() }";
    const trial kinds[] = {{source, TRIAL_ONE_SYMBOL, {0}},
                           {source, TRIAL_ONE_SYMBOL, {"tile-bars", "2500"}},
                           {source, TRIAL_RUN, {"series", "1"}}};
    trial_bars = 9000;
    for (size_t m = 0; m < GK_COUNT(modes); m++)
        for (size_t i = 0; i < GK_COUNT(kinds); i++) assert_as_on_cpu(&kinds[i], modes[m]);
    mock.launches = 0;
    assert_int_equal(attempt(kinds, "interp").status, GK_OK);
    const long in_pieces = mock.launches;
    mock.launches = 0, trial_bars = 1000;
    assert_int_equal(attempt(kinds, "interp").status, GK_OK);
    assert_true(in_pieces > mock.launches);
}

/* A program that looks ahead has shared stages even without the optimizer, which would merge the two
 * reads. */
static void a_routine_may_read_a_bit_twice(void **state)
{
    (void)state;
    const trial t = {"param n = 2..5; param k = 1..40\nup = close > sma(close, n)\n"
                     "var x = 0; var y = 0\nx += up ? k : 1\ny += up ? x : k\nresult x; result y\n"
                     "table taps = [1, 2]\nout z = fir(close, taps, center = 1)",
                     TRIAL_ONE_SYMBOL,
                     {"optimize", "0"}};
    assert_as_on_cpu(&t, "jit");
}

/* `auto` reckons with the longest loop of any lane, which makes this a second of work for an H100's
 * interpreter. The lanes of this shard are brief. */
static outcome run_auto(size_t model, const char *threads, const char *precision)
{
    const trial t = {"param n = [1, 2e5]; param k = 1..1e5\ny = close\nfor j in 1..n {" SIXTEEN "}\nresult y",
                     TRIAL_RUN,
                     {"threads", threads, "precision", precision, "shard", "0/4"}};
    mock.cards[0] = models[model].card;
    mock.idle = true;
    mock.started = 0;
    const outcome o = attempt(&t, "auto");
    assert_int_equal(o.status, GK_OK);
    empty_scratch_cache();
    return o;
}

static void auto_follows_the_card(void **state)
{
    (void)state;
    for (size_t i = 0; i < GK_COUNT(models); i++) {
        const bool loses_to_32_cores = i == T4 || i == RTX_3060;
        assert_string_equal(run_auto(i, "32", "f64").mode, loses_to_32_cores ? "cpu"
                                                           : i == H100       ? "jit"
                                                                             : "interp");
        assert_int_equal(mock.started, !loses_to_32_cores);
        assert_string_not_equal(run_auto(i, "2", "f64").mode, "cpu");
        assert_string_not_equal(run_auto(i, "32", "f32").mode, "cpu");
        if (i == H100) continue; /* its time is mostly that of starting */
        const double on_t4 = run_auto(T4, "2", "f64").jit_estimate * models[T4].f64_teraflops;
        assert_in_range(100 * run_auto(i, "2", "f64").jit_estimate * models[i].f64_teraflops / on_t4, 90,
                        120);
    }
}

/* `auto` plans a strategy with the native account, which the code in the cache does not have. */
static void auto_knows_that_a_strategy_is_compiled(void **state)
{
    (void)state;
    static const char source[] = "param k = 1..600\nif close > k { long() } else { flat() }";
    static const trial cheap = {source, TRIAL_ONE_SYMBOL, {"fee", "0.001"}},
                       dear = {source, TRIAL_ONE_SYMBOL, {"fee", "0.002"}};
    mock.idle = true;
    const double cold = attempt(&cheap, "auto").jit_estimate;
    assert_int_equal(attempt(&cheap, "jit").status, GK_OK);
    assert_true(attempt(&cheap, "auto").jit_estimate < cold - 0.2);
    assert_true(attempt(&dear, "auto").jit_estimate == cold);
}

static bool never_called(void)
{
    fail_msg("CUDA was called");
    return false;
}

static void a_small_job_asks_for_no_card(void **state)
{
    (void)state;
    mock.fails = never_called;
    assert_string_equal(attempt(trials, "auto").mode, "cpu");
}

/* ---- Several cards ---- */

static trial on_gpus(trial t, const char *gpus)
{
    const char **end = t.options;
    while (*end) end += 2;
    end[0] = "device";
    end[1] = gpus;
    return t;
}

static const trial sweep = {"param k = 1..600\n" CHAIN, TRIAL_RUN, {"threads", "1", "tile-bars", "8"}};

static void several_cards_give_the_bits_of_the_cpu(void **state)
{
    (void)state;
    static const char *const lists[] = {"0,0", "2,0", "all"};
    mock.count = 3;
    mock.cards[0] = models[T4].card;
    mock.cards[1] = models[RTX_5090].card;
    mock.cards[2] = models[RTX_3060].card;
    for (size_t i = 0; i < GK_COUNT(lists); i++)
        for (size_t m = 0; m < GK_COUNT(modes); m++)
            for (const trial *t = trials; t->source; t++) {
                const trial spread = on_gpus(*t, lists[i]);
                assert_as_on_cpu(&spread, modes[m]);
                assert_int_equal(mock.current, MOCK_NO_DEVICE);
            }
    const trial on_two = on_gpus(sweep, "2,0");
    assert_string_equal(attempt(&on_two, "jit").device, "RTX 3060 + T4");
}

static const trial search = {
    "if close > sma(close, between(2, 9)) and close > close[between(1, 9)] { long() }\n"
    "if bars_held > between(1, 9) { flat() }",
    TRIAL_ONE_SYMBOL,
    {"threads", "1", "search", "256", "by", "sharpe", "top", "3"}};

static void a_search_uses_every_card(void **state)
{
    (void)state;
    const trial spread = on_gpus(search, "all");
    mock.count = 3;
    for (size_t m = 0; m < GK_COUNT(modes); m++) assert_as_on_cpu(&spread, modes[m]);
    assert_int_equal(mock.most_busy, 3);
}

static void cards_work_at_once_and_in_proportion_to_their_speeds(void **state)
{
    (void)state;
    const trial t = on_gpus((trial){"param k = 1..100000\n" CHAIN, TRIAL_RUN, {"threads", "1"}}, "all");
    mock.count = 2;
    mock.cards[0] = models[T4].card;
    mock.cards[1] = models[RTX_4090].card;
    mock.idle = true;
    assert_int_equal(attempt(&t, "jit").status, GK_OK);
    assert_int_equal(mock.most_busy, 2);
    const double wanted = models[RTX_4090].f64_teraflops / models[T4].f64_teraflops;
    assert_in_range(100 * mock.threads_on[1] / mock.threads_on[0], 95 * wanted, 105 * wanted);
}

static void auto_counts_every_card(void **state)
{
    (void)state;
    const trial one = {"param k = 1..3e6\ny = close\nfor j in 1..1e4 { y = y * close + k }\nresult y",
                       TRIAL_RUN,
                       {"threads", "1", "top", "1", "by", "y", "shard", "0/16"}},
                four = on_gpus(one, "all");
    mock.count = 4;
    mock.idle = true;
    for (int i = 0; i < mock.count; i++)
        mock.cards[i] = (mock_card){"slow", 86, 1, 100, 64, .shared_kib = 99};
    assert_in_range(10 * attempt(&one, "jit").jit_estimate / attempt(&four, "jit").jit_estimate, 38, 40);
}

static bool fails_on_the_second_card(void)
{
    return mock.current == 1 && is_its_turn();
}

static void names_the_second_card(const outcome *o)
{
    assert_int_equal(mock.handles, 0);
    if (o->status) assert_has(o->error, "on GPU 1: ");
    empty_scratch_cache();
}

/* fail_in_turn checks that each run either fails or has the answer of every lane. */
static void a_failure_on_one_card_loses_no_lanes(void **state)
{
    (void)state;
    const trial spread[] = {on_gpus(sweep, "0,1"), on_gpus(search, "0,1")};
    mock.count = 2;
    mock.fails = fails_on_the_second_card;
    mock.failure = cudaErrorUnknown;
    for (size_t i = 0; i < GK_COUNT(spread); i++)
        assert_true(fail_in_turn(&spread[i], "interp", false, names_the_second_card) > 20);
}

static void a_list_of_cards_is_checked(void **state)
{
    (void)state;
    static const char *const wrong[] = {"",      "0,",  ",0",   "0,-1", "0.5",
                                        "all,1", "0 1", "0..1", "any",  "0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0"};
    for (size_t i = 0; i < GK_COUNT(wrong); i++) {
        const trial t = on_gpus(sweep, wrong[i]);
        assert_has(attempt(&t, "interp").error, "--device takes");
    }
    const trial most = on_gpus(sweep, "0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0"), absent = on_gpus(sweep, "0,1");
    assert_as_on_cpu(&most, "interp");
    assert_has(attempt(&absent, "interp").error, "there is no GPU 1");
}

/* ---- gk_devices ---- */

static void add_line(void *lines, const char *name, const char *text)
{
    sprintf(strchr(lines, 0), "%s: %s\n", name, text);
}

static const char *described(void)
{
    static char lines[8192];
    gk_context *ctx = gk_context_new();
    *lines = 0;
    assert_int_equal(gk_devices(ctx, add_line, lines), GK_OK);
    gk_context_free(ctx);
    assert_int_equal(mock.handles, 0);
    return lines;
}

static void the_description_says_what_runs_and_why_not(void **state)
{
    (void)state;
    assert_has(described(), "compute capability 7.5 or later; machine code for 8.0, 9.0\n");
    assert_has(described(), "cpu: ready\ninterp: ready\njit: ready\n");
    mock.count = 3;
    mock.cards[0] = models[RTX_4090].card;
    mock.cards[0].watchdog = true;
    mock.cards[1] = (mock_card){"GTX 1080", 61, 20, 1733, 32, .shared_kib = 48};
    mock.cards[2] = models[RTX_5090].card;
    mock.no_nvrtc = true;
    const char *lines = described();
    assert_has(lines, "gpu 0: RTX 4090, compute capability 8.9, 128 processors, 1 GiB, f64 at 1/64 of f32, "
                      "with a display's watchdog\n");
    assert_has(lines, "1/64 of f32; the driver compiles gk's PTX for it");
    assert_has(lines, "nvrtc: not found");
    assert_has(lines,
               "interp on gpu 0: ready\ninterp on gpu 1: GPU 1, the GTX 1080, has compute capability 6.1");
    assert_has(lines, "jit on gpu 2: the jit mode needs libnvrtc");
    mock.start = cudaErrorInsufficientDriver;
    mock.driver = 0;
    assert_has(described(), "driver: not found\n");
    assert_has(described(), "cpu: ready\ninterp: there is no NVIDIA driver on this machine; install one");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, fresh_machine, remove_scratch_cache)

int main(void)
{
    const struct CMUnitTest tests[] = {TEST(each_card_gives_the_bits_of_the_cpu),
                                       TEST(a_card_newer_than_nvrtc_gets_ptx),
                                       TEST(a_card_older_than_the_kernels_is_refused),
                                       TEST(a_card_needs_no_memory_pools),
                                       TEST(an_older_nvrtc_will_do),
                                       TEST(the_callers_device_stays_current),
                                       TEST(a_launch_takes_the_same_time_on_any_card),
                                       TEST(a_long_window_does_not_wake_the_watchdog),
                                       TEST(launches_cut_for_a_watchdog_give_the_same_bits),
                                       TEST(lanes_made_ahead_give_the_same_bits),
                                       TEST(the_host_runs_its_stages_in_pieces_beside_the_gpu),
                                       TEST(a_routine_may_read_a_bit_twice),
                                       TEST(auto_follows_the_card),
                                       TEST(auto_knows_that_a_strategy_is_compiled),
                                       TEST(a_small_job_asks_for_no_card),
                                       TEST(several_cards_give_the_bits_of_the_cpu),
                                       TEST(a_search_uses_every_card),
                                       TEST(cards_work_at_once_and_in_proportion_to_their_speeds),
                                       TEST(auto_counts_every_card),
                                       TEST(a_failure_on_one_card_loses_no_lanes),
                                       TEST(a_list_of_cards_is_checked),
                                       TEST(the_description_says_what_runs_and_why_not)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
