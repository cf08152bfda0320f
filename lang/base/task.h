/* A task is one piece of work that can fail: it owns an arena, and a failure unwinds to the gk_try that
 * started it. Code below gk_try therefore neither checks allocations nor frees. Anything that is not arena
 * memory is recorded where the caller of gk_try can release it. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define GK_PRINTF(text, rest) __attribute__((format(printf, text, rest)))
#define GK_COUNT(array) (sizeof(array) / sizeof *(array))
#define GK_MIN(a, b) ((a) < (b) ? (a) : (b))
#define GK_MAX(a, b) ((a) > (b) ? (a) : (b))

/* The kind of a failure. The numbers are those of gk_status. */
typedef enum { GK_FAULT_NONE, GK_FAULT_INPUT, GK_FAULT_USAGE, GK_FAULT_MACHINE, GK_FAULT_CANCEL } gk_fault;

enum { GK_MESSAGE_SIZE = 2048 };

/* Memory that is freed all at once. A zeroed gk_arena is empty. */
typedef struct {
    struct gk_chunk *chunks;
    char *next, *end;
} gk_arena;

/* A zeroed gk_task is ready to use. */
typedef struct {
    gk_arena arena;
    jmp_buf *unwind;
    gk_fault fault;
    char message[GK_MESSAGE_SIZE];
} gk_task;

/* Calls work(task, arg). On failure task->message has the reason. Calls may nest. */
gk_fault gk_try(gk_task *task, void (*work)(gk_task *, void *), void *arg);
_Noreturn void gk_fail(gk_task *task, gk_fault fault, const char *format, ...) GK_PRINTF(3, 4);

enum { GK_ALIGNMENT = _Alignof(max_align_t) };
#define GK_ALIGNED(bytes) (((bytes) + GK_ALIGNMENT - 1) / GK_ALIGNMENT * GK_ALIGNMENT)
void *gk_alloc_any(gk_task *task, gk_arena *arena, size_t count, size_t size);

/* Zeroed memory for `count` items, aligned for any type. Small allocations are inlined, because the compiler
 * makes hundreds of them for each line of a program. */
static inline void *gk_alloc_in(gk_task *task, gk_arena *arena, size_t count, size_t size)
{
    enum { SMALL = 256 };
    const size_t bytes = GK_ALIGNED(count * size);
    if (count > SMALL || size > SMALL || !bytes || bytes > (uintptr_t)arena->end - (uintptr_t)arena->next)
        return gk_alloc_any(task, arena, count, size);
    arena->next += bytes;
    return memset(arena->next - bytes, 0, bytes);
}

#define GK_NEW(task, type, count) ((type *)gk_alloc_in(task, &(task)->arena, count, sizeof(type)))

static inline void *gk_copy_in(gk_task *task, gk_arena *arena, const void *items, size_t count, size_t size)
{
    void *copy = gk_alloc_in(task, arena, count, size);
    return count ? memcpy(copy, items, count * size) : copy;
}

void gk_arena_free(gk_arena *arena);

/* Frees what was allocated in `arena` since `mark` was copied from it. */
void gk_arena_rewind(gk_arena *arena, gk_arena mark);

/* Moves all of `from` into `arena`. */
void gk_arena_adopt(gk_arena *arena, gk_arena *from);

/* A growing array in the task's arena. GK_PUSH gives the new last item, zeroed, to assign to. */
#define GK_LIST(type)                                                                                        \
    struct {                                                                                                 \
        type *at;                                                                                            \
        size_t count, room;                                                                                  \
    }
#define GK_PUSH(task, list)                                                                                  \
    (*((list).at = gk_grow(task, (list).at, (list).count, &(list).room, sizeof *(list).at),                  \
       &(list).at[(list).count++]))

/* Points `item` at each item in turn. An empty list may have no array, and C allows no arithmetic on NULL. */
#define GK_EACH_IN(type, item, list)                                                                         \
    for (type *item = (list).at; item && item < (list).at + (list).count; item++)

void *gk_move_out(gk_task *task, void *items, size_t count, size_t *room, size_t size);

static inline void *gk_grow(gk_task *task, void *items, size_t count, size_t *room, size_t size)
{
    if (count >= *room) return gk_move_out(task, items, count, room, size);
    memset((char *)items + count * size, 0, size);
    return items;
}

/* A growing string. gk_print appends to one, and gives all of it, with a NUL at the end. gk_format makes a
 * new string. */
typedef GK_LIST(char) gk_text;
char *gk_print(gk_task *task, gk_text *text, const char *format, ...) GK_PRINTF(3, 4);
#define gk_format(task, ...) gk_print(task, &(gk_text){0}, __VA_ARGS__)
