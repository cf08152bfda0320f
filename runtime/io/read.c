/* The calls that read data, and the list of symbols that they give. */
#include "runtime/io/layout.h"

#include <stdlib.h>
#include <sys/stat.h>

const char *gk_location(gk_reader *reader, size_t line)
{
    if (!line) return reader->name;
    return reader->frame ? gk_format(reader->task, "%s: row %zu", reader->name, line - 1)
                         : gk_format(reader->task, "%s:%zu", reader->name, line);
}

gk_table *gk_add_symbol(gk_reader *reader, const char *symbol, bool whole)
{
    gk_task *task = reader->task;
    if ((reader->count & (reader->count + 1)) == 0) { /* the room doubles before each power of two */
        gk_table **wider = realloc(reader->found, 2 * (reader->count + 1) * sizeof(gk_table *));
        if (!wider) gk_fail(task, GK_FAULT_MACHINE, "out of memory");
        reader->found = wider;
    }
    gk_table **slot = &reader->found[reader->count++];
    slot[0] = whole ? reader->table : NULL;
    slot[1] = NULL;
    if (whole)
        reader->table = NULL;
    else
        gk_table_start(task, reader->ctx, gk_printable(gk_format(task, "%s (%.100s)", reader->name, symbol)),
                       0, slot);
    (*slot)->symbol = gk_copy_text(task, &(*slot)->arena, symbol);
    return *slot;
}

static int by_symbol(const void *a, const void *b)
{
    const gk_table *first = *(gk_table *const *)a, *second = *(gk_table *const *)b;
    int order = strcmp(first->symbol, second->symbol);
    return order ? order : first->id < second->id ? -1 : 1;
}

static void sort_symbols(gk_reader *reader, size_t first)
{
    if (reader->count > first)
        qsort(reader->found + first, reader->count - first, sizeof(gk_table *), by_symbol);
}

/* Refuses a repeated symbol, unless both came from files named one by one. Those go by their `paths`. */
static void tell_apart(gk_reader *reader, const char *const *paths)
{
    gk_task *task = reader->task;
    gk_map seen = {0};
    for (size_t i = 0; i < reader->count; i++) {
        gk_table *table = reader->found[i];
        uint32_t *earlier = gk_map_slot(task, &seen, table->symbol, strlen(table->symbol));
        if (!*earlier) {
            *earlier = (uint32_t)i + 1;
            continue;
        }
        gk_table *other = reader->found[*earlier - 1];
        if (!paths[i] || !paths[*earlier - 1])
            gk_fail(task, GK_FAULT_INPUT, "%s: error: the symbol %s is repeated: %s has it too", table->name,
                    gk_quote(reader, table->symbol), other->name);
        table->symbol = gk_copy_text(task, &table->arena, paths[i]);
        other->symbol = gk_copy_text(task, &other->arena, paths[*earlier - 1]);
    }
}

/* Keeps the symbols that --symbols names, in its order. */
static void keep_wanted(gk_reader *reader)
{
    const size_t count = reader->wanted.names.count;
    if (!count || reader->follower) return;
    gk_table **kept = GK_NEW(reader->task, gk_table *, count + 1);
    for (size_t i = 0; i < reader->count; i++) {
        const char *symbol = reader->found[i]->symbol;
        if (gk_is_wanted(reader, symbol))
            kept[gk_number_of(reader->task, &reader->wanted, symbol)] = reader->found[i];
    }
    for (size_t i = 0; i < count; i++)
        if (!kept[i])
            gk_fail(reader->task, GK_FAULT_INPUT, "--symbols names %s, and the data has no such symbol",
                    gk_quote(reader, reader->wanted.names.at[i]));
    for (size_t i = 0; i < reader->count; i++) {
        const char *symbol = reader->found[i]->symbol;
        uint32_t number = gk_map_get(&reader->wanted.numbers, symbol, strlen(symbol));
        if (!number || kept[number - 1] != reader->found[i]) gk_table_free(reader->found[i]);
    }
    memcpy(reader->found, kept, (count + 1) * sizeof(gk_table *));
    reader->count = count;
}

static void read_paths(gk_task *task, gk_reader *reader, const char *const *paths, bool one)
{
    GK_LIST(const char *) alone = {0}; /* for each symbol, the path that gave nothing else */
    gk_set_reader_options(task, reader);
    for (; *paths; paths++) {
        struct stat status;
        size_t first = reader->count;
        bool folder = !one && strcmp(*paths, "-") != 0 && !stat(*paths, &status) && S_ISDIR(status.st_mode);
        (folder ? gk_read_folder : gk_read_file)(reader, *paths);
        sort_symbols(reader, first);
        while (alone.count < reader->count)
            GK_PUSH(task, alone) = !folder && reader->count == first + 1 ? *paths : NULL;
    }
    tell_apart(reader, alone.at);
    keep_wanted(reader);
}

void gk_symbols_free(gk_table **tables)
{
    for (gk_table **table = tables; table && *table; table++) gk_table_free(*table);
    free(tables);
}

static gk_status finish(gk_api_call *call, gk_reader *reader, gk_table ***out, size_t *count)
{
    gk_end_reading(reader);
    if (reader->outer.archive) gk_stop_unpacking(reader);
    gk_stop_unpacking(reader);
    if (reader->folder) closedir(reader->folder);
    gk_arena_free(&reader->kept);
    gk_status status = gk_leave(call);
    if (status) gk_symbols_free(reader->found);
    *out = status ? NULL : reader->found;
    *count = status ? 0 : reader->count;
    return status;
}

#define READER(...)                                                                                          \
    (&(gk_reader){.ctx = ctx,                                                                                \
                  .options = options,                                                                        \
                  .file = {.descriptor = -1},                                                                \
                  .packed = {.descriptor = -1},                                                              \
                  __VA_ARGS__})

static gk_status run_reader(gk_reader *reader, const char *const *paths, bool one, gk_table ***out,
                            size_t *count)
{
    gk_api_call call;
    if (GK_ENTER(&call, reader->ctx)) {
        read_paths(&call.task, reader, paths, one);
        if (one && reader->count > 1)
            gk_fail(&call.task, GK_FAULT_INPUT,
                    "%s: error: it holds %zu symbols, such as %s and %s, where one is needed", *paths,
                    reader->count, gk_quote(reader, reader->found[0]->symbol),
                    gk_quote(reader, reader->found[1]->symbol));
    }
    return finish(&call, reader, out, count);
}

gk_status gk_read_symbols(gk_context *ctx, const char *const *paths, const char *const *options,
                          gk_table ***out, size_t *count)
{
    return run_reader(READER(), paths, false, out, count);
}

gk_status gk_table_read(gk_context *ctx, const char *path, const char *const *options, gk_table **out)
{
    gk_table **tables;
    gk_status status = run_reader(READER(), (const char *[]){path, NULL}, true, &tables, &(size_t){0});
    *out = tables ? *tables : NULL;
    free(tables);
    return status;
}

gk_status gk_table_follow(gk_context *ctx, const char *path, const char *const *options, gk_bar_fn *fn,
                          void *user)
{
    gk_table **none;
    gk_status status = run_reader(READER(.follower = fn, .user = user), (const char *[]){path, NULL}, true,
                                  &none, &(size_t){0});
    gk_symbols_free(none);
    return status;
}

static void read_frame(gk_task *task, gk_reader *reader)
{
    const gk_frame *frame = reader->frame;
    gk_set_reader_options(task, reader);
    if (reader->plain || reader->has_axis || reader->dtype || reader->encoding)
        gk_fail(task, GK_FAULT_USAGE, "--%s is for reading files, and %s is not read from one",
                reader->encoding   ? "encoding"
                : reader->dtype    ? "dtype"
                : reader->has_axis ? "axis"
                                   : "plain",
                reader->name);
    if (!frame->rows || !frame->width) gk_read_fail(reader, 0, "there are no rows");
    if (frame->rows >= INT32_MAX) gk_read_fail(reader, 0, "more than %d rows", INT32_MAX - 1);
    gk_start_reading(reader);
    gk_load(reader, NULL);
    sort_symbols(reader, 0);
    keep_wanted(reader);
}

gk_status gk_read_frame(gk_context *ctx, const char *name, const gk_frame_column *columns, size_t width,
                        size_t levels, size_t rows, const char *const *options, gk_table ***out,
                        size_t *count)
{
    const gk_frame frame = {columns, width, rows, levels, .callers = true};
    gk_reader *reader = READER(.name = name, .stem = name, .frame = &frame);
    gk_api_call call;
    if (GK_ENTER(&call, ctx)) read_frame(&call.task, reader);
    return finish(&call, reader, out, count);
}
