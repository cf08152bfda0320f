/* The examples and workloads compile for the GPU, with their values in registers. This needs the CUDA
 * toolkit, but no GPU. */
#include <stdio.h>

#ifndef GK_NVCC
int main(void)
{
    puts("skipped: needs the CUDA toolkit");
    return 77;
}
#else
#include "gk.h"
#include "runtime/backend/cuda/nvrtc_loader.h"

#include <cmocka.h>
#include <elf.h>
#include <glob.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { ARCHITECTURE = 90, MAX_SOURCE = 1 << 16 };

static char *emit_cuda(const char *path)
{
    static char source[MAX_SOURCE];
    FILE *file = fopen(path, "r");
    assert_non_null(file);
    size_t length = fread(source, 1, sizeof source, file);
    fclose(file);
    gk_context *ctx = gk_context_new();
    gk_program *program = NULL;
    gk_job *job = NULL;
    const char *text = "";
    if (gk_compile(ctx, path, source, length, &program) || gk_job_new(program, &job) ||
        gk_emit(job, "cuda", &text))
        fail_msg("%s", gk_error(ctx));
    char *copy = strdup(text);
    gk_job_free(job);
    gk_program_free(program);
    gk_context_free(ctx);
    return copy;
}

/* A cubin's section .nv.info is a list of attributes. One of them is a function's stack frame, which holds
 * its spilled registers and its arrays. Returns the largest frame, or -1 if there is none. */
static long frame_bytes(const char *cubin)
{
    enum { SIZED = 4, FRAME_SIZE = 0x11 };
    typedef struct {
        uint8_t format, name;
        uint16_t size;
        uint32_t function, value; /* or anything else of that size */
    } attribute;
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)cubin;
    const Elf64_Shdr *sections = (const Elf64_Shdr *)(cubin + header->e_shoff);
    const char *names = cubin + sections[header->e_shstrndx].sh_offset;
    long largest = -1;
    for (const Elf64_Shdr *s = sections; s < sections + header->e_shnum; s++)
        for (size_t at = 0; !strcmp(names + s->sh_name, ".nv.info") && at < s->sh_size;) {
            const attribute *a = (const attribute *)(cubin + s->sh_offset + at);
            if (a->format == SIZED && a->name == FRAME_SIZE) largest = GK_MAX(largest, (long)a->value);
            at += offsetof(attribute, function) + (a->format == SIZED ? a->size : 0);
        }
    return largest;
}

typedef struct {
    const char *source;
    int architecture;
    gk_nvrtc *nvrtc;
    long local_bytes;
} compiling;

static void compile(gk_task *task, void *arg)
{
    compiling *c = arg;
    size_t size;
    c->nvrtc = gk_open_nvrtc(task);
    c->local_bytes = frame_bytes(
        gk_nvrtc_compile(task, &task->arena, c->nvrtc, c->architecture, c->source, NULL, NULL, &size));
}

static long local_bytes(const char *source, int architecture)
{
    gk_task task = {0};
    compiling c = {.source = source, .architecture = architecture};
    if (gk_try(&task, compile, &c)) fail_msg("%s", task.message);
    gk_arena_free(&task.arena);
    free(c.nvrtc);
    return c.local_bytes;
}

static void an_indexed_array_is_seen_as_local_memory(void **state)
{
    (void)state;
    const char *source = "__global__ void count(int *p) { int seen[1000] = {0};"
                         " for (int i = 1; i < *p; i++) p[i] = seen[p[i]]++; }";
    assert_int_equal(local_bytes(source, ARCHITECTURE), 1000 * sizeof(int));
}

static void programs_use_no_local_memory(void **state)
{
    (void)state;
    glob_t found;
    assert_int_equal(glob("{examples,bench/workloads}/*.gk", GLOB_BRACE, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        char *source = emit_cuda(found.gl_pathv[i]);
        long bytes = local_bytes(source, ARCHITECTURE);
        /* A team's thread holds the accounts of four lanes, so some of their values may spill. So may those
         * of a long routine, in the branches that the assembler is told are rare. */
        const long allowed = strstr(source, "    GK_TAKE_TEAMS(")  ? 512
                             : strstr(source, "    GK_FREQUENCY(") ? 256
                                                                   : 0;
        free(source);
        if (bytes > allowed) fail_msg("%s has %ld bytes of local memory", found.gl_pathv[i], bytes);
    }
    globfree(&found);
}

/* These are a T4, an RTX 3060, an RTX 4090 and an RTX 5090. */
static void programs_compile_for_other_cards(void **state)
{
    (void)state;
    static const int architectures[] = {75, 86, 89, 120};
    static const char *const paths[] = {"bench/workloads/stops.gk", "examples/rotation.gk",
                                        "examples/profile.gk"};
    for (size_t i = 0; i < GK_COUNT(paths); i++) {
        char *source = emit_cuda(paths[i]);
        for (size_t k = 0; k < GK_COUNT(architectures); k++)
            assert_in_range(local_bytes(source, architectures[k]), 0, 256); /* a few values may spill */
        free(source);
    }
}

static void nvcc_takes_the_code_as_it_is(void **state)
{
    (void)state;
    char path[] = P_tmpdir "/gk-test-XXXXXX.cu", *source = emit_cuda("bench/workloads/stops.gk");
    int file = mkstemps(path, 3), status = -1;
    assert_int_equal(write(file, source, strlen(source)), strlen(source));
    close(file);
    free(source);
    char object[sizeof path + 2];
    snprintf(object, sizeof object, "%s.o", path);
    char *command[] = {GK_NVCC, "-w", "-c", path, "-o", object, NULL};
    pid_t child;
    if (!posix_spawn(&child, GK_NVCC, NULL, NULL, command, environ)) waitpid(child, &status, 0);
    unlink(path);
    unlink(object);
    assert_int_equal(status, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(an_indexed_array_is_seen_as_local_memory),
                                       cmocka_unit_test(programs_use_no_local_memory),
                                       cmocka_unit_test(programs_compile_for_other_cards),
                                       cmocka_unit_test(nvcc_takes_the_code_as_it_is)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
#endif
