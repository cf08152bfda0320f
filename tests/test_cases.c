/* Runs text cases (see case_file.h) on several engines, each in several variants.
 *
 *     test_cases [-e ENGINE]... [-s STRIDE] [-f FIRST] [-v VARIANTS] [FILE...]
 *
 * It takes every STRIDE-th case from the FIRST, counted from 0, and the first VARIANTS variants. By default
 * the engines are cpu and host-interp, and the files are tests/cases and the language's manual. `cpu` always
 * runs, as the bits that the others must match. The exit status is 77 if an engine named needs a GPU and
 * there is none. */
#include "case_run.h"
#include "host_engines.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { EXIT_USAGE = 2, EXIT_SKIP = 77 };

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
    {"small tiles", {"tile-lanes", "37", "tile-bars", "5", "threads", "3", NULL}, false, false},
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
    bool chosen[ENGINES];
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
    for (int option; (option = getopt(argc, argv, "e:s:f:v:")) != -1;) {
        switch (option) {
        case 'e':
            if (!choose_engine(s, optarg)) return false;
            named = true;
            break;
        case 's': s->stride = strtol(optarg, NULL, 10); break;
        case 'f': s->first = strtol(optarg, NULL, 10); break;
        case 'v': s->variants = strtol(optarg, NULL, 10); break;
        default: return false;
        }
    }
    if (!named) s->chosen[HOST_INTERP] = true;
    return s->stride > 0 && s->first >= 0 && s->variants > 0 && s->variants <= VARIANTS;
}

static bool machine_lacks(gk_context *ctx, const char *mode)
{
    static const char source[] = "x = close";
    static const double close = 1;
    gk_table *data = NULL;
    gk_program *program = NULL;
    gk_job *job = NULL;
    gk_result *result = NULL;
    gk_status status = gk_table_new(ctx, "probe", 1, &data);
    if (status == GK_OK) status = gk_table_add(data, "close", GK_F64, &close);
    if (status == GK_OK) status = gk_compile(ctx, "probe", source, strlen(source), &program);
    if (status == GK_OK) status = gk_job_new(program, &job);
    if (status == GK_OK) status = gk_job_set(job, "mode", mode);
    if (status == GK_OK) status = gk_run(job, &data, 1, &result);
    if (status == GK_BAD_MACHINE) printf("skipped: %s\n", gk_error(ctx));
    gk_result_free(result);
    gk_job_free(job);
    gk_program_free(program);
    gk_table_free(data);
    return status == GK_BAD_MACHINE;
}

/* Stops at a case's first failure, since the other runs would mostly repeat it. */
static bool passes(const suite *s, const test_case *c)
{
    gk_result *first = NULL;
    bool passed = true;
    for (int e = 0; e < ENGINES; e++)
        for (long v = 0; passed && s->chosen[e] && v < s->variants; v++)
            passed = case_run(s->ctx, c, &engines[e], &variants[v], &first);
    gk_result_free(first);
    return passed;
}

static void run_file(suite *s, const char *path)
{
    case_file file;
    long before = s->seen;
    test_case c;
    for (bool open = case_file_open(&file, path); open && case_read(&file, &c); s->seen++) {
        if (s->seen >= s->first && (s->seen - s->first) % s->stride == 0) {
            s->ran++;
            s->failed += !passes(s, &c);
        }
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
        if (s->chosen[e] && machine_lacks(s->ctx, engines[e].mode)) return EXIT_SKIP;
    for (int i = 0; i < count; i++) run_file(s, paths[i]);
    if (count == 0) {
        glob_t found = {0};
        (void)glob("{tests/cases/*.gk,docs/language.md,docs/indicators.md,docs/tables.md}",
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
        printf("usage: %s [-e ENGINE]... [-s STRIDE] [-f FIRST] [-v 1..%d] [FILE...]\nengines:", argv[0],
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
