/* A shuffle moves whole bars, and leaves the times where they are. A bar's prices keep their ratios to the
 * close before it, so its shape and its gap move with it, and the last close stays what it was. Bars trade
 * places only with those on which the same symbols have prices. So all the symbols get one order, and none
 * gains a hole. */
#include "runtime/search/search.h"

#include "runtime/base/random.h"

#include <stdlib.h>

/* The moments at which any symbol has a bar that the job runs over. They are times if there are several
 * symbols and all have times, and else bar numbers. Unlike in data/calendar.h, a symbol may repeat a time, or
 * share none with the others. */
typedef struct {
    gk_symbol *symbols;
    bool by_time;
    int64_t *moments;
    size_t count;
} calendar;

static int compare_moments(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}

/* The symbols of a team run over the bars that they have in a span of their calendar. */
static gk_symbol *read_team(gk_task *task, const gk_job *job, gk_table *const *data, size_t count)
{
    gk_team team;
    const gk_symbol all = gk_form_team(task, job, data, count, 1, &team);
    for (gk_symbol *own = team.members; own < team.members + count; own++) {
        const int64_t *times = own->table->times;
        while (own->bars && times[own->bars - 1] > all.table->times[all.bars - 1]) own->bars--;
        while (own->first_bar < own->bars && times[own->first_bar] < all.table->times[all.first_bar])
            own->first_bar++;
    }
    return team.members;
}

static calendar find_calendar(gk_task *task, const gk_job *job, gk_table *const *data, size_t count)
{
    const bool is_team = count > 1 && gk_has_teams(job);
    calendar c = {.symbols = is_team ? read_team(task, job, data, count) : GK_NEW(task, gk_symbol, count),
                  .by_time = count > 1};
    size_t all = 0;
    for (size_t i = 0; i < count; i++) {
        if (!is_team) c.symbols[i] = gk_read_symbol(task, job, data[i]);
        c.by_time &= data[i]->times != NULL;
        all += (size_t)(c.symbols[i].bars - c.symbols[i].first_bar);
    }
    int64_t *next = c.moments = GK_NEW(task, int64_t, all);
    for (size_t i = 0; i < count; i++)
        for (int32_t bar = c.symbols[i].first_bar; bar < c.symbols[i].bars; bar++)
            *next++ = c.by_time ? data[i]->times[bar] : bar;
    if (count > 1) qsort(c.moments, all, sizeof *c.moments, compare_moments);
    for (size_t i = 0; i < all; i++)
        if (!i || c.moments[i] != c.moments[c.count - 1]) c.moments[c.count++] = c.moments[i];
    return c;
}

static bool is_price(double x)
{
    return isfinite(x) && x != 0;
}

/* For a column such as close, adj_close or spy.close, the length of what comes before "close"; else -1. */
static int prefix_of_close(const char *name)
{
    const size_t length = strlen(name), own = strlen("close");
    return length >= own && !strcmp(name + length - own, "close") ? (int)(length - own) : -1;
}

/* For each bar, the last close before it; or NaN if there is none, or the bar has no close of its own. */
static double *find_closes_before(gk_task *task, gk_column close, size_t rows)
{
    double *before = GK_NEW(task, double, rows), last = NAN;
    for (size_t row = 0; row < rows; row++) {
        const double own = gk_column_at(close, row);
        before[row] = is_price(own) ? last : NAN;
        if (is_price(own)) last = own;
    }
    return before;
}

typedef struct {
    uint64_t pattern; /* a hash of which symbols have a bar then, and which of their closes can move */
    size_t moment;
} slot;

static int compare_slots(const void *a, const void *b)
{
    const slot *x = a, *y = b;
    return x->pattern != y->pattern ? (x->pattern > y->pattern ? 1 : -1)
                                    : (x->moment > y->moment) - (x->moment < y->moment);
}

static size_t moment_of(const calendar *c, const gk_table *table, int32_t bar)
{
    const int64_t *found = bsearch(&(int64_t){c->by_time ? table->times[bar] : bar}, c->moments, c->count,
                                   sizeof *found, compare_moments);
    return (size_t)(found - c->moments);
}

static void add_patterns(gk_task *task, const calendar *c, size_t index, slot *slots)
{
    const gk_symbol *symbol = &c->symbols[index];
    const gk_table *table = symbol->table;
    /* The last round is for the bars themselves. */
    for (size_t column = 0; column <= table->width; column++) {
        if (column < table->width && prefix_of_close(table->columns[column].name) < 0) continue;
        const gk_arena mark = task->arena;
        const double *before = column < table->width
                                   ? find_closes_before(task, table->columns[column], (size_t)symbol->bars)
                                   : NULL;
        for (int32_t bar = symbol->first_bar; bar < symbol->bars; bar++) {
            slot *own = &slots[moment_of(c, table, bar)];
            if (!before || !isnan(before[bar]))
                own->pattern += gk_mix(index * (GK_MAX_COLUMNS + 1) + column + 1);
            if (c->by_time && bar && table->times[bar] == table->times[bar - 1])
                own->pattern += gk_mix(~own->moment); /* it stays */
        }
        gk_arena_rewind(&task->arena, mark);
    }
}

/* For each moment, the one whose bars move to it. */
static size_t *draw_order(gk_task *task, const calendar *c, size_t symbols, uint64_t random)
{
    slot *slots = GK_NEW(task, slot, c->count);
    size_t *order = GK_NEW(task, size_t, c->count);
    for (size_t i = 0; i < c->count; i++) slots[i].moment = order[i] = i;
    for (size_t i = 0; i < symbols; i++) add_patterns(task, c, i, slots);
    qsort(slots, c->count, sizeof *slots, compare_slots);
    for (size_t i = 0, first = 0; i < c->count; i++) {
        if (slots[i].pattern != slots[first].pattern) first = i;
        size_t *own = &order[slots[i].moment],
               *other = &order[slots[first + gk_random_below(&random, i - first + 1)].moment];
        const size_t swap = *own;
        *own = *other;
        *other = swap;
    }
    return order;
}

/* Joins up the prices that go with one close, once their bars have moved. Where a close is negative, a ratio
 * means nothing, and they keep their differences instead. */
static void join_prices(gk_task *task, const gk_table *table, gk_table *copy, size_t close,
                        const size_t *from, size_t rows)
{
    const char *name = table->columns[close].name;
    const size_t prefix = (size_t)prefix_of_close(name);
    const double *before = find_closes_before(task, table->columns[close], rows);
    GK_LIST(size_t) prices = {0};
    for (size_t i = 0; i < table->width; i++)
        if (!strncmp(table->columns[i].name, name, prefix) &&
            gk_listed("open high low close vwap ", table->columns[i].name + prefix))
            GK_PUSH(task, prices) = i;
    bool negative = false;
    for (size_t row = 0; row < rows; row++) negative |= gk_column_at(table->columns[close], row) < 0;
    double last = NAN;
    for (size_t row = 0; row < rows; row++) {
        const bool moves = !isnan(before[row]);
        const double scale = moves && !negative ? last / before[from[row]] : 1,
                     shift = moves && negative ? last - before[from[row]] : 0;
        for (size_t i = 0; i < prices.count; i++) {
            const double price = gk_column_at(table->columns[prices.at[i]], moves ? from[row] : row);
            gk_column_set(copy->columns[prices.at[i]], row, price == 0 ? 0 : price * scale + shift);
        }
        if (is_price(gk_column_at(table->columns[close], row)))
            last = gk_column_at(copy->columns[close], row);
    }
}

static gk_table *move_bars(gk_task *task, const calendar *c, const gk_symbol *symbol, const size_t *order)
{
    const gk_table *table = symbol->table;
    gk_table *copy = gk_copy_table(task, table);
    for (gk_column *column = copy->columns; column < copy->columns + copy->width; column++)
        column->values = GK_NEW(task, char, (copy->rows * gk_dtype_size(column->dtype)));
    const gk_arena mark = task->arena;
    size_t *from = GK_NEW(task, size_t, copy->rows), *bar_at = GK_NEW(task, size_t, c->count);
    for (int32_t bar = symbol->first_bar; bar < symbol->bars; bar++)
        bar_at[moment_of(c, table, bar)] = (size_t)bar;
    for (size_t row = 0; row < copy->rows; row++) from[row] = row;
    for (int32_t bar = symbol->first_bar; bar < symbol->bars; bar++) {
        const size_t moment = moment_of(c, table, bar);
        if (order[moment] != moment) from[bar] = bar_at[order[moment]];
    }
    for (size_t i = 0; i < copy->width; i++)
        for (size_t row = 0; row < copy->rows; row++)
            gk_column_set(copy->columns[i], row, gk_column_at(table->columns[i], from[row]));
    for (size_t i = 0; i < copy->width; i++)
        if (prefix_of_close(table->columns[i].name) >= 0)
            join_prices(task, table, copy, i, from, (size_t)symbol->bars);
    gk_arena_rewind(&task->arena, mark);
    return copy;
}

gk_table **gk_shuffle_bars(gk_task *task, const gk_job *job, gk_table *const *data, size_t count,
                           size_t shuffle)
{
    const calendar c = find_calendar(task, job, data, count);
    const size_t *order = draw_order(task, &c, count, gk_mix(gk_mix(~(uint64_t)job->seed) + shuffle));
    gk_table **copies = GK_NEW(task, gk_table *, count);
    for (size_t i = 0; i < count; i++) copies[i] = move_bars(task, &c, &c.symbols[i], order);
    return copies;
}
