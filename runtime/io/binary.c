/* Copies binary arrays into columns, for .npy files and for .bin files, which are arrays without a header. */
#include "runtime/io/binary.h"
#include "runtime/data/times.h"
#include "runtime/io/bars.h"

#include <assert.h>
#include <math.h>
#include <string.h>
#include <sys/mman.h>

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "values are read in place");

enum { CHUNK = 256 << 10 }; /* stays in the cache while its records are taken apart */

static void read_exactly(gk_reader *reader, void *bytes, size_t count)
{
    if (gk_read_bytes(reader, bytes, count) < count)
        gk_read_fail(reader, 0, "the file shrank while it was read");
}

static size_t stored_size(const gk_field *field)
{
    return field->kind == 'f' ? field->size : sizeof(int64_t);
}

static char *new_column(gk_reader *reader, size_t rows, size_t size)
{
    enum { HUGE_PAGE = 2 << 20 };
    char *values = gk_block_resize(reader->task, gk_table_block(reader->task, reader->table), rows, size);
    /* Faulting small pages in costs more than reading the file. */
    size_t skipped = -(uintptr_t)values % HUGE_PAGE;
    if (rows * size > skipped + HUGE_PAGE)
        madvise(values + skipped, (rows * size - skipped) / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
    return values;
}

/* Copies `count` values that lie `stride` bytes apart, in this machine's byte order. Floats keep their
 * size, and integers are extended to 64 bits. */
static void copy_strided(const gk_field *field, const char *from, size_t stride, size_t count, char *to)
{
    size_t size = field->size, stored = stored_size(field), spare = 64 - 8 * size;
    if (!field->swapped && size == 4 && stored == 4) {
        for (size_t i = 0; i < count; i++) memcpy(to + 4 * i, from + i * stride, 4);
    } else if (!field->swapped && size == 8) {
        for (size_t i = 0; i < count; i++) memcpy(to + 8 * i, from + i * stride, 8);
    } else {
        for (size_t i = 0; i < count; i++) {
            uint64_t bits = 0;
            memcpy(&bits, from + i * stride, size);
            if (field->swapped) bits = __builtin_bswap64(bits) >> spare;
            if (field->kind == 'i') bits = (uint64_t)((int64_t)(bits << spare) >> spare);
            memcpy(to + i * stored, &bits, stored);
        }
    }
}

static void read_records(gk_reader *reader, const gk_field *fields, size_t width, size_t rows, char **columns)
{
    if (width == 1 && columns[0] && !fields->swapped && fields->size == stored_size(fields)) {
        read_exactly(reader, columns[0], rows * fields->size);
        return;
    }
    size_t record = 0;
    for (size_t i = 0; i < width; i++) record += fields[i].size;
    size_t step = GK_MIN(CHUNK / GK_MAX(record, 1) + 1, rows);
    gk_arena mark = reader->task->arena;
    char *chunk = GK_NEW(reader->task, char, (step * record));
    for (size_t row = 0; row < rows; row += step) {
        size_t count = GK_MIN(step, rows - row), offset = 0;
        read_exactly(reader, chunk, count * record);
        for (size_t i = 0; i < width; offset += fields[i++].size)
            if (columns[i])
                copy_strided(&fields[i], chunk + offset, record, count,
                             columns[i] + row * stored_size(&fields[i]));
    }
    gk_arena_rewind(&reader->task->arena, mark);
}

static double value_at(const gk_field *field, const char *values, size_t row)
{
    if (field->kind == 'u') return (double)((const uint64_t *)values)[row];
    gk_dtype dtype = field->kind != 'f' ? GK_I64 : field->size == 4 ? GK_F32 : GK_F64;
    return gk_column_at((gk_column){.dtype = dtype, .values = values}, row);
}

/* The unit in nanoseconds of a field that holds times, or else 0. Float32 is too coarse for times. */
static int64_t time_unit(const gk_field *field, const char *name, const char *values, size_t rows)
{
    if (field->kind == 'M') return field->unit;
    if (stored_size(field) != 8 || !gk_hints_time(name)) return 0;
    return gk_epoch_unit(fmax(fabs(value_at(field, values, 0)), fabs(value_at(field, values, rows - 1))));
}

static void convert_times(gk_reader *reader, const gk_field *field, char *values, int64_t unit)
{
    for (size_t row = 0; row < reader->table->rows; row++) {
        double value = value_at(field, values, row);
        if (!(fabs(value) * (double)unit < 9.2e18))
            gk_read_fail(reader, 0, "bar %zu has no time in %s, or one outside " GK_YEARS, row,
                         gk_quote(reader, gk_spell(reader->task, field->name)));
        int64_t time = field->kind == 'f' ? (int64_t)value * unit +
                                                llround((value - trunc(value)) * (double)unit / 1000) * 1000
                                          : ((int64_t *)values)[row] * unit;
        memcpy(values + 8 * row, &time, 8);
    }
    reader->table->times = (const int64_t *)values;
    reader->table->dates = unit == GK_DAY;
}

static gk_column as_floats(const gk_field *field, char *values, size_t count)
{
    for (size_t i = 0; field->kind != 'f' && i < count; i++) {
        double value = value_at(field, values, i);
        memcpy(values + 8 * i, &value, 8);
    }
    return (gk_column){field->name, stored_size(field) == 4 ? GK_F32 : GK_F64, values};
}

/* `header` is the field's own name, which --columns may have replaced. */
static void add_field(gk_reader *reader, gk_loaded *loaded, const gk_field *field, const char *header,
                      char *values)
{
    gk_table *table = reader->table;
    const char *name = gk_spell(reader->task, field->name ? field->name : header);
    int64_t unit = reader->plain ? 0 : time_unit(field, name, values, table->rows);
    if (!field->name) {
        if (unit) loaded->backwards = value_at(field, values, 0) > value_at(field, values, table->rows - 1);
        return;
    }
    if (unit && !table->times) convert_times(reader, field, values, unit);
    if (unit || (!reader->plain && gk_names_time(name))) return;
    loaded->ticks |= gk_suggests_ticks(reader->task, field->name) || table->headerless;
    GK_PUSH(reader->task, loaded->columns) =
        (gk_loaded_column){field->name, NULL, as_floats(field, values, table->rows)};
}

void gk_read_array(gk_reader *reader, gk_array *array)
{
    gk_field *fields = array->fields.at;
    size_t width = array->fields.count, rows = reader->table->rows = array->rows;
    if (!rows) gk_read_fail(reader, 0, "the file has no bars");
    char **columns = GK_NEW(reader->task, char *, width);
    const char **headers = GK_NEW(reader->task, const char *, width);
    for (size_t i = 0; i < width; i++) {
        if (!(headers[i] = fields[i].name)) continue;
        if (reader->columns.count) fields[i].name = reader->columns.at[i];
        if (fields[i].name || fields[i].kind == 'M' || gk_hints_time(gk_spell(reader->task, headers[i])))
            columns[i] = new_column(reader, rows, stored_size(&fields[i]));
    }
    size_t together = array->by_column ? 1 : width;
    for (size_t i = 0; i < width; i += together)
        read_records(reader, fields + i, together, rows, columns + i);
    gk_loaded loaded = {0};
    for (size_t i = 0; i < width; i++)
        if (columns[i]) add_field(reader, &loaded, &fields[i], headers[i], columns[i]);
    if (!loaded.columns.count) gk_read_fail(reader, 0, "the file has no column of numbers");
    if (loaded.backwards && !reader->table->times)
        gk_read_warn(reader, 0, "the times show that the newest row is first, so the rows are reversed");
    if (!reader->plain) {
        gk_split_symbols(reader, &loaded);
        return;
    }
    GK_EACH_IN (const gk_loaded_column, c, loaded.columns)
        gk_table_append_header(reader->task, reader->table, c->header, c->data.dtype, c->data.values);
}

/* Transposes Fortran order to C order while reading. The file has one plane of values for each index of
 * the last axis. Several planes are transposed together, so that each write fills a cache line. */
static void read_transposed(gk_reader *reader, const gk_field *field, char *values, size_t count)
{
    const size_t *shape = reader->table->shape, last = reader->table->rank - 1;
    size_t size = stored_size(field), plane = count / shape[last];
    size_t step = GK_MIN(GK_MAX(16, CHUNK / size / plane), shape[last]), strides[GK_MAX_RANK] = {0};
    for (size_t axis = last, stride = 1; axis--;) strides[axis] = stride *= shape[axis + 1];
    char *planes = GK_NEW(reader->task, char, (step * plane * size));
    const gk_field stored = {.kind = 'f', .size = size};
    for (size_t first = 0; first < shape[last]; first += step) {
        size_t depth = GK_MIN(step, shape[last] - first), index[GK_MAX_RANK] = {0}, to = first;
        read_records(reader, field, 1, depth * plane, &planes);
        for (size_t from = 0; from < plane; from++) {
            copy_strided(&stored, planes + from * size, plane * size, depth, values + to * size);
            for (size_t axis = 0; axis < last; index[axis++] = 0) {
                to += strides[axis];
                if (++index[axis] < shape[axis]) break;
                to -= strides[axis] * shape[axis];
            }
        }
    }
}

void gk_read_ndarray(gk_reader *reader, const gk_field *field, bool fortran_order)
{
    size_t count = reader->table->rows * gk_table_positions(reader->table);
    char *values = new_column(reader, count, stored_size(field));
    if (fortran_order)
        read_transposed(reader, field, values, count);
    else
        read_records(reader, field, 1, count, &values);
    gk_table_append_header(reader->task, reader->table, field->name, as_floats(field, values, count).dtype,
                           values);
}
