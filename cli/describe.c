/* --describe shows how a data file was read. --functions lists the built-ins, and --devices the GPUs. */
#include "actions.h"
#include "console.h"
#include "shape.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* ---- Data files ------------------------------------------------------------------------------------- */

static int by_size(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) - (*(const uint64_t *)a < *(const uint64_t *)b);
}

/* The length of a bar, taken as the median step between times so that nights and weekends do not count. */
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

static void put_column(table_writer *writer, const gk_table *table, size_t index)
{
    gk_column column = gk_table_column(table, index);
    size_t rows = gk_table_rows(table) * shape_of(table).positions;
    field none = number_field(NAN), lowest = none, highest = none;
    int64_t missing = 0;
    for (size_t row = 0; row < rows; row++) {
        field c = column_field(column, row);
        if (isnan(field_value(c))) {
            missing++;
            continue;
        }
        if (!(field_value(lowest) <= field_value(c))) lowest = c;
        if (!(field_value(highest) >= field_value(c))) highest = c;
    }
    writer_put(writer, "column", text_field(column.name));
    writer_put(writer, "type", text_field(column.dtype == GK_F32 ? "f32" : "f64"));
    writer_put(writer, "missing", integer_field(missing));
    writer_put(writer, "first", rows ? column_field(column, 0) : none);
    writer_put(writer, "last", rows ? column_field(column, rows - 1) : none);
    writer_put(writer, "lowest", lowest);
    writer_put(writer, "highest", highest);
}

/* In CSV and JSON, one table covers all files. It has a row for each column, which starts with the facts
 * of its file. */
static void put_file(table_writer *writer, const char *path, const gk_table *table)
{
    size_t rows = gk_table_rows(table);
    time_detail detail = time_detail_of(table);
    double seconds = bar_seconds(gk_table_times(table), rows);
    for (size_t i = 0; i < gk_table_width(table); i++, writer->rows++) {
        writer_put(writer, "file", text_field(path));
        writer_put(writer, "bars", integer_field((int64_t)rows));
        writer_put(writer, "first_time", time_field(table, 0, detail));
        writer_put(writer, "last_time", time_field(table, rows - 1, detail));
        writer_put(writer, "bar_seconds", number_field(seconds));
        put_column(writer, table, i);
    }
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

static void describe_file(const char *path, const gk_table *table, output *out)
{
    size_t rows = gk_table_rows(table);
    char *safe = text_printable(path, "");
    fprintf(out->stream, "file        %s\nbars        %zu\n", safe, rows);
    free(safe);
    shape array = shape_of(table);
    for (size_t i = 0; array.rank > 1 && i < array.rank; i++)
        fprintf(out->stream, "%s%zu", i ? " x " : "shape       ", array.sizes[i]);
    if (array.rank > 1) fprintf(out->stream, ", along axis %zu\n", array.axis);
    time_detail detail = time_detail_of(table);
    if (gk_table_times(table))
        fprintf(out->stream, "first time  %s\nlast time   %s\n",
                field_text(time_field(table, 0, detail)).text,
                field_text(time_field(table, rows - 1, detail)).text);
    else
        fputs("times       none\n", out->stream);
    double seconds = bar_seconds(gk_table_times(table), rows);
    if (!isnan(seconds)) write_bar_length(out->stream, seconds);
    fputs("\n", out->stream);

    table_writer columns = {.keys = 1};
    for (; columns.rows < gk_table_width(table); columns.rows++) put_column(&columns, table, columns.rows);
    writer_write(&columns, out);
}

void write_description(const session *s, output *out)
{
    table_writer all = {0};
    for (size_t i = 0; i < s->symbols; i++) {
        if (out->format != FORMAT_TABLE) {
            put_file(&all, gk_table_name(s->data[i]), s->data[i]);
            continue;
        }
        if (i) fputs("\n", out->stream);
        describe_file(gk_table_name(s->data[i]), s->data[i], out);
    }
    if (out->format != FORMAT_TABLE) writer_write(&all, out);
}

/* ---- Functions -------------------------------------------------------------------------------------- */

void write_functions(const session *s, output *out)
{
    table_writer all = {0};
    for (const char *signature, *help; gk_function(s->ctx, all.rows, &signature, &help); all.rows++) {
        if (out->format == FORMAT_TABLE) {
            fprintf(out->stream, "%-32s  %s\n", signature, help);
            continue;
        }
        writer_put(&all, "function", text_field(signature));
        writer_put(&all, "help", text_field(help));
    }
    if (out->format != FORMAT_TABLE) writer_write(&all, out);
}

/* ---- Devices ---------------------------------------------------------------------------------------- */

static void print_fact(void *stream, const char *name, const char *text)
{
    char *safe = text_printable(text, "");
    fprintf(stream, "%-9s  %s\n", name, safe);
    free(safe);
}

/* The library's strings last only for the call, so the table holds copies. */
static void put_fact(void *user, const char *name, const char *text)
{
    table_writer *writer = user;
    writer_put(writer, "name", text_field(text_of("%s", name)));
    writer_put(writer, "text", text_field(text_of("%s", text)));
    writer->rows++;
}

void write_devices(const session *s, output *out)
{
    table_writer all = {0};
    if (out->format == FORMAT_TABLE) {
        must(s->ctx, gk_devices(s->ctx, print_fact, out->stream));
        return;
    }
    must(s->ctx, gk_devices(s->ctx, put_fact, &all));
    const size_t count = all.stored_count;
    field *copies = memcpy(allocate(count, sizeof *copies), all.stored, count * sizeof *copies);
    writer_write(&all, out);
    for (size_t i = 0; i < count; i++) free((char *)copies[i].text);
    free(copies);
}
