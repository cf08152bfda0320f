/* What a GPU reports of itself, and how its speed compares with that of the card on which gk was measured. */
#pragma once

#include "runtime/base/context.h"

typedef struct {
    size_t processors;
    size_t shared_bytes; /* that a block may have */
    int architecture;    /* 90 for sm_90 */
    double clock;        /* in hertz */
    int f64_ratio;       /* how many times faster f32 is than f64 */
    bool watchdog;       /* it drives a display, so the driver ends a launch that takes seconds */
} gk_card;

/* An H100. Every measured constant of the GPU modes is this card's. */
extern const gk_card gk_reference_card;

/* How many times longer than the reference card a card takes. */
typedef struct {
    double cycle;       /* for one cycle */
    double instruction; /* for work that fills it, and is not held up by f64 */
    double f64;         /* for nothing but f64 arithmetic */
} gk_slowdown;

gk_slowdown gk_slowdown_of(const gk_card *card);

/* The operations of f64 that one processor finishes in a cycle. */
double gk_f64_per_cycle(const gk_card *card);

enum { GK_MAX_GPUS = 16 };

/* The value of --device. A GPU may be in it more than once, and a count of 0 stands for `all`. */
typedef struct {
    size_t count;
    int at[GK_MAX_GPUS];
} gk_gpus;

/* Spells out `all`, which starts CUDA's driver. Where there is no GPU it gives GPU 0, which then says so. */
gk_gpus gk_list_gpus(gk_gpus asked);

/* ---- cuda/devices.c, or cuda/no_gpu.c ---- */

/* Starts CUDA's driver, but not the card. Fails with GK_FAULT_MACHINE, and advice, if gk cannot run on it. */
gk_card gk_find_card(gk_task *task, const gk_context *ctx, int device);

/* How many GPUs the driver sees, or -1 if there is a driver and it does not work. */
int gk_count_gpus(void);

/* Calls `fn` with a name and a line of text for the build, the driver, NVRTC and each GPU. */
void gk_describe_gpus(gk_task *task, gk_fact_fn *fn, void *user);
