/* --describe and --functions: what gkrun makes of a file, and what a program may call. */
#include "console.h"
#include "report.h"
#include "shape.h"

#include <math.h>
#include <stdlib.h>

/* ---- Data files ------------------------------------------------------------------------------------- */

typedef struct {
    const char *path;
    const gk_table *table;
    cell first, last;
    double bar_seconds;
} file_facts;

static int by_size(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) - (*(const uint64_t *)a < *(const uint64_t *)b);
}

/* The median step, which nights and weekends do not move. */
static double bar_seconds(const int64_t *times, size_t rows)
{
    if (!times || rows < 2) return NAN;
    uint64_t *steps = allocate(rows - 1, sizeof *steps);
    for (size_t i = 1; i < rows; i++) steps[i - 1] = (uint64_t)times[i] - (uint64_t)times[i - 1];
    qsort(steps, rows - 1, sizeof *steps, by_size);
    uint64_t median = steps[(rows - 2) / 2];
    free(steps);
    return (double)median / 1e9;
}

static file_facts facts_of(const char *path, const gk_table *table)
{
    const int64_t *times = gk_table_times(table);
    size_t rows = gk_table_rows(table);
    time_detail detail = time_detail_of(times, gk_table_offsets(table), times ? rows : 0);
    return (file_facts){path, table, time_cell(table, 0, detail), time_cell(table, rows - 1, detail),
                        bar_seconds(times, rows)};
}

static const char *const FILE_NAMES[] = {"file", "bars", "first_time", "last_time", "bar_seconds"};
static const char *const COLUMN_NAMES[] = {"column", "type", "missing", "first", "last", "lowest", "highest"};

static void fill_column(void *source, size_t index, cell *cells)
{
    const gk_table *table = ((const file_facts *)source)->table;
    gk_column column = gk_table_column(table, index);
    size_t rows = gk_table_rows(table) * shape_of(table).places;
    cell none = number_cell(NAN), lowest = none, highest = none;
    int64_t missing = 0;
    for (size_t row = 0; row < rows; row++) {
        cell c = column_cell(column, row);
        if (isnan(cell_value(c))) {
            missing++;
            continue;
        }
        if (!(cell_value(lowest) <= cell_value(c))) lowest = c;
        if (!(cell_value(highest) >= cell_value(c))) highest = c;
    }
    *cells++ = text_cell(column.name);
    *cells++ = text_cell(column.dtype == GK_F32 ? "f32" : "f64");
    *cells++ = integer_cell(missing);
    *cells++ = rows ? column_cell(column, 0) : none;
    *cells++ = rows ? column_cell(column, rows - 1) : none;
    *cells++ = lowest;
    *cells = highest;
}

/* For machines, one sheet holds the columns of all files, each after the facts of its file. */
static void fill_file_and_column(void *source, size_t index, cell *cells)
{
    file_facts *file = source;
    for (; index >= gk_table_width(file->table); file++) index -= gk_table_width(file->table);
    *cells++ = text_cell(file->path);
    *cells++ = integer_cell((int64_t)gk_table_rows(file->table));
    *cells++ = file->first;
    *cells++ = file->last;
    *cells++ = number_cell(file->bar_seconds);
    fill_column(file, index, cells);
}

static void write_bar_length(FILE *stream, double seconds)
{
    static const struct {
        double seconds;
        const char *name;
    } units[] = {{86400, "day"}, {3600, "hour"}, {60, "minute"}, {1, "second"}};
    size_t i = 0;
    while (i + 1 < COUNT(units) && fmod(seconds, units[i].seconds) != 0) i++;
    fprintf(stream, "bar length  %.9g %s%s\n", seconds / units[i].seconds, units[i].name,
            seconds == units[i].seconds ? "" : "s");
}

static void describe_file(file_facts *file, output *out)
{
    char *path = text_printable(file->path, ""), first[TIME_ROOM], last[TIME_ROOM];
    fprintf(out->stream, "file        %s\nbars        %zu\n", path, gk_table_rows(file->table));
    free(path);
    shape array = shape_of(file->table);
    for (size_t i = 0; array.rank > 1 && i < array.rank; i++)
        fprintf(out->stream, "%s%zu", i ? " x " : "shape       ", array.sizes[i]);
    if (array.rank > 1) fprintf(out->stream, ", along axis %zu\n", array.axis);
    if (file->first.kind == CELL_TIME) {
        time_write(first, file->first.time);
        time_write(last, file->last.time);
        fprintf(out->stream, "first time  %s\nlast time   %s\n", first, last);
    } else {
        fputs("times       none\n", out->stream);
    }
    if (!isnan(file->bar_seconds)) write_bar_length(out->stream, file->bar_seconds);
    fputs("\n", out->stream);

    sheet columns = {.rows = gk_table_width(file->table), .keys = 1, .fill = fill_column, .source = file};
    for (size_t i = 0; i < COUNT(COLUMN_NAMES); i++) sheet_add(&columns, COLUMN_NAMES[i]);
    sheet_write(&columns, out);
}

void write_description(const session *s, output *out)
{
    size_t count = s->opts.data_count;
    file_facts *files = allocate(count, sizeof *files);
    sheet all = {.fill = fill_file_and_column, .source = files};
    for (size_t i = 0; i < count; i++) {
        files[i] = facts_of(s->opts.data[i], s->data[i]);
        all.rows += gk_table_width(s->data[i]);
        if (out->format != FORMAT_TABLE) continue;
        if (i) fputs("\n", out->stream);
        describe_file(&files[i], out);
    }
    if (out->format != FORMAT_TABLE) {
        for (size_t i = 0; i < COUNT(FILE_NAMES); i++) sheet_add(&all, FILE_NAMES[i]);
        for (size_t i = 0; i < COUNT(COLUMN_NAMES); i++) sheet_add(&all, COLUMN_NAMES[i]);
        sheet_write(&all, out);
    }
    free(files);
}

/* ---- Functions -------------------------------------------------------------------------------------- */

static void fill_function(void *ctx, size_t row, cell *cells)
{
    const char *signature = "", *help = "";
    gk_function(ctx, row, &signature, &help);
    cells[0] = text_cell(signature);
    cells[1] = text_cell(help);
}

void write_functions(const session *s, output *out)
{
    sheet functions = {.fill = fill_function, .source = s->ctx};
    for (const char *signature, *help; gk_function(s->ctx, functions.rows, &signature, &help);
         functions.rows++)
        if (out->format == FORMAT_TABLE) fprintf(out->stream, "%-32s  %s\n", signature, help);
    if (out->format == FORMAT_TABLE) return;
    sheet_add(&functions, "function");
    sheet_add(&functions, "help");
    sheet_write(&functions, out);
}
