/* Arenas, failure and text: see task.h. */
#include "lang/base/task.h"

#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { CHUNK_SIZE = 32 << 10, HUGE_PAGE = 2 << 20 };

struct gk_chunk {
    struct gk_chunk *older;
    alignas(GK_ALIGNMENT) char bytes[];
};

gk_fault gk_try(gk_task *task, void (*work)(gk_task *, void *), void *arg)
{
    jmp_buf here;
    jmp_buf *outer = task->unwind;
    task->unwind = &here;
    if (!setjmp(here)) {
        work(task, arg);
        task->fault = GK_FAULT_NONE;
    }
    task->unwind = outer;
    return task->fault;
}

void gk_fail(gk_task *task, gk_fault fault, const char *format, ...)
{
    char message[GK_MESSAGE_SIZE]; /* an argument may be the previous message */
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    memcpy(task->message, message, sizeof message);
    task->fault = fault;
    longjmp(*task->unwind, 1);
}

static char *add_chunk(gk_task *task, gk_arena *arena, size_t size, bool zeroed)
{
    struct gk_chunk *chunk = zeroed ? calloc(1, sizeof *chunk + size) : malloc(sizeof *chunk + size);
    if (!chunk) gk_fail(task, GK_FAULT_MACHINE, "out of memory: %zu more bytes were needed", size);
    /* Faulting a large array in by small pages takes longer than filling it. The advice may be ignored. */
    const size_t skipped = -(uintptr_t)chunk % HUGE_PAGE;
    if (size >= 2 * HUGE_PAGE) madvise((char *)chunk + skipped, size - skipped, MADV_HUGEPAGE);
    chunk->older = arena->chunks;
    arena->chunks = chunk;
    return chunk->bytes;
}

void *gk_alloc_any(gk_task *task, gk_arena *arena, size_t count, size_t size)
{
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 2)
        gk_fail(task, GK_FAULT_MACHINE, "out of memory: %zu items of %zu bytes were needed", count, size);
    bytes = GK_MAX(GK_ALIGNED(bytes), GK_ALIGNMENT);
#ifdef __SANITIZE_ADDRESS__
    const size_t large = 0; /* so that the sanitizer sees each array's bounds */
#else
    const size_t large = CHUNK_SIZE / 4;
#endif
    if (!arena->next || bytes > (size_t)(arena->end - arena->next)) {
        if (bytes > large) return add_chunk(task, arena, bytes, true);
        arena->next = add_chunk(task, arena, CHUNK_SIZE, false);
        arena->end = arena->next + CHUNK_SIZE;
    }
    arena->next += bytes;
    return memset(arena->next - bytes, 0, bytes);
}

void gk_arena_rewind(gk_arena *arena, gk_arena mark)
{
    while (arena->chunks != mark.chunks) {
        struct gk_chunk *older = arena->chunks->older;
        free(arena->chunks);
        arena->chunks = older;
    }
    *arena = mark;
}

void gk_arena_adopt(gk_arena *arena, gk_arena *from)
{
    struct gk_chunk **oldest = &from->chunks;
    while (*oldest) oldest = &(*oldest)->older;
    *oldest = arena->chunks;
    arena->chunks = from->chunks;
    *from = (gk_arena){0};
}

void gk_arena_free(gk_arena *arena)
{
    gk_arena_rewind(arena, (gk_arena){0});
}

void *gk_move_out(gk_task *task, void *items, size_t count, size_t *room, size_t size)
{
    size_t wider = GK_MAX(2 * count, 8);
    void *moved = gk_alloc_in(task, &task->arena, wider, size);
    if (items) memcpy(moved, items, *room * size);
    *room = wider;
    return moved;
}

char *gk_print(gk_task *task, gk_text *text, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    size_t length = (size_t)vsnprintf(NULL, 0, format, args);
    va_end(args);
    text->at = gk_grow(task, text->at, text->count + length, &text->room, 1);
    va_start(args, format);
    vsnprintf(text->at + text->count, length + 1, format, args);
    va_end(args);
    text->count += length;
    return text->at;
}
