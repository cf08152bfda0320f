/* See card.h. */
#include "runtime/backend/card.h"

const gk_card gk_reference_card = {132, 227 << 10, 90, 1.98e9, 2, false};

/* Volta, Turing and the A100 have half as many units for f32 as every later design. */
static double f32_per_cycle(const gk_card *card)
{
    return card->architecture <= 80 ? 64 : 128;
}

double gk_f64_per_cycle(const gk_card *card)
{
    return f32_per_cycle(card) / card->f64_ratio;
}

gk_slowdown gk_slowdown_of(const gk_card *card)
{
    const gk_card *reference = &gk_reference_card;
    const double cycle = reference->clock / card->clock,
                 cycles = cycle * (double)reference->processors / (double)card->processors;
    return (gk_slowdown){cycle, cycles * f32_per_cycle(reference) / f32_per_cycle(card),
                         cycles * gk_f64_per_cycle(reference) / gk_f64_per_cycle(card)};
}

gk_gpus gk_list_gpus(gk_gpus asked)
{
    if (asked.count) return asked;
    const int found = gk_count_gpus();
    gk_gpus all = {0};
    for (int i = 0; i < GK_MIN(GK_MAX(found, 1), GK_MAX_GPUS); i++) all.at[all.count++] = i;
    return all;
}
