/* The file of --lanes. The library reads all but JSON. */
#include "lanes.h"
#include "console.h"
#include "text.h"

#include <jansson.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Jansson refuses the number that stands for infinity, so it becomes a string of the same length. */
static void quote_infinities(char *text, size_t length)
{
    for (char *at = text; (at = memmem(at, length - (size_t)(at - text), "1e999", 5)); at++) {
        bool negative = at > text && at[-1] == '-';
        char *start = at - negative;
        if (start > text && (start[-1] == ':' || start[-1] == ' ') && at + 5 < text + length &&
            strchr(",}\n", at[5]))
            memcpy(start, negative ? "\"-inf\"" : "\"inf\"", 5 + negative);
    }
}

static json_t *parse(const char *path)
{
    size_t length;
    char *text = read_file(path, &length);
    quote_infinities(text, length);
    json_error_t error;
    json_t *root = json_loadb(text, length, JSON_DECODE_INT_AS_REAL, &error);
    free(text);
    if (!root) fail(GK_BAD_INPUT, "%s:%d: this is not JSON: %s", path, error.line, error.text);
    return root;
}

/* Turns {"a": {"0": 1, "1": 2}} into [{"a": 1}, {"a": 2}]. */
static json_t *rows_of_columns(json_t *columns)
{
    json_t *rows = json_array(), *column, *value;
    const char *name, *label;
    json_object_foreach(columns, name, column)
    {
        size_t row = 0;
        json_object_foreach(column, label, value)
        {
            if (row == json_array_size(rows)) json_array_append_new(rows, json_object());
            if (json_object_set(json_array_get(rows, row++), name, value))
                fail(GK_BAD_MACHINE, "out of memory");
        }
    }
    json_decref(columns);
    return rows;
}

static bool as_number(const json_t *value, double *number)
{
    const char *text = json_string_value(value);
    *number = json_is_number(value)  ? json_number_value(value)
              : text && *text == '-' ? -INFINITY
              : text                 ? INFINITY
                                     : NAN;
    return json_is_number(value) || json_is_null(value) || (text && !strcmp(text + (*text == '-'), "inf"));
}

/* A column that holds anything but numbers is left out, as it is from a CSV. */
static lane_file read_json(gk_context *ctx, const char *path)
{
    json_t *rows = parse(path), *unused;
    if (json_is_object(rows)) rows = rows_of_columns(rows);
    json_t *first = json_array_get(rows, 0);
    size_t count = json_array_size(rows);
    if (!json_object_size(first))
        fail(GK_BAD_INPUT, "%s: lanes in JSON are an array of objects, such as [{\"fast\": 5}]", path);
    lane_file lanes = {.values = allocate(json_object_size(first), count * sizeof(double))};
    must(ctx, gk_table_new(ctx, path, count, &lanes.table));
    double *column = lanes.values;
    const char *name;
    json_object_foreach(first, name, unused)
    {
        size_t row = 0;
        while (row < count && as_number(json_object_get(json_array_get(rows, row), name), &column[row]))
            row++;
        if (row == count) must(ctx, gk_table_add(lanes.table, name, GK_F64, column));
        if (row && row < count)
            say("%s: warning: '%s' is left out: object %zu has no number for it", path, name, row + 1);
        column += count;
    }
    json_decref(rows);
    return lanes;
}

lane_file lanes_read(gk_context *ctx, const char *path)
{
    if (text_ends_with(path, ".json")) return read_json(ctx, path);
    lane_file lanes = {0};
    must(ctx, gk_table_read(ctx, path, (const char *[]){"plain", "1", NULL}, &lanes.table));
    return lanes;
}

void lanes_free(lane_file *lanes)
{
    gk_table_free(lanes->table);
    free(lanes->values);
}
