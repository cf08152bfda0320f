/* Walks over folders and archives, and picks the reader for each file. */
#include "runtime/io/json.h"
#include "runtime/io/layout.h"

#include <jansson.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/stat.h>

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

void gk_start_reading(gk_reader *reader)
{
    gk_table_start(reader->task, reader->ctx, reader->name, 0, &reader->table);
    reader->table->plain = reader->plain;
    if (reader->zone) reader->table->zone = gk_load_zone(reader->task, &reader->table->arena, reader->zone);
}

void gk_end_reading(gk_reader *reader)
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

/* Fails on a format that gk does not read, known by its extension or its first bytes, and says what to do. */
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
    gk_start_reading(reader);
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
    gk_end_reading(reader);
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

/* Reads the open file through libarchive, and counts its tables. A member may itself be packed. */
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

void gk_read_file(gk_reader *reader, const char *path)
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

void gk_read_folder(gk_reader *reader, const char *path)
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
    for (size_t i = 0; i < files.count; i++) gk_read_file(reader, files.at[i]);
}
