/* Ranges of parameter values. 0.1..0.3 step 0.1 is counted as 1..3 tenths, so it holds exactly the numbers
 * that would be typed in a list. */
#include "compiler/ir/module.h"

#define MAX_EXACT 9007199254740992.0 /* 2^53 */

const char *gk_make_range(double first, double last, double step, gk_values *out)
{
    if (!isfinite(first) || !isfinite(last) || !isfinite(step)) return "a range needs finite numbers";
    if (step == 0) return "a step of 0 never reaches the end of the range";
    if (step > 0 ? last < first : last > first) return "this range is empty: it runs against its step";
    double scale = 1;
    while (rint(first * scale) / scale != first || rint(step * scale) / scale != step) {
        scale *= 10;
        if (scale > 1e22 ||
            fmax(fabs(first), fabs(last)) * scale > MAX_EXACT) { /* no decimal, such as 1 / 3 */
            scale = 0;
            break;
        }
    }
    *out = scale ? (gk_values){.first = rint(first * scale), .step = rint(step * scale), .scale = scale}
                 : (gk_values){.first = first, .step = step, .scale = 1};
    double steps = floor((last - first) / step + (scale ? 0.5 : 1e-9));
    if (!(steps < 1e12)) return "this range has more than 1e12 values";
    out->count = (uint64_t)steps + 1;
    double end = gk_value_at(out, out->count - 1);
    if (scale && (step > 0 ? end > last : end < last)) out->count--;
    return NULL;
}

double gk_value_at(const gk_values *values, uint64_t index)
{
    return values->list ? values->list[index]
                        : (values->first + (double)index * values->step) / values->scale;
}
