/* What --follow says on standard error after each bar: a strategy's fills, its new levels, and its orders. */
#include "actions.h"
#include "console.h"

#include <math.h>
#include <string.h>

/* Appends " NAME VALUE", unless the value is NaN. */
static void add_argument(char **text, const char *name, double value)
{
    if (!isnan(value)) text_append(text, " %s %.12g", name, value);
}

static void show_fills(const session *s, gk_stream *stream, size_t lane, const char *prefix)
{
    for (size_t index = 0;; index++) {
        gk_fill fill;
        must(s->ctx, gk_stream_fill(stream, lane, index, &fill));
        if (fill.units == 0) return;
        print_message("", "%s fill: %s %.12g at %.12g (%s)", prefix, fill.units > 0 ? "bought" : "sold",
                      fabs(fill.units), fill.price, gk_reason(fill.reason));
    }
}

static char *levels_of(const gk_account *account)
{
    char *text = text_of("%s", "");
    add_argument(&text, "sl", account->sl);
    add_argument(&text, "tp", account->tp);
    add_argument(&text, "trail", account->trail);
    return text;
}

static void show_levels(const gk_account *before, const gk_account *now, const char *prefix)
{
    char *old = levels_of(before), *current = levels_of(now);
    if (*current && strcmp(old, current) != 0) print_message("", "%s levels:%s", prefix, current);
    free(old);
    free(current);
}

/* `side` is that of a resting entry, whose size may be 0; or 0 for the market order. */
static void show_order(const gk_pending *order, const gk_fractions *fractions, int side, const char *prefix)
{
    if (isnan(order->size)) return;
    const bool buys = side ? side > 0 : order->size > 0;
    const double size = fabs(order->size);
    char *text = order->is_target && order->in_units ? text_of("%s %.12g", buys ? "buy" : "sell", size)
                 : order->is_target                  ? text_of("target %.12g", order->size)
                 : !side && size == 0                ? text_of("flat")
                                                     : text_of("%s %s %.12g", buys ? "long" : "short",
                                                order->in_units ? "units" : "size", size);
    const struct {
        const char *name;
        double value;
    } arguments[] = {{"stop", order->stop},
                     {"limit", order->limit},
                     {"sl", order->sl},
                     {"tp", order->tp},
                     {"trail", order->trail},
                     {"sl_frac", fractions->sl_frac},
                     {"tp_frac", fractions->tp_frac},
                     {"trail_frac", fractions->trail_frac},
                     {"band", fractions->band}};
    for (size_t i = 0; i < COUNT(arguments); i++) add_argument(&text, arguments[i].name, arguments[i].value);
    print_message("", "%s order: %s", prefix, text);
    free(text);
}

void show_activity(const session *s, gk_stream *stream, size_t lane, const char *prefix, gk_account *account)
{
    const gk_account before = *account;
    gk_fractions fractions[3];
    must(s->ctx, gk_stream_account(stream, lane, account));
    must(s->ctx, gk_stream_fractions(stream, lane, fractions));
    show_fills(s, stream, lane, prefix);
    show_levels(&before, account, prefix);
    if (!(account->market.size == 0 && account->position == 0)) /* flat() while flat does nothing */
        show_order(&account->market, &fractions[0], 0, prefix);
    show_order(&account->buy, &fractions[1], 1, prefix);
    show_order(&account->sell, &fractions[2], -1, prefix);
}
