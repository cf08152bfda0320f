/* The calls that read data: their options, the files that they walk over, and the symbols that they give. */
#include "runtime/io/json.h"
#include "runtime/io/layout.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

const char *gk_location(gk_reader *reader, size_t line)
{
    if (!line) return reader->name;
    return reader->frame ? gk_format(reader->task, "%s: row %zu", reader->name, line - 1)
                         : gk_format(reader->task, "%s:%zu", reader->name, line);
}

/* ---- Options ---------------------------------------------------------------------------------------- */

/* Takes the next item of a list with commas, without the spaces around it. */
static char *next_item(char **rest)
{
    char *item = strsep(rest, ",");
    for (size_t length = item ? strlen(item) : 0; length && item[length - 1] == ' ';) item[--length] = '\0';
    return item ? item + strspn(item, " ") : NULL;
}

static void split_symbols(gk_reader *reader, const char *list)
{
    reader->wanted = (gk_name_set){0};
    char *rest = gk_format(reader->task, "%s", list);
    for (char *item; (item = next_item(&rest));) {
        if (!*item || gk_is_wanted(reader, item))
            gk_fail(reader->task, GK_FAULT_USAGE,
                    "--symbols takes different names, such as AAPL,MSFT; %s is %s", gk_quote(reader, item),
                    *item ? "repeated" : "empty");
        gk_number_of(reader->task, &reader->wanted, item);
    }
}

static void split_columns(gk_reader *reader, const char *list)
{
    reader->columns.count = 0;
    char *rest = gk_format(reader->task, "%s", list);
    for (char *item; (item = next_item(&rest));) {
        bool left_out = *item && !item[strspn(item, "_")];
        if (!left_out && !*gk_spell(reader->task, item) && gk_meaning_of(item, NULL) == GK_MEANINGS)
            gk_fail(reader->task, GK_FAULT_USAGE,
                    "--columns takes names such as open,close, or _ to leave a column out; got %s",
                    gk_quote(reader, list));
        if (reader->columns.count == GK_MAX_COLUMNS)
            gk_fail(reader->task, GK_FAULT_USAGE, "--columns has more than %d names", GK_MAX_COLUMNS);
        GK_PUSH(reader->task, reader->columns) = left_out ? NULL : item;
    }
}

static void set_option(gk_reader *reader, const char *name, const char *value)
{
    gk_task *task = reader->task;
    if (!value) gk_fail(task, GK_FAULT_USAGE, "the option '%s' has no value", name);
    if (!strcmp(name, "columns")) {
        split_columns(reader, value);
    } else if (!strcmp(name, "symbols")) {
        split_symbols(reader, value);
    } else if (!strcmp(name, "dtype")) {
        if (!gk_listed("f32 f64 ", value))
            gk_fail(task, GK_FAULT_USAGE, "--dtype must be f32 or f64, got '%s'", value);
        reader->dtype = value;
    } else if (!strcmp(name, "date-format")) {
        bool year = strstr(value, "%Y") || strstr(value, "%y") || strstr(value, "%F") || strstr(value, "%D");
        if (!year && !gk_listed("dmy mdy ymd ", value))
            gk_fail(
                task, GK_FAULT_USAGE,
                "--date-format must be dmy, mdy, ymd or a pattern with a year, such as %%d/%%m/%%Y; got '%s'",
                value);
        reader->date_pattern = year ? value : NULL;
        reader->date_order = year ? NULL : value;
    } else if (!strcmp(name, "encoding")) {
        reader->encoding = value;
    } else if (!strcmp(name, "tz")) {
        reader->zone = value;
    } else if (!strcmp(name, "axis")) {
        char *end;
        reader->axis = strtol(value, &end, 10);
        reader->has_axis = true;
        if (*end || end == value)
            gk_fail(task, GK_FAULT_USAGE, "--axis takes a whole number, such as 0 or -1; got '%.100s'",
                    value);
    } else if (gk_listed("plain list wide array ", name)) {
        if (!gk_listed("0 1 ", value))
            gk_fail(task, GK_FAULT_USAGE, "%s must be 0 or 1, got '%s'", name, value);
        *(*name == 'p'   ? &reader->plain
          : *name == 'l' ? &reader->list
          : *name == 'w' ? &reader->wide
                         : &reader->array) = *value == '1';
    } else {
        gk_fail(task, GK_FAULT_USAGE, "a data file has no option '%s'", name);
    }
}

static void set_options(gk_task *task, gk_reader *reader)
{
    reader->task = task;
    for (const char *const *option = reader->options; option && *option; option += 2)
        set_option(reader, option[0], option[1]);
    reader->plain |= reader->list;
}

/* ---- One file --------------------------------------------------------------------------------------- */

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
    (*slot)->symbol = gk_copy_in(task, &(*slot)->arena, symbol, strlen(symbol) + 1, 1);
    return *slot;
}

/* For the option "list": turns a table of one row or one column into one column of f64. */
static void make_list(gk_reader *reader)
{
    gk_table *table = reader->table;
    if (table->rows > 1 && table->width > 1)
        gk_read_fail(reader, 0, "a table is one row or one column of numbers, and this has %zu rows of %zu",
                     table->rows, table->width);
    size_t count = table->rows * table->width;
    double *values = gk_alloc_in(reader->task, &table->arena, count, sizeof *values);
    for (size_t i = 0; i < count; i++)
        values[i] = gk_column_at(table->columns[i % table->width], i / table->width);
    table->columns[0] = (gk_column){"value", GK_F64, values};
    table->rows = count;
    table->width = 1;
}

static void start_table(gk_reader *reader)
{
    gk_table_start(reader->task, reader->ctx, reader->name, 0, &reader->table);
    reader->table->plain = reader->plain;
    if (reader->zone) reader->table->zone = gk_load_zone(reader->task, &reader->table->arena, reader->zone);
}

/* Releases what the reading of one table holds. */
static void end_table(gk_reader *reader)
{
    json_decref(reader->json);
    if (reader->decoder) iconv_close(reader->decoder);
    gk_close_file(&reader->file);
    gk_table_free(reader->table);
    reader->json = NULL, reader->decoder = NULL, reader->table = NULL, reader->frame = NULL;
}

/* A file's name in two parts: GOOG and "csv" for data/GOOG.CSV.gz. */
typedef struct {
    const char *stem, *extension;
} file_name;

static file_name split_name(gk_task *task, const char *path)
{
    char *name = gk_format(task, "%s", basename(path));
    for (char *dot; (dot = strrchr(name, '.')) && dot > name;) {
        const char *extension = gk_spell(task, dot);
        *dot = '\0';
        if (!gk_listed("gz bz2 xz zst lz4 ", extension) || !strchr(name, '.'))
            return (file_name){name, extension};
    }
    return (file_name){name, ""};
}

/* Names a format that gk does not read, from the file's extension or its first bytes, with the way to read
 * it. */
static void refuse_format(gk_reader *reader, const char *extension, const char *top)
{
    static const struct {
        const char *extensions, *start, *name, *function;
    } formats[] = {{"", "PAR1\x15", "Parquet", "read_parquet"},
                   {"parquet pq ", NULL, "Parquet", "read_parquet"},
                   {"feather arrow ipc ", "ARROW1", "Feather", "read_feather"},
                   {"xlsx xlsm ods ", NULL, "a spreadsheet", "read_excel"},
                   {"h5 hdf5 ", NULL, "HDF5", "read_hdf"},
                   {"pkl pickle ", NULL, "a pickle", "read_pickle"}};
    for (size_t i = 0; i < GK_COUNT(formats); i++)
        if (gk_listed(formats[i].extensions, extension) ||
            (formats[i].start && !strncmp(top, formats[i].start, strlen(formats[i].start))))
            gk_read_fail(reader, 0,
                         "this is %s, which gkrun does not read: pass pandas.%s(FILE) to gk.run in Python, "
                         "or save that with to_csv",
                         formats[i].name, formats[i].function);
    if (!strcmp(extension, "rar")) gk_read_fail(reader, 0, "this is a RAR archive: unpack it first");
    if (!strcmp(extension, "npz"))
        gk_read_fail(reader, 0, "this is a .npz of several arrays: save one as a .npy");
}

/* Reads the open file, or the archive's current one. */
static void read_table(gk_reader *reader, file_name name)
{
    const bool npy = !strcmp(name.extension, "npy"), bin = !strcmp(name.extension, "bin");
    gk_arena mark = reader->task->arena;
    reader->stem = name.stem;
    start_table(reader);
    if (reader->follower && (npy || bin))
        gk_fail(reader->task, GK_FAULT_USAGE, "--follow reads CSV, and %s is binary", reader->name);
    if (reader->has_axis && !npy)
        gk_fail(reader->task, GK_FAULT_USAGE, "--axis is for .npy files, and %s is not one", reader->name);
    if (npy || bin) {
        if (reader->file.descriptor < 0) gk_unpack_whole(reader);
        (npy ? gk_read_npy : gk_read_bin)(reader);
    } else {
        gk_rows *rows = gk_rows_open(reader);
        /* Some sites give text under the name .xls. The top of a true one is not text, and so is empty. */
        const bool xls = !strcmp(name.extension, "xls") && !*gk_rows_top(rows);
        refuse_format(reader, xls ? "xlsx" : name.extension, gk_rows_top(rows));
        bool json = gk_starts_json(gk_rows_top(rows)) || gk_listed("json jsonl ndjson ", name.extension);
        if (json && reader->follower)
            gk_fail(reader->task, GK_FAULT_USAGE, "--follow reads CSV, and %s is JSON", reader->name);
        if (json) reader->frame = gk_read_json(reader, rows);
        gk_load(reader, json ? NULL : rows);
    }
    if (reader->list) make_list(reader);
    if (reader->table && (reader->plain || reader->table->rank)) gk_add_symbol(reader, name.stem, true);
    end_table(reader);
    gk_arena_rewind(&reader->task->arena, mark);
}

/* ---- Archives and folders --------------------------------------------------------------------------- */

/* Whether a file in a folder or an archive is hidden, or is of a kind that only describes the data. */
static bool is_aside(gk_task *task, const char *path)
{
    file_name name = split_name(task, path);
    return *basename(path) == '.' ||
           gk_listed("readme* licen* copying thumbs desktop ", gk_spell(task, name.stem)) ||
           gk_listed("md pdf htm html png jpg gk py ipynb sh log checksum sha256 md5 ", name.extension);
}

static bool is_packed(gk_task *task, const char *path)
{
    const char *dot = strrchr(path, '.');
    return dot && gk_listed("gz bz2 xz zst lz4 zip 7z tar tgz ", gk_spell(task, dot));
}

/* Reads the open file through libarchive, and counts its tables. A file in an archive may itself be
 * packed. */
// NOLINTNEXTLINE(misc-no-recursion)
static void read_members(gk_reader *reader, file_name name, size_t *members)
{
    gk_task *task = reader->task;
    const char *own = reader->name;
    const size_t before = reader->count, earlier = *members;
    gk_start_unpacking(reader);
    for (const char *member; reader->name = own, (member = gk_next_member(reader));) {
        file_name inner = *member ? split_name(task, member) : name;
        bool note = reader->count > before && !strcmp(inner.extension, "txt") &&
                    !strcmp(inner.stem, reader->found[reader->count - 1]->symbol);
        if (*member && (note || is_aside(task, member))) continue;
        if (*members && reader->follower)
            gk_read_fail(reader, 0, "--follow takes one file, and this holds several");
        if (*member) reader->name = gk_format(task, "%s/%s", own, member);
        if (!is_packed(task, member)) {
            read_table(reader, inner);
            ++*members;
        } else if (reader->outer.archive) {
            gk_read_fail(reader, 0, "it is packed inside two archives; unpack the outer one first");
        } else {
            gk_unpack_whole(reader);
            read_members(reader, inner, members);
        }
    }
    if (*members == earlier) gk_read_fail(reader, 0, "there is no data in it");
    gk_stop_unpacking(reader);
}

static void read_file(gk_reader *reader, const char *path)
{
    gk_task *task = reader->task;
    gk_arena mark = task->arena;
    const char *own = reader->name = strcmp(path, "-") != 0 ? path : "stdin";
    const file_name name = split_name(task, own);
    const char *dot = strrchr(own, '.');
    gk_open_file(reader, path);
    if (reader->file.size >= 0 && !gk_listed("parquet pq ", name.extension))
        refuse_format(reader, name.extension, "");

    /* Bare numbers could pass for any format, and libarchive would hold back the first lines of a feed. */
    if ((dot && (!strcasecmp(dot, ".bin") || !strcasecmp(dot, ".npy"))) ||
        (reader->follower && reader->file.size < 0)) {
        read_table(reader, name);
    } else {
        read_members(reader, name, &(size_t){0});
    }
    gk_arena_rewind(&task->arena, mark);
}

static int by_text(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static void read_folder(gk_reader *reader, const char *path)
{
    gk_task *task = reader->task;
    GK_LIST(const char *) files = {0};
    reader->name = path;
    if (!(reader->folder = opendir(path))) gk_fail_on_errno(reader);
    for (const struct dirent *entry; (entry = readdir(reader->folder));) {
        const char *file =
            gk_format(task, "%s%s%s", path, path[strlen(path) - 1] == '/' ? "" : "/", entry->d_name);
        struct stat status;
        if (!is_aside(task, file) && (stat(file, &status) || S_ISREG(status.st_mode)))
            GK_PUSH(task, files) = file;
    }
    closedir(reader->folder);
    reader->folder = NULL;
    if (!files.count)
        gk_read_fail(reader, 0, "the folder holds no data files; those in its own folders do not count");
    qsort(files.at, files.count, sizeof *files.at, by_text);
    for (size_t i = 0; i < files.count; i++) read_file(reader, files.at[i]);
}

/* ---- The symbols ------------------------------------------------------------------------------------ */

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

/* Refuses a repeated symbol. Files that were named one by one may have equal names, and then use their
 * `paths`. */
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
        table->symbol = gk_copy_in(task, &table->arena, paths[i], strlen(paths[i]) + 1, 1);
        other->symbol =
            gk_copy_in(task, &other->arena, paths[*earlier - 1], strlen(paths[*earlier - 1]) + 1, 1);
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
    set_options(task, reader);
    for (; *paths; paths++) {
        struct stat status;
        size_t first = reader->count;
        bool folder = !one && strcmp(*paths, "-") != 0 && !stat(*paths, &status) && S_ISDIR(status.st_mode);
        (folder ? read_folder : read_file)(reader, *paths);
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
    end_table(reader);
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
    set_options(task, reader);
    if (reader->plain || reader->has_axis || reader->dtype || reader->encoding)
        gk_fail(task, GK_FAULT_USAGE, "--%s is for reading files, and %s is not read from one",
                reader->encoding   ? "encoding"
                : reader->dtype    ? "dtype"
                : reader->has_axis ? "axis"
                                   : "plain",
                reader->name);
    if (!frame->rows || !frame->width) gk_read_fail(reader, 0, "there are no rows");
    if (frame->rows >= INT32_MAX) gk_read_fail(reader, 0, "more than %d rows", INT32_MAX - 1);
    start_table(reader);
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
