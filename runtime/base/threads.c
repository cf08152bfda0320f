/* Threads take items from a shared counter. */
#include "runtime/base/threads.h"

#include <locale.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <unistd.h>

enum { STACK_SIZE = 8 << 20 /* for the compiler's recursion, whatever the host's default */ };

typedef struct {
    atomic_size_t next;
    size_t count;
    gk_item_fn *fn;
    void *user;
    locale_t locale;
} queue;

typedef struct {
    queue *queue;
    gk_task task;
    gk_arena keep;
    pthread_t thread;
} worker;

static void take_items(gk_task *task, void *arg)
{
    worker *w = arg;
    GK_NEW(task, char, 1); /* a first chunk, which every item reuses */
    gk_arena mark = task->arena;
    for (size_t index; (index = w->queue->next++) < w->queue->count;) {
        w->queue->fn(task, &w->keep, index, w->queue->user);
        gk_arena_rewind(&task->arena, mark);
    }
}

static void *work(void *arg)
{
    worker *w = arg;
    uselocale(w->queue->locale);
    if (gk_try(&w->task, take_items, w)) w->queue->next = w->queue->count;
    gk_arena_free(&w->task.arena);
    return NULL;
}

void gk_parallel_for(gk_task *task, size_t threads, size_t count, gk_item_fn *fn, void *user)
{
    queue items = {0, count, fn, user, uselocale((locale_t)0)};
    gk_arena own = {0};
    threads = GK_MAX(GK_MIN(threads, count), 1);
    worker *workers = gk_alloc_in(task, &own, threads, sizeof *workers);
    for (size_t i = 0; i < threads; i++) workers[i].queue = &items;

    /* If the system refuses a thread, the others do its share. */
    size_t started = 1;
    pthread_attr_t attributes;
    if (threads > 1 && !pthread_attr_init(&attributes)) {
        pthread_attr_setstacksize(&attributes, STACK_SIZE);
        while (started < threads &&
               !pthread_create(&workers[started].thread, &attributes, work, &workers[started]))
            started++;
        pthread_attr_destroy(&attributes);
    }
    work(&workers[0]);

    gk_task failed = {0};
    for (size_t i = 1; i < started; i++) pthread_join(workers[i].thread, NULL);
    for (size_t i = 0; i < started; i++) {
        gk_arena_adopt(&task->arena, &workers[i].keep);
        if (workers[i].task.fault && !failed.fault) failed = workers[i].task;
    }
    gk_arena_free(&own);
    if (failed.fault) gk_fail(task, failed.fault, "%s", failed.message);
}

size_t gk_core_count(void)
{
    cpu_set_t allowed;
    long count =
        sched_getaffinity(0, sizeof allowed, &allowed) ? sysconf(_SC_NPROCESSORS_ONLN) : CPU_COUNT(&allowed);
    return count > 0 ? (size_t)count : 1;
}
