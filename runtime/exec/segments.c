/* Each lane's returns over consecutive segments of the bars. The account keeps running totals anyway, so this
 * costs only an epilogue at the end of each segment. The epilogue saves the totals in the cells of the last
 * segment, from where they are copied to those of the segment that has just ended. When the run is over, the
 * differences between the totals become statistics. */
#include "runtime/exec/result.h"

void gk_keep_totals(const gk_tile *tile, size_t segment)
{
    const gk_outputs *outputs = &tile->batch->lanes->outputs;
    const gk_launch_args *args = &tile->last->args;
    double *first = args->cells + (tile->batch->plan.params + outputs->named) * args->pitch;
    const size_t values = (size_t)GK_SEGMENT_FIELDS * args->pitch;
    tile->engine->call.copy(tile->engine, first + segment * values, first + (outputs->segments - 1) * values,
                            values * sizeof *first, GK_WITHIN_ENGINE);
}

/* Turns a row's totals into the segment's return, and the mean and the deviation of its bars' returns. */
static void make_statistics(double *const *now, size_t row, const double *before, double returns)
{
    double *equity = &now[GK_TOTAL_EQUITY][row], *mean = &now[GK_TOTAL_RETURNS][row],
           *deviation = &now[GK_TOTAL_SQUARES][row];
    double total = *mean - before[GK_TOTAL_RETURNS], squares = *deviation - before[GK_TOTAL_SQUARES];
    double spread = squares - total * total / returns;
    *equity = before[GK_TOTAL_EQUITY] == 0 ? 0 : *equity / before[GK_TOTAL_EQUITY] - 1;
    *mean = total / returns;
    *deviation = spread <= 1e-10 * squares ? 0 : sqrt(spread / (returns - 1)); /* as in the account */
}

void gk_finish_segments(gk_collector *c)
{
    const gk_outputs *outputs = &c->lanes->outputs;
    const gk_job *job = c->lanes->job;
    for (size_t segment = outputs->segments; segment--;) {
        double *const *now = c->columns + c->params + outputs->named + segment * GK_SEGMENT_FIELDS;
        double before[GK_SEGMENT_FIELDS] = {[GK_TOTAL_EQUITY] = job->options[GK_OPTION_CASH]};
        for (size_t row = 0; row < c->result->rows; row++) {
            const gk_symbol *symbol = &c->lanes->symbols[c->lanes->symbol_count > 1 ? c->symbol[row] : 0];
            int32_t bars =
                gk_segment_start(job, symbol, segment + 1) - gk_segment_start(job, symbol, segment);
            for (int field = 0; segment && field < GK_SEGMENT_WEIGHT; field++)
                before[field] = now[field - GK_SEGMENT_FIELDS][row];
            make_statistics(now, row, before, bars - (segment == 0)); /* the first bar of all has no return */
        }
    }
    memset(c->is_f64 + outputs->named, true, GK_SEGMENT_FIELDS * outputs->segments);
}
