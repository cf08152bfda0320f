/* Both engines are the CPU's, with the launch replaced. */
#include "tests/support/host_engines.h"

#include "kernels/ops/across.h"
#include "runtime/backend/cuda/interp.h"
#include "runtime/plan/job.h"

#include <dlfcn.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

/* Small programs must reach every interpreter, so the card is made up from the number of threads: one that a
 * few lanes fill, one on which any population is many routines, and one with no shared memory to speak of. */
static gk_card card_for(const gk_engine *engine)
{
    static const gk_card cards[] = {
        {1, .shared_bytes = 200 << 10}, {1, .shared_bytes = 2 << 10}, {132, .shared_bytes = 227 << 10}};
    return cards[(engine->threads - 1) % GK_COUNT(cards)];
}

static void prepare_interp(gk_engine *engine, gk_work *const *works, size_t count)
{
    for (size_t i = 0; i < count; i++) gk_prepare_interp(engine, card_for(engine), works[i]);
}

static void launch_interp(gk_engine *engine, const gk_work *work, gk_launch_args args)
{
    const gk_interp_launch *code = &((const gk_interp_work *)work->prepared)->code;
    uint32_t threads, blocks = gk_shape_interp(card_for(engine), work, &args, &threads);
    gk_arena mark = engine->task->arena;
    char *shared = GK_NEW(engine->task, char, code->shared_bytes);
    for (uint32_t block = 0; block < blocks; block++)
        for (uint32_t thread = 0; thread < threads; thread++)
            host_interpret(&args, code, block, thread, shared);
    gk_arena_rewind(&engine->task->arena, mark);
}

static void open_interp(gk_engine *engine)
{
    gk_open_cpu(engine);
    engine->call.prepare = prepare_interp;
    engine->call.launch = launch_interp;
}

void use_host_interp(gk_job *job)
{
    job->mode = GK_INTERP;
    job->open_engine = open_interp;
}

host_kernel *host_build(const char *source)
{
    /* dlopen would give an earlier kernel for a path that it has seen, and a removed folder's name can
     * recur. */
    static unsigned built;
    char folder[40];
    snprintf(folder, sizeof folder, "/tmp/gk-test-%u-XXXXXX", built++);
    if (!mkdtemp(folder)) return NULL;
    char code[sizeof folder + 16], library[sizeof code];
    snprintf(code, sizeof code, "%s/kernel.c", folder);
    snprintf(library, sizeof library, "%s/kernel.so", folder);
    FILE *file = fopen(code, "w");
    bool written = file && fputs(source, file) >= 0;
    written = file && !fclose(file) && written;
    char *command[] = {"cc", "-std=c11", "-O1", "-ffp-contract=off", "-shared", "-fPIC", "-o", library,
                       code, "-lm",      NULL};
    pid_t child;
    int status = -1;
    if (written && !posix_spawnp(&child, "cc", NULL, NULL, command, environ)) waitpid(child, &status, 0);
    void *loaded = status ? NULL : dlopen(library, RTLD_NOW | RTLD_LOCAL);
    if (!loaded) return NULL;
    unlink(code);
    unlink(library);
    rmdir(folder);
    return dlsym(loaded, "gk_kernel");
}

static void prepare_jit(gk_engine *engine, gk_work *const *works, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (works[i]->once)
            gk_prepare_interp(engine, card_for(engine), works[i]);
        else
            works[i]->prepared =
                host_build(gk_print_cuda_file(engine->task, works[i]->routines, works[i]->count));
        if (!works[i]->prepared) gk_fail(engine->task, GK_FAULT_INPUT, "the generated code does not build");
    }
}

static void launch_jit(gk_engine *engine, const gk_work *work, gk_launch_args args)
{
    enum { THREADS = 8, UNITS = 5 };
    if (work->once) {
        launch_interp(engine, work, args);
        return;
    }
    host_kernel *kernel;
    *(void **)&kernel = work->prepared;
    const uint32_t team = gk_team_of(work->routines, work->count);
    if (team) {
        args.ranges = gk_lay_out_teams(engine, work, 0, work->count, GK_MEETING_ROOM(team), 2, &args);
        gk_cut_chunks(&args, work->parallel, UNITS, 4);
        for (uint32_t block = 0; block < args.teams.blocks; block++) kernel(args, block, 0, 1);
        return;
    }
    args.across_bars = work->parallel && work->lanes < THREADS;
    args.ranges =
        gk_cut_ranges(engine->task, work, 0, work->count, args.across_bars ? 1 : THREADS, &args.range_count);
    gk_cut_chunks(&args, work->parallel, UNITS, 4);
    for (uint32_t item = 0; item < args.items; item++)
        for (uint32_t thread = 0; thread < THREADS; thread++) kernel(args, item, thread, THREADS);
}

static void open_jit(gk_engine *engine)
{
    gk_open_cpu(engine);
    engine->call.prepare = prepare_jit;
    engine->call.launch = launch_jit;
}

void use_host_jit(gk_job *job)
{
    job->mode = GK_JIT;
    job->open_engine = open_jit;
}
