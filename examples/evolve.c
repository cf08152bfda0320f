/* A genetic search for a strategy:  example_evolve DATA
 *
 * Each generation is one population, with a program for each genome. All runs use the same table of prices,
 * so it is uploaded to a GPU only once. The score is in-sample: test a winner on other data before believing
 * it. */
#include <gk.h>

#include <stdio.h>
#include <stdlib.h>

enum { POPULATION = 200, PARENTS = 20, GENERATIONS = 8, LINE = 128 };
enum { LEFT, LEFT_LENGTH, RIGHT, RIGHT_LENGTH, OTHERWISE, GENES };

static const char *const functions[] = {"sma", "ema", "wma", "highest", "lowest", "linearreg"};
static const char *const exits[] = {"flat", "short"};
static const unsigned choices[GENES] = {6, 100, 6, 100, 2};

typedef struct {
    unsigned gene[GENES];
} genome;

static gk_context *ctx;

static void must(gk_status status)
{
    if (status == GK_OK) return;
    fprintf(stderr, "%s\n", gk_error(ctx));
    exit((int)status);
}

static unsigned random_below(unsigned limit)
{
    static uint32_t state = 1;
    state = state * 1664525 + 1013904223;
    return (state >> 8) % limit;
}

static size_t write_program(char *line, genome g)
{
    return (size_t)snprintf(line, LINE, "if %s(close, %u) > %s(close, %u) { long() } else { %s() }\n",
                            functions[g.gene[LEFT]], g.gene[LEFT_LENGTH] + 2, functions[g.gene[RIGHT]],
                            g.gene[RIGHT_LENGTH] + 2, exits[g.gene[OTHERWISE]]);
}

/* Writes the best genomes to `parents`, best first, and gives the first one's score. */
static double select_parents(gk_table *prices, const genome *all, genome *parents)
{
    static char source[POPULATION * LINE];
    char top[16];
    size_t length = 0;
    for (int i = 0; i < POPULATION; i++) length += write_program(source + length, all[i]);
    snprintf(top, sizeof top, "%d", PARENTS);

    gk_program *population;
    gk_job *job;
    gk_result *result;
    must(gk_compile_population(ctx, "generation", source, length, &population));
    must(gk_job_new(population, &job));
    must(gk_job_set(job, "fee", "0.0005"));
    must(gk_job_set(job, "metrics", "sharpe"));
    must(gk_job_set(job, "top", top));
    must(gk_run(job, &prices, 1, &result));

    const int64_t *lines = gk_table_column(gk_result_lanes(result), 0).values;
    const double *scores = gk_table_column(gk_result_lanes(result), 1).values;
    for (int i = 0; i < PARENTS; i++) parents[i] = all[lines[i] - 1];
    double best = scores[0];
    gk_result_free(result);
    gk_job_free(job);
    gk_program_free(population);
    return best;
}

static genome breed(const genome *parents)
{
    genome child = parents[random_below(PARENTS)], other = parents[random_below(PARENTS)];
    for (int i = 0; i < GENES; i++) {
        if (random_below(2)) child.gene[i] = other.gene[i];
        if (!random_below(GENES)) child.gene[i] = random_below(choices[i]);
    }
    return child;
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fputs("usage: example_evolve DATA\n", stderr);
        return GK_BAD_USAGE;
    }
    gk_table *prices;
    if (!(ctx = gk_context_new())) return GK_BAD_MACHINE;
    must(gk_table_read(ctx, argv[1], NULL, &prices));

    genome all[POPULATION], parents[PARENTS];
    for (int i = 0; i < POPULATION; i++)
        for (int g = 0; g < GENES; g++) all[i].gene[g] = random_below(choices[g]);
    for (int generation = 0; generation < GENERATIONS; generation++) {
        char line[LINE];
        double best = select_parents(prices, all, parents);
        write_program(line, parents[0]);
        printf("%.6f %s", best, line);
        for (int i = 0; i < POPULATION; i++) all[i] = i < PARENTS ? parents[i] : breed(parents);
    }
    gk_table_free(prices);
    gk_context_free(ctx);
    return 0;
}
