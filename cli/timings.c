/* --timings: adds up the seconds spent in each phase, and prints them. */
#include "console.h"
#include "session.h"

#include <jansson.h>
#include <math.h>
#include <stdlib.h>

void session_count_run(session *s, const gk_result *result)
{
    for (phase p = PHASE_INIT; p <= PHASE_DOWNLOAD; p++)
        s->seconds[p] += gk_result_figure(result, (gk_figure)(GK_SECONDS_INIT + p - PHASE_INIT));
}

void session_spent(session *s, phase p, double start)
{
    s->seconds[p] += seconds_now() - start;
}

void session_write_timings(session *s, output *out)
{
    static const char *const names[PHASE_COUNT] = {"read",     "init",  "compile", "upload", "kernel",
                                                   "download", "write", "other",   "wall"};
    /* Each figure is rounded first, so that the printed phases add up to the printed total. */
    double per_second = out ? 1e9 : 1e6, ticks[PHASE_COUNT];
    ticks[PHASE_OTHER] = ticks[PHASE_WALL] = round((seconds_now() - s->began) * per_second);
    for (phase p = 0; p < PHASE_OTHER; p++) {
        ticks[p] = round(s->seconds[p] * per_second);
        ticks[PHASE_OTHER] -= ticks[p];
    }
    if (!out) {
        for (phase p = 0; p < PHASE_COUNT; p++)
            fprintf(stderr, "%-8s %11.6f s %4.0f%%\n", names[p], ticks[p] / per_second,
                    100 * ticks[p] / ticks[PHASE_WALL]);
        return;
    }
    json_t *object = json_object();
    for (phase p = 0; p < PHASE_COUNT; p++)
        if (json_object_set_new(object, names[p], json_real(ticks[p] / per_second)))
            fail(GK_BAD_MACHINE, "out of memory");
    char *json = json_dumps(object, JSON_REAL_PRECISION(15));
    if (!json) fail(GK_BAD_MACHINE, "out of memory");
    fprintf(out->stream, "%s\n", json);
    free(json);
    json_decref(object);
}
