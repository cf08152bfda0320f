/* Runs cases (see case_file.h) on several engines, each in several variants.
 *
 *     test_cases [-e ENGINE]... [-s STRIDE] [-f FIRST] [-v VARIANTS] [-m] [FILE...]
 *
 *     -e  adds an engine; the default is host-interp. cpu always runs, and the others must match its bits.
 *     -s  takes only every STRIDE-th case, starting at number FIRST (-f), counted from 0.
 *     -v  takes only the first VARIANTS of the variants below.
 *     -m  cuts each case's data into many symbols, and compares their run with each symbol's run alone, in
 *         place of comparing with what the case expects.
 *
 * The default files are those in tests/cases, and the pages of the manual that have cases. */
#include "tests/cases/runner/case_alone.h"
#include "tests/cases/runner/case_run.h"
#include "tests/support/host_engines.h"
#include "tests/support/need_gpu.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { EXIT_USAGE = 2 };

enum { CPU, HOST_INTERP, HOST_JIT, INTERP, JIT, ENGINES };
static const case_engine engines[ENGINES] = {
    [CPU] = {"cpu", "cpu", NULL},
    [HOST_INTERP] = {"host-interp", "cpu", use_host_interp},
    [HOST_JIT] = {"host-jit", "cpu", use_host_jit},
    [INTERP] = {"interp", "interp", NULL},
    [JIT] = {"jit", "jit", NULL},
};

static const case_variant variants[] = {
    {"plain", {"threads", "1", NULL}, false, false},
    {"small tiles",
     {"tile-lanes", "37", "tile-bars", "5", "threads", "3", "device", "0,0", NULL},
     false,
     false},
    {"unoptimized", {"optimize", "0", "threads", "1", NULL}, false, false},
    {"results only", {"tile-lanes", "101", "tile-bars", "1", "threads", "2", NULL}, true, false},
    {"unoptimized, tiny tiles",
     {"optimize", "0", "tile-lanes", "3", "tile-bars", "7", "threads", "2", NULL},
     false,
     false},
    {"streamed", {"threads", "1", NULL}, false, true},
};
enum { VARIANTS = sizeof variants / sizeof *variants };

typedef struct {
    gk_context *ctx;
    bool chosen[ENGINES], many_symbols;
    long stride, first, variants;
    long seen, ran, failed;
} suite;

static bool choose_engine(suite *s, const char *name)
{
    for (int i = 0; i < ENGINES; i++) {
        if (strcmp(engines[i].name, name) != 0) continue;
        s->chosen[i] = true;
        return true;
    }
    return false;
}

static bool read_options(suite *s, int argc, char **argv)
{
    bool named = false;
    for (int option; (option = getopt(argc, argv, "e:s:f:v:m")) != -1;) {
        switch (option) {
        case 'e':
            if (!choose_engine(s, optarg)) return false;
            named = true;
            break;
        case 's': s->stride = strtol(optarg, NULL, 10); break;
        case 'f': s->first = strtol(optarg, NULL, 10); break;
        case 'v': s->variants = strtol(optarg, NULL, 10); break;
        case 'm': s->many_symbols = true; break;
        default: return false;
        }
    }
    if (!named) s->chosen[HOST_INTERP] = true;
    return s->stride > 0 && s->first >= 0 && s->variants > 0 && s->variants <= VARIANTS;
}

/* Stops at a case's first failure, since the other runs would mostly repeat it. */
static void run_case(suite *s, const test_case *c)
{
    gk_result *first = NULL;
    bool passed = true;
    for (int e = 0; e < ENGINES; e++)
        for (long v = 0; passed && s->chosen[e] && v < s->variants; v++)
            passed = case_run(s->ctx, c, &engines[e], &variants[v], &first) &&
                     (v > 0 || case_lines_match(s->ctx, c, &engines[e], &variants[v]));
    gk_result_free(first);
    s->ran++;
    s->failed += !passed;
}

static void run_with_many_symbols(suite *s, const test_case *c)
{
    case_symbols symbols;
    if (case_symbols_make(&symbols, s->ctx, c)) {
        bool passed = true;
        for (int e = 0; e < ENGINES; e++)
            for (long v = 0; passed && s->chosen[e] && v < s->variants && !variants[v].streamed; v++)
                passed = case_symbols_match(&symbols, &engines[e], &variants[v]);
        s->ran++;
        s->failed += !passed;
    }
    case_symbols_free(&symbols);
}

static void run_file(suite *s, const char *path)
{
    case_file file;
    long before = s->seen;
    test_case c;
    for (bool open = case_file_open(&file, path); open && case_read(&file, &c); s->seen++) {
        if (s->seen >= s->first && (s->seen - s->first) % s->stride == 0)
            (s->many_symbols ? run_with_many_symbols : run_case)(s, &c);
        case_free(&c);
    }
    case_file_close(&file);
    if (s->seen == before) {
        printf("%s: no cases could be read\n", path);
        s->failed++;
    }
}

static int run_suite(suite *s, char *const *paths, int count)
{
    for (int e = INTERP; e < ENGINES; e++)
        if (s->chosen[e]) need_gpu(engines[e].mode);
    for (int i = 0; i < count; i++) run_file(s, paths[i]);
    if (count == 0) {
        glob_t found = {0};
        (void)glob("{tests/cases/*.gk,docs/language.md,docs/indicators.md,docs/orders.md,docs/tables.md,docs/"
                   "portfolios.md}",
                   GLOB_BRACE | GLOB_NOCHECK, NULL, &found);
        for (size_t i = 0; i < found.gl_pathc; i++) run_file(s, found.gl_pathv[i]);
        globfree(&found);
    }
    printf("%ld cases, %ld failed\n", s->ran, s->failed);
    return s->ran > 0 && s->failed == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

int main(int argc, char **argv)
{
    suite s = {.chosen[CPU] = true, .stride = 1, .variants = VARIANTS};
    if (!read_options(&s, argc, argv)) {
        printf("usage: %s [-e ENGINE]... [-s STRIDE] [-f FIRST] [-v 1..%d] [-m] [FILE...]\nengines:", argv[0],
               VARIANTS);
        for (int e = 0; e < ENGINES; e++) printf(" %s", engines[e].name);
        putchar('\n');
        return EXIT_USAGE;
    }
    (void)setvbuf(stdout, NULL, _IOLBF, 0);
    s.ctx = gk_context_new();
    if (!s.ctx) return EXIT_FAILURE;
    int status = run_suite(&s, argv + optind, argc - optind);
    gk_context_free(s.ctx);
    return status;
}
