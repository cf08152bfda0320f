/* Binary arrays into columns, and the .bin format, which is nothing more. */
#include "binary.h"
#include "times.h"

#include <assert.h>
#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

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
    size_t lead = -(uintptr_t)values % HUGE_PAGE;
    if (rows * size > lead + HUGE_PAGE)
        madvise(values + lead, (rows * size - lead) / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
    return values;
}

/* Floats keep their size, and whole numbers become 64 bits wide. */
static void gather(const gk_field *field, const char *from, size_t stride, size_t count, char *to)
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
    char *chunk = GK_NEW(reader->task, char, step *record);
    for (size_t row = 0; row < rows; row += step) {
        size_t count = GK_MIN(step, rows - row), offset = 0;
        read_exactly(reader, chunk, count * record);
        for (size_t i = 0; i < width; offset += fields[i++].size)
            if (columns[i])
                gather(&fields[i], chunk + offset, record, count, columns[i] + row * stored_size(&fields[i]));
    }
    gk_arena_rewind(&reader->task->arena, mark);
}

static double value_at(const gk_field *field, const char *values, size_t row)
{
    if (field->kind == 'u') return (double)((const uint64_t *)values)[row];
    gk_dtype dtype = field->kind != 'f' ? GK_I64 : field->size == 4 ? GK_F32 : GK_F64;
    return gk_column_at((gk_column){.dtype = dtype, .values = values}, row);
}

/* The unit of a field of times, or 0. Float32 is too coarse to hold them. */
static int64_t time_unit(const gk_field *field, const char *values, size_t rows)
{
    if (field->kind == 'M') return field->unit;
    if (stored_size(field) != 8 || !gk_hints_time(field->name)) return 0;
    double largest = fmax(fabs(value_at(field, values, 0)), fabs(value_at(field, values, rows - 1)));
    return largest >= 1e8 ? gk_epoch_unit(largest) : 0;
}

static void convert_times(gk_reader *reader, const gk_field *field, char *values, int64_t unit)
{
    for (size_t row = 0; row < reader->table->rows; row++) {
        double value = value_at(field, values, row);
        if (!(fabs(value) * (double)unit < 9.2e18))
            gk_read_fail(reader, 0, "bar %zu has no time in %s, or one out of range", row,
                         gk_quote(reader, field->name));
        int64_t time = field->kind == 'f' ? (int64_t)value * unit +
                                                llround((value - trunc(value)) * (double)unit / 1000) * 1000
                                          : ((int64_t *)values)[row] * unit;
        memcpy(values + 8 * row, &time, 8);
    }
    reader->table->times = (const int64_t *)values;
    reader->table->dates = unit == GK_DAY;
}

static void append_numbers(gk_reader *reader, const gk_field *field, char *values, size_t count)
{
    for (size_t i = 0; field->kind != 'f' && i < count; i++) {
        double value = value_at(field, values, i);
        memcpy(values + 8 * i, &value, 8);
    }
    gk_table_append_header(reader->task, reader->table, field->name,
                           stored_size(field) == 4 ? GK_F32 : GK_F64, values);
}

static void add_field(gk_reader *reader, const gk_field *field, char *values)
{
    gk_table *table = reader->table;
    int64_t unit = reader->plain ? 0 : time_unit(field, values, table->rows);
    if (unit && !table->times) convert_times(reader, field, values, unit);
    if (unit || (!reader->plain && gk_names_time(field->name))) return;
    append_numbers(reader, field, values, table->rows);
}

void gk_read_array(gk_reader *reader, gk_array *array)
{
    gk_field *fields = array->fields.at;
    size_t width = array->fields.count, rows = reader->table->rows = array->rows;
    if (!rows) gk_read_fail(reader, 0, "the file has no bars");
    char **columns = GK_NEW(reader->task, char *, width);
    for (size_t i = 0; i < width; i++) {
        if (fields[i].name && reader->columns.count) fields[i].name = reader->columns.at[i];
        if (fields[i].name) columns[i] = new_column(reader, rows, stored_size(&fields[i]));
    }
    size_t together = array->by_column ? 1 : width;
    for (size_t i = 0; i < width; i += together)
        read_records(reader, fields + i, together, rows, columns + i);
    for (size_t i = 0; i < width; i++)
        if (columns[i]) add_field(reader, &fields[i], columns[i]);
    if (!reader->table->width) gk_read_fail(reader, 0, "the file has no column of numbers");
    if (!reader->plain) gk_finish_bars(reader, NULL);
}

/* Fortran's order has a plane for each index of the last axis. Several are turned at a time, so that each
 * write fills a line of the cache. */
static void read_turned(gk_reader *reader, const gk_field *field, char *values, size_t count)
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
            gather(&stored, planes + from * size, plane * size, depth, values + to * size);
            for (size_t axis = 0; axis < last; index[axis++] = 0) {
                to += strides[axis];
                if (++index[axis] < shape[axis]) break;
                to -= strides[axis] * shape[axis];
            }
        }
    }
}

void gk_read_volume(gk_reader *reader, const gk_field *field, bool fortran_order)
{
    size_t count = reader->table->rows * gk_table_places(reader->table);
    char *values = new_column(reader, count, stored_size(field));
    if (fortran_order)
        read_turned(reader, field, values, count);
    else
        read_records(reader, field, 1, count, &values);
    append_numbers(reader, field, values, count);
}

/* Counts over a sample of the file's 8-byte words, each either a float64 or two float32. */
typedef struct {
    size_t words;    /* those that are neither 0 nor NaN as float64 */
    size_t sensible; /* as float64 */
    size_t hollow;   /* the first float32 is 0, as it is in a float64 of few digits */
    size_t uneven;   /* the two float32 are wildly apart, as they are in a float64 of many digits */
    size_t alike;    /* the two are within a factor of 2 */
    size_t absurd;   /* either is, as float32 */
    size_t bytes, letters;
} census;

static bool is_absurd(float value)
{
    return value != 0 && (fabsf(value) < 1e-25F || fabsf(value) > 1e25F) && isfinite(value);
}

static void count_word(census *seen, const unsigned char *bytes, double gap)
{
    double wide;
    float narrow[2];
    memcpy(&wide, bytes, 8);
    memcpy(narrow, bytes, 8);
    for (int i = 0; i < 8; i++) seen->letters += isprint(bytes[i]) || isspace(bytes[i]);
    seen->bytes += 8;
    if (wide == 0 || !isfinite(wide)) return;
    double ratio = fabs((double)narrow[0] / narrow[1]);
    seen->words++;
    seen->sensible += fabs(wide) > 1e-15 && fabs(wide) < 1e19;
    seen->hollow += narrow[0] == 0;
    seen->uneven += narrow[0] != 0 && (ratio > gap || ratio < 1 / gap);
    seen->alike += ratio > 0.5 && ratio < 2;
    seen->absurd += is_absurd(narrow[0]) || is_absurd(narrow[1]);
}

static void check_type(gk_reader *reader, size_t width, size_t size)
{
    enum { PLACES = 16, BLOCK = 4096 };
    census seen = {0};
    int64_t stride = GK_MAX(reader->size / PLACES / 8 * 8, BLOCK);
    for (int64_t place = 0; place < reader->size; place += stride) {
        unsigned char block[BLOCK];
        ssize_t count = pread(reader->file, block, BLOCK, place);
        if (!place && count >= 6 && !memcmp(block, "\x93NUMPY", 6))
            gk_read_fail(reader, 0, "this is a .npy file: give it that extension");
        for (ssize_t i = 0; i + 8 <= count; i += 8) count_word(&seen, block + i, width == 1 ? 1e4 : 1e9);
    }
    if (!seen.words) return;
    double words = (double)seen.words;
    bool wide = reader->size % 8 == 0 && (double)seen.sensible >= 0.95 * words &&
                ((double)seen.uneven >= 0.2 * words || (double)(seen.uneven + seen.hollow) >= 0.9 * words);
    if (size == 8 && seen.words >= 4 && (double)seen.alike >= 0.5 * words && !wide)
        gk_read_warn(reader, 0, "the values look like float32, but --dtype f64 was given");
    if (reader->dtype) return;
    if (wide)
        gk_read_fail(reader, 0,
                     "the values look like float64, which is NumPy's default, and a .bin is read as float32: "
                     "pass --dtype f64 (or --dtype f32 if they are float32)");
    if (seen.letters == seen.bytes && seen.absurd + seen.uneven > 0 && seen.bytes >= 32)
        gk_read_fail(reader, 0, "this is text, and a .bin is read as float32: name it .csv");
    if ((double)seen.absurd >= 0.25 * words)
        gk_read_fail(
            reader, 0,
            "the values do not look like little-endian float32: pass --dtype f64 if they are float64, "
            "--dtype f32 to read them as they are, or save a .npy");
}

void gk_read_bin(gk_reader *reader)
{
    size_t width = GK_MAX(reader->columns.count, 1);
    size_t size = reader->dtype && !strcmp(reader->dtype, "f64") ? 8 : 4;
    if (reader->size < 0) gk_read_fail(reader, 0, "a .bin must be a regular file");
    check_type(reader, width, size);
    if ((size_t)reader->size % (width * size))
        gk_read_fail(reader, 0,
                     "%" PRId64
                     " bytes is not a whole number of records of %zu float%zu: check --columns and "
                     "--dtype, and that the file is complete",
                     reader->size, width, 8 * size);
    gk_array array = {.rows = (size_t)reader->size / (width * size)};
    for (size_t i = 0; i < width; i++)
        GK_PUSH(reader->task, array.fields) = (gk_field){.name = "close", .kind = 'f', .size = size};
    reader->table->headerless = true;
    gk_read_array(reader, &array);
}
