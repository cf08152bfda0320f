/* Sweeps a strategy over prices in the caller's memory, and prints the three best lanes.
 *
 *     cc embed.c $(pkg-config --cflags --libs gk) */
#include <gk.h>

#include <stdio.h>
#include <string.h>

enum { BARS = 2000 };

static const char source[] = "param fast = 2..20\n"
                             "param slow = 30..100 step 10\n"
                             "if sma(close, fast) > sma(close, slow) { long() } else { flat() }\n";

static void print_lanes(const gk_table *lanes)
{
    for (size_t row = 0; row < gk_table_rows(lanes); row++)
        for (size_t i = 0, width = gk_table_width(lanes); i < width; i++) {
            gk_column column = gk_table_column(lanes, i); /* all are GK_F64 here */
            printf("%s=%.6g%c", column.name, ((const double *)column.values)[row],
                   i + 1 < width ? ' ' : '\n');
        }
}

int main(void)
{
    static double close[BARS] = {100};
    for (int bar = 1; bar < BARS; bar++) close[bar] = close[bar - 1] + (bar / 100 % 2 ? -0.4 : 0.5);

    gk_context *ctx = gk_context_new();
    if (!ctx) return GK_BAD_MACHINE;
    gk_table *prices = NULL;
    gk_program *program = NULL;
    gk_job *job = NULL;
    gk_result *result = NULL;
    gk_status status = gk_table_new(ctx, "prices", BARS, &prices);
    if (!status) status = gk_table_add(prices, "close", GK_F64, close);
    if (!status) status = gk_compile(ctx, "cross", source, strlen(source), &program);
    if (!status) status = gk_job_new(program, &job);
    if (!status) status = gk_job_set(job, "fee", "0.001");
    if (!status) status = gk_job_set(job, "metrics", "total_return,trades");
    if (!status) status = gk_job_set(job, "top", "3");
    if (!status) status = gk_job_set(job, "by", "total_return");
    if (!status) status = gk_run(job, &prices, 1, &result);
    if (status)
        fprintf(stderr, "%s\n", gk_error(ctx));
    else
        print_lanes(gk_result_lanes(result));

    gk_result_free(result);
    gk_job_free(job);
    gk_program_free(program);
    gk_table_free(prices);
    gk_context_free(ctx);
    return (int)status;
}
