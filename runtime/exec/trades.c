/* The trades of a result. Each place in the account that closes a trade writes its fields to series, of which
 * the first says whether it closed one on that bar. They are all f64.
 *
 * Trades arrive in the order of the bars, and are listed in that of the lanes. So those of a round of tiles
 * are held until it ends, and rounds are sized to have about ROUND_TRADES. */
#include "runtime/exec/result.h"

#include <stdlib.h>

enum {
    CLOSED,
    SIDE,
    UNITS,
    ENTRY_BAR,
    ENTRY_PRICE,
    EXIT_PRICE,
    FEES,
    PROFIT,
    REASON,
    ROW,
    EXIT_BAR,
    SYMBOL,
    FIELDS
};

enum {
    ROUND_TRADES = 1 << 18,
    FIRST_LANE_BARS = 1 << 20, /* of the first round, whose trades cannot be foreseen */
    MOST_GROWTH = 8,           /* in lanes, from one round to the next */
    HANDED_OVER = 1 << 16      /* trades, at least, that go to the job's callback at a time */
};

struct gk_trade {
    size_t order;
    double field[FIELDS];
};

static const struct {
    const char *name;
    gk_dtype dtype;
    int field;
} columns[] = {{"row", GK_I64, ROW},
               {"entry_bar", GK_I64, ENTRY_BAR},
               {"exit_bar", GK_I64, EXIT_BAR},
               {"side", GK_I64, SIDE},
               {"reason", GK_I64, REASON},
               {"units", GK_F64, UNITS},
               {"entry_price", GK_F64, ENTRY_PRICE},
               {"exit_price", GK_F64, EXIT_PRICE},
               {"fees", GK_F64, FEES},
               {"profit", GK_F64, PROFIT},
               {"symbol", GK_I64, SYMBOL}};

/* All its memory belongs to the result's table of trades. */
struct gk_trade_list {
    gk_block *held, *values[GK_COUNT(columns)];
    size_t count, room; /* of those that are held */
    double next_lanes;  /* 0 before the first round */
};

static struct gk_trade_list *list_of(gk_collector *c)
{
    if (c->trades) return c->trades;
    gk_task *task = c->lanes->task;
    gk_table_start(task, c->lanes->ctx, "trades", 0, &c->result->trades);
    gk_table *table = c->result->trades;
    struct gk_trade_list *list = c->trades = gk_alloc_in(task, &table->arena, 1, sizeof *list);
    list->held = gk_table_block(task, table);
    for (size_t k = 0; k < GK_COUNT(columns) - !c->lanes->team.portfolio; k++) {
        list->values[k] = gk_table_block(task, table);
        gk_table_append(task, table, columns[k].name, columns[k].dtype,
                        gk_block_resize(task, list->values[k], 1, sizeof(double)));
    }
    return list;
}

static struct gk_trade *new_trade(gk_collector *c)
{
    struct gk_trade_list *list = list_of(c);
    if (list->count == list->room) {
        list->room = 2 * list->room + 64;
        gk_need_memory(c->lanes->task, (double)list->room * sizeof(struct gk_trade), "the trades");
        gk_block_resize(c->lanes->task, list->held, list->room, sizeof(struct gk_trade));
    }
    struct gk_trade *trade = (struct gk_trade *)list->held->at + list->count;
    trade->order = list->count++;
    return trade;
}

static const double *download(gk_engine *engine, gk_series series, int32_t begin, int32_t end)
{
    return gk_download(engine, (double *)series.values + (size_t)(begin - series.first) * series.pitch,
                       (size_t)(end - begin) * series.pitch * sizeof(double), NULL);
}

void gk_keep_trades(gk_collector *c, const gk_tile *tile, const gk_series *series, int32_t begin, int32_t end)
{
    const double *fields[GK_TRADE_FIELDS] = {download(tile->engine, series[CLOSED], begin, end)};
    for (int32_t bar = begin; bar < end; bar++)
        for (uint32_t i = 0; i < tile->count; i++) {
            const size_t at = (size_t)(bar - begin) * series->pitch + i;
            if (fields[CLOSED][at] != 1 || bar >= gk_run_of(tile, gk_lane_at(tile, i))->symbol->bars)
                continue;
            const gk_owner owner = gk_owner_of(c, tile, gk_lane_at(tile, i));
            if (!owner.is_kept) continue;
            double *field = new_trade(c)->field;
            field[ROW] = (double)owner.row;
            field[SYMBOL] = (double)owner.member;
            field[EXIT_BAR] = bar;
            for (int k = SIDE; k < GK_TRADE_FIELDS; k++) {
                if (!fields[k]) fields[k] = download(tile->engine, series[k], begin, end);
                field[k] = fields[k][at] + 0.0; /* never -0 */
            }
        }
}

static int by_lane_and_time(const void *left, const void *right)
{
    const struct gk_trade *a = left, *b = right;
    for (int k = ROW; k <= SYMBOL; k++)
        if (a->field[k] != b->field[k]) return a->field[k] < b->field[k] ? -1 : 1;
    return a->order < b->order ? -1 : 1;
}

double gk_lanes_to_list(const gk_collector *c, int32_t bars)
{
    return fmax(floor(c->trades ? c->trades->next_lanes : FIRST_LANE_BARS / fmax(bars, 1)), 1);
}

void gk_list_trades(gk_collector *c, double lanes)
{
    gk_task *task = c->lanes->task;
    struct gk_trade_list *list = list_of(c);
    gk_table *table = c->result->trades;
    const struct gk_trade *held = list->held->at;
    const size_t count = list->count, first = table->rows;
    /* A round may have been cut short by the end of its batch, which says nothing of how many would fit. */
    list->next_lanes =
        fmin(lanes * ROUND_TRADES / fmax((double)count, 1), fmax(MOST_GROWTH * lanes, list->next_lanes));
    if (!count) return;
    qsort(list->held->at, count, sizeof *held, by_lane_and_time);
    gk_need_memory(task, (double)(first + count) * (double)table->width * sizeof(double), "the trades");
    for (size_t k = 0; k < table->width; k++) {
        table->columns[k].values = gk_block_resize(task, list->values[k], first + count, sizeof(double));
        const gk_column column = table->columns[k];
        for (size_t i = 0; i < count; i++) gk_column_set(column, first + i, held[i].field[columns[k].field]);
    }
    table->rows += count;
    list->count = 0;
}

void gk_hand_over_trades(gk_collector *c)
{
    const gk_job *job = c->lanes->job;
    if (!job->on_trades || c->result->trades->rows < HANDED_OVER) return;
    gk_finish_keys(c);
    if (job->on_trades(job->trades_user, c->result)) gk_fail(c->lanes->task, GK_FAULT_CANCEL, "cancelled");
    c->result->trades->rows = 0;
}

void gk_finish_trades(gk_collector *c)
{
    gk_block_resize(c->lanes->task, list_of(c)->held, 0, 0);
}

/* In the order of the numbers in account.gk. */
const char *gk_reason(int64_t reason)
{
    static const char *const names[] = {"order", "stop-loss",    "trailing-stop", "take-profit",
                                        "ruin",  "partial-exit", "liquidation",   "delisted"};
    return reason >= 0 && reason < (int64_t)GK_COUNT(names) ? names[reason] : "unknown";
}
