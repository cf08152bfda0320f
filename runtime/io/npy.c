/* The header of a .npy file: a Python dictionary that describes the array after it, as in
 *
 *     {'descr': '<f8', 'fortran_order': False, 'shape': (1000, 5), }
 *     {'descr': [('date', '<M8[ns]'), ('close', '<f8')], 'fortran_order': False, 'shape': (1000,), } */
#include "runtime/data/times.h"
#include "runtime/io/binary.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_HEADER = 1 << 20, MAX_FIELD = 1 << 16 };

typedef struct {
    gk_reader *reader;
    char *at;
    gk_array array;
    bool structured;
    size_t shape[GK_MAX_RANK], axes;
} header;

static _Noreturn void damaged(gk_reader *reader)
{
    gk_read_fail(reader, 0, "the .npy header is damaged, or describes nested fields");
}

static bool accept(header *h, const char *token)
{
    h->at += strspn(h->at, " \n");
    if (strncmp(h->at, token, strlen(token)) != 0) return false;
    h->at += strlen(token);
    return true;
}

static void expect(header *h, const char *token)
{
    if (!accept(h, token)) damaged(h->reader);
}

static const char *string(header *h)
{
    if (!accept(h, "'")) expect(h, "\"");
    char *text = h->at, *end = strchr(text, text[-1]);
    if (!end) damaged(h->reader);
    *end = '\0';
    h->at = end + 1;
    return text;
}

static int64_t time_unit(const char *suffix)
{
    static const struct {
        const char *suffix;
        int64_t unit;
    } units[] = {{"[D]", GK_DAY},    {"[h]", 3600 * GK_SECOND}, {"[m]", 60 * GK_SECOND},
                 {"[s]", GK_SECOND}, {"[ms]", 1000000},         {"[us]", 1000},
                 {"[ns]", 1}};
    for (size_t i = 0; i < GK_COUNT(units); i++)
        if (!strcmp(suffix, units[i].suffix)) return units[i].unit;
    return 0;
}

static void add_field(header *h, const char *name, const char *type)
{
    gk_reader *reader = h->reader;
    if (strlen(type) < 2 || !strchr("<>|=", type[0])) damaged(reader);
    char *suffix, kind = type[1];
    size_t size = strtoul(type + 2, &suffix, 10);
    int64_t unit = time_unit(suffix);
    bool number = kind == 'f' ? size == 4 || size == 8 : strchr("iub", kind) && size >= 1 && size <= 8;
    bool time = h->structured && kind == 'M' && size == 8 && unit;
    bool text = h->structured && strchr("SUV", kind) && size <= MAX_FIELD;
    if (kind == 'O' && h->structured)
        gk_read_fail(
            reader, 0,
            "the field %s holds Python objects, as to_records makes of text and of times with a zone: save "
            "the frame with to_csv, or first drop its text and call tz_convert(None)",
            gk_quote(reader, name));
    if (kind == 'O') gk_read_fail(reader, 0, "the array holds Python objects: save it with astype(float)");
    if (!number && !time && !text)
        gk_read_fail(reader, 0, "gk does not read the type %s: save the array as float32 or float64",
                     gk_quote(reader, type));
    if (h->array.fields.count == GK_MAX_COLUMNS)
        gk_read_fail(reader, 0, "more than %d columns", GK_MAX_COLUMNS);
    GK_PUSH(reader->task, h->array.fields) =
        (gk_field){text ? NULL : name, kind, kind == 'U' ? 4 * size : size, type[0] == '>', unit};
}

static void parse_type(header *h)
{
    h->structured = accept(h, "[");
    if (!h->structured) add_field(h, "", string(h));
    while (h->structured && !accept(h, "]")) {
        expect(h, "(");
        const char *name = string(h);
        expect(h, ",");
        add_field(h, name, string(h));
        expect(h, ")");
        accept(h, ",");
    }
}

static void parse_shape(header *h)
{
    expect(h, "(");
    for (h->axes = 0; !accept(h, ")"); h->axes++) {
        if (!isdigit((unsigned char)*h->at)) damaged(h->reader);
        if (h->axes == GK_MAX_RANK)
            gk_read_fail(h->reader, 0, "the array has more than %d axes", GK_MAX_RANK);
        h->shape[h->axes] = strtoul(h->at, &h->at, 10);
        accept(h, "L");
        accept(h, ",");
    }
}

static void parse_header(header *h)
{
    expect(h, "{");
    while (!accept(h, "}")) {
        const char *key = string(h);
        expect(h, ":");
        if (!strcmp(key, "descr") && !h->array.fields.count)
            parse_type(h);
        else if (!strcmp(key, "shape"))
            parse_shape(h);
        else if (strcmp(key, "fortran_order") != 0)
            damaged(h->reader);
        else if (!(h->array.by_column = accept(h, "True")))
            expect(h, "False");
        accept(h, ",");
    }
    if (!h->array.fields.count) damaged(h->reader);
}

static char *read_header(gk_reader *reader)
{
    unsigned char magic[8];
    if (gk_read_bytes(reader, magic, 8) < 8 || memcmp(magic, "\x93NUMPY", 6) != 0)
        gk_read_fail(reader, 0,
                     "this is not a .npy file; bare values, as tofile writes them, belong in a .bin");
    if (magic[6] < 1 || magic[6] > 3)
        gk_read_fail(reader, 0, "gk does not read version %d of .npy", magic[6]);
    uint32_t length = 0;
    gk_read_bytes(reader, &length, magic[6] == 1 ? 2 : 4);
    if (length > MAX_HEADER) damaged(reader);
    char *text = GK_NEW(reader->task, char, length + 1);
    if (gk_read_bytes(reader, text, length) < length) damaged(reader);
    return text;
}

/* For the option "list": accepts a shape such as 1 x 5 x 1, which has only one long axis, as 5 values. */
static void flatten(header *h)
{
    size_t longest = 1, long_axes = 0;
    gk_text shape = {0};
    for (size_t i = 0; i < h->axes; i++) {
        gk_print(h->reader->task, &shape, "%s%zu", i ? " x " : "", h->shape[i]);
        if (h->shape[i] != 1) longest = h->shape[i], long_axes++;
    }
    if (long_axes > 1 || !longest)
        gk_read_fail(h->reader, 0, "a table is one row or one column of numbers, and this is %s", shape.at);
    h->shape[0] = longest;
    h->axes = 1;
}

static void read_ndarray(header *h)
{
    gk_reader *reader = h->reader;
    gk_table *table = reader->table;
    gk_field *field = h->array.fields.at;
    long axes = (long)h->axes;
    if (h->structured || !axes || reader->plain)
        gk_read_fail(reader, 0, "%s",
                     reader->plain ? "the array must have one or two axes"
                                   : "a series along an axis needs an array of plain numbers, with an axis");
    if (reader->axis < -axes || reader->axis >= axes)
        gk_fail(reader->task, GK_FAULT_USAGE, "%s has %ld ax%cs, so --axis takes %ld to %ld; got %ld",
                table->name, axes, axes == 1 ? 'i' : 'e', -axes, axes - 1, reader->axis);
    if (reader->columns.count > 1 || (reader->columns.count && !reader->columns.at[0]))
        gk_read_fail(reader, 0, "the array is one column, so --columns takes one name");
    size_t axis = (size_t)((reader->axis + axes) % axes);
    table->rows = h->shape[axis];
    gk_shape_table(reader->task, table, h->shape, h->axes, axis);
    size_t bytes = table->rows * gk_table_positions(table) * field->size;
    if (bytes != (size_t)(reader->file.size - reader->file.done))
        gk_read_fail(reader, 0, "the header describes %zu bytes, but %" PRId64 " follow it", bytes,
                     reader->file.size - reader->file.done);
    field->name = reader->columns.count ? reader->columns.at[0] : "close";
    table->headerless = true;
    gk_read_ndarray(reader, field, h->array.by_column);
    gk_apply_zone(reader->task, table);
}

void gk_read_npy(gk_reader *reader)
{
    if (reader->file.size < 0) gk_read_fail(reader, 0, "a .npy must be a regular file");
    header h = {.reader = reader, .at = read_header(reader)};
    parse_header(&h);
    if (reader->list) flatten(&h);
    if (reader->has_axis || h.axes > 2) {
        read_ndarray(&h);
        return;
    }
    gk_array *array = &h.array;
    size_t across = h.axes == 2 ? h.shape[1] : 1;
    if (!h.axes || !across || (h.structured && across > 1))
        gk_read_fail(reader, 0, "the array must have a row for each bar");
    if (across > GK_MAX_COLUMNS)
        gk_read_fail(
            reader, 0,
            "more than %d columns: the array must have a row for each bar, so transpose it or pass --axis",
            GK_MAX_COLUMNS);
    array->rows = h.shape[0];
    if (h.structured) array->by_column = false;
    if (!h.structured && across == 1) array->fields.at[0].name = "close";
    gk_field first = array->fields.at[0];
    for (size_t i = 1; i < across; i++) GK_PUSH(reader->task, array->fields) = first;

    size_t width = array->fields.count, record = 0, bytes;
    for (size_t i = 0; i < width; i++) record += array->fields.at[i].size;
    int64_t left = reader->file.size - reader->file.done;
    if (!record || __builtin_mul_overflow(record, array->rows, &bytes) || bytes != (size_t)left)
        gk_read_fail(reader, 0, "the header describes %zu rows of %zu bytes, but %" PRId64 " bytes follow it",
                     array->rows, record, left);
    if (reader->columns.count && reader->columns.count != width)
        gk_read_fail(reader, 0, "--columns must name the array's %zu columns, and names %zu", width,
                     reader->columns.count);
    reader->table->headerless = !h.structured;
    gk_read_array(reader, array);
}
