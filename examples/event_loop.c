/* A trading loop with its own feed and its own broker, which trades on gk's orders. Midway it saves the
 * stream and restores it, as it would across a restart. It ends by checking its books against gk's. */
#include <gk.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { OPEN, CLOSE, COLUMNS };
enum { BARS = 600, RESTART = 250 };

static const char source[] = "out strength = rsi(close, 14)\n"
                             "if crossover(strength, 35) { long(units = 50) }\n"
                             "if crossunder(strength, 65) { short(units = 50) }\n";

static gk_context *ctx;

static void must(gk_status status)
{
    if (status == GK_OK) return;
    fprintf(stderr, "%s\n", gk_error(ctx));
    exit((int)status);
}

static void next_bar(int bar, double prices[COLUMNS])
{
    prices[OPEN] = 100 + 8 * sin((bar - 0.7) / 13) + sin(bar * 1.1);
    prices[CLOSE] = 100 + 8 * sin(bar / 13.0) + sin(bar * 1.7);
}

typedef struct {
    double cash, units;
} broker;

static void trade_to(broker *b, double units, double price)
{
    printf("%s %g at %.2f\n", units > b->units ? "buy" : "sell", fabs(units - b->units), price);
    b->cash -= (units - b->units) * price;
    b->units = units;
}

static gk_stream *restart(gk_stream *old, gk_job *job, const gk_table *layout)
{
    const void *state; /* a real program writes these bytes to a file */
    size_t size;
    gk_stream *stream;
    must(gk_stream_save(old, &state, &size));
    must(gk_stream_restore(job, layout, state, size, &stream));
    gk_stream_free(old);
    return stream;
}

int main(void)
{
    gk_program *program;
    gk_job *job;
    gk_table *layout;
    gk_stream *stream;
    if (!(ctx = gk_context_new())) return GK_BAD_MACHINE;
    must(gk_compile(ctx, "reversion", source, strlen(source), &program));
    must(gk_job_new(program, &job));
    must(gk_table_new(ctx, "feed", 0, &layout));
    must(gk_table_add(layout, "open", GK_F64, NULL));
    must(gk_table_add(layout, "close", GK_F64, NULL));
    must(gk_stream_new(job, layout, &stream));

    double prices[COLUMNS];
    gk_account account;
    must(gk_stream_account(stream, 0, &account));
    broker b = {.cash = account.equity};
    for (int bar = 0; bar < BARS; bar++) {
        next_bar(bar, prices);
        if (!isnan(account.market.size)) trade_to(&b, account.market.size, prices[OPEN]);
        must(gk_stream_push(stream, prices, GK_NO_TIME, 0));
        if (bar == RESTART) stream = restart(stream, job, layout);
        must(gk_stream_account(stream, 0, &account));
    }
    double equity = b.cash + b.units * prices[CLOSE];
    printf("the broker has %.2f, and gk %.2f\n", equity, account.equity);

    gk_stream_free(stream);
    gk_table_free(layout);
    gk_job_free(job);
    gk_program_free(program);
    gk_context_free(ctx);
    return fabs(equity - account.equity) < 0.005 && b.units != 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
