/* Makes a frame of a JSON file. These all give the same one, alone or wrapped as in {"data": ...}:
 *
 *     [{"t": 1, "c": 5}, {"t": 2, "c": 6}]               records, which may also stand on a line each
 *     {"t": [1, 2], "c": [5, 6]}                         columns
 *     {"columns": ["t", "c"], "data": [[1, 5], [2, 6]]}  rows, which exchanges send without the names
 *
 * pandas also labels the rows, by {"c": {"1": 5, "2": 6}}, {"1": {"c": 5}, "2": {"c": 6}} or an "index". */
#include "runtime/io/json.h"

#include <ctype.h>
#include <errno.h>
#include <jansson.h>
#include <math.h>
#include <stdlib.h>

#define SPACES " \t\r\n"

bool gk_starts_json(const char *text)
{
    text += strspn(text, SPACES);
    const char *next = *text == '[' || *text == '{' ? text + 1 + strspn(text + 1, SPACES) : "";
    return *next &&
           (strchr("[]{}\"", *next) || (*text == '[' && next[strspn(next, "-+.eE0123456789" SPACES)] == ','));
}

/* JSON has no infinity or NaN. gkrun writes 1e999 and Python writes Infinity and NaN, all of which Jansson
 * refuses, so this puts quotes around them. It also quotes whole numbers that a double would round, such as
 * times in nanoseconds. */
static const char *quote_numbers(gk_task *task, const char *text, size_t *length)
{
    char *copy = GK_NEW(task, char, 2 * *length + 1), *to = copy;
    bool in_string = false;
    for (const char *c = text, *end = text + *length; c < end;) {
        size_t word = in_string ? 0 : strcspn(c, SPACES ",:[]{}\"");
        size_t count = GK_MAX(word, in_string && *c == '\\' && c + 1 < end ? 2U : 1U);
        char *after;
        size_t plain = word ? strspn(c, "-.0123456789") : 0;
        bool quoted = plain == word ? word > 15 : !isfinite(strtod(c, &after)) && after == c + word;
        in_string ^= *c == '"';
        if (quoted) *to++ = '"';
        to = mempcpy(to, c, count);
        if (quoted) *to++ = '"';
        c += count;
    }
    *length = (size_t)(to - copy);
    return copy;
}

static bool is_nested(json_t *value)
{
    return json_array_size(value) || json_object_size(value);
}

/* Whether a value holds arrays or objects, judged for an array by its first item. */
static bool is_deep(json_t *value)
{
    const char *key;
    json_t *item;
    json_object_foreach (value, key, item)
        if (is_nested(item)) return true;
    return is_nested(json_array_get(value, 0));
}

/* Sets reader->json to an array of the file's values. JSON Lines and paged answers have several. */
static void parse(gk_reader *reader, const char *text, size_t length)
{
    reader->json = json_array();
    for (size_t at = 0; !at || at < length; at += strspn(text + at, SPACES)) {
        json_error_t error;
        errno = 0;
        json_t *value =
            json_loadb(text + at, length - at,
                       JSON_DECODE_INT_AS_REAL | JSON_DISABLE_EOF_CHECK | JSON_REJECT_DUPLICATES, &error);
        if (!value && errno != ENOMEM) { /* which Jansson may report as a bad token */
            for (size_t i = 0; i < at; i++) error.line += text[i] == '\n';
            gk_fail(reader->task, GK_FAULT_INPUT, "%s:%d: this is not JSON: %s", reader->name, error.line,
                    gk_printable(error.text));
        }
        if (json_array_append_new(reader->json, value) || errno == ENOMEM)
            gk_fail(reader->task, GK_FAULT_MACHINE, "out of memory");
        at += (size_t)error.position;
    }
}

/* Descends through the objects that wrap a table, and sets *wrapper to the last of them. */
static json_t *unwrap(gk_reader *reader, json_t *node, json_t **wrapper)
{
    const char *key, *keys[2];
    json_t *item, *tables[2];
    size_t count = 0;
    json_object_foreach (node, key, item) {
        if (!is_deep(item)) continue;
        if (gk_listed("data prices ", key)) return unwrap(reader, (*wrapper = node, item), wrapper);
        if (count < 2) keys[count] = key, tables[count++] = item;
    }
    if (count > 1)
        gk_read_fail(reader, 0,
                     "the JSON holds several tables, such as %s and %s; save each in a file of its own",
                     gk_quote(reader, keys[0]), gk_quote(reader, keys[1]));
    return count ? unwrap(reader, (*wrapper = node, tables[0]), wrapper) : node;
}

typedef struct {
    gk_reader *reader;
    size_t rows;
    gk_name_set keys;
    GK_LIST(gk_frame_column) columns;
} building;

/* The fields of the column with this key. A new one gets `name`. */
static const char **fields_of(building *b, const char *key, const char *name)
{
    gk_task *task = b->reader->task;
    size_t index = gk_number_of(task, &b->keys, key);
    if (index == GK_MAX_COLUMNS) gk_read_fail(b->reader, 0, "more than %d columns", GK_MAX_COLUMNS);
    if (index < b->columns.count) return (const char **)b->columns.at[index].values;
    const char **fields = GK_NEW(task, const char *, b->rows);
    for (size_t row = 0; b->reader->plain && row < b->rows; row++) fields[row] = "absent"; /* and not NaN */
    GK_PUSH(task, b->columns) = (gk_frame_column){.name = name, .type = GK_FRAME_TEXT, .values = fields};
    return fields;
}

static const char *text_of(const building *b, json_t *value)
{
    if (json_is_string(value)) return json_string_value(value);
    if (json_is_true(value)) return b->reader->plain ? "1" : "true";
    if (json_is_false(value)) return b->reader->plain ? "0" : "false";
    if (json_is_array(value) || json_is_object(value)) return json_is_array(value) ? "[...]" : "{...}";
    if (!json_is_number(value)) return value || !b->reader->plain ? "" : "absent";
    char *text = GK_NEW(b->reader->task, char, 32);
    snprintf(text, 32, "%.17g", json_number_value(value));
    return text;
}

/* Takes a record, an array of values with their `names` if there are any, or a lone value. */
static void add_row(building *b, size_t row, json_t *values, json_t *names)
{
    const char *key;
    size_t i;
    json_t *value;
    json_object_foreach (values, key, value) {
        const char *inner_key;
        json_t *inner, *group = b->reader->plain ? NULL : value; /* as in "mid": {"o": 1, "c": 2} */
        if (!json_is_object(group)) fields_of(b, key, key)[row] = text_of(b, value);
        json_object_foreach (group, inner_key, inner)
            fields_of(b, gk_format(b->reader->task, "%s\2%s", key, inner_key), inner_key)[row] =
                text_of(b, inner);
    }
    json_array_foreach (values, i, value) {
        const char *name = json_string_value(json_array_get(names, i));
        fields_of(b, (char[]){'\1', (char)(1 + i / 127), (char)(1 + i % 127), '\0'}, name ? name : "")[row] =
            text_of(b, value);
    }
    if (!json_is_object(values) && !json_is_array(values)) fields_of(b, "\1", "")[row] = text_of(b, values);
}

/* Takes an array of values, an object of them by the rows' labels, or a lone value for every row. */
static void add_column(building *b, const char *name, json_t *values, json_t *first)
{
    size_t count = json_array_size(values) + json_object_size(values), row = 0;
    if (count && count != b->rows)
        gk_read_fail(b->reader, 0, "%s has %zu values, and another column has %zu", gk_quote(b->reader, name),
                     count, b->rows);
    const char **fields = fields_of(b, name, name), *label;
    json_t *unused;
    if (count && json_is_object(values) && json_is_object(first))
        json_object_foreach (first, label, unused) fields[row++] = text_of(b, json_object_get(values, label));
    for (; row < b->rows; row++) fields[row] = text_of(b, count ? json_array_get(values, row) : values);
}

/* Takes an object of columns, or of records whose keys are dates or numbers. */
static void add_object(building *b, json_t *table)
{
    const char *key;
    json_t *value, *first = NULL;
    size_t row = 0;
    bool records = true;
    json_object_foreach (table, key, value) {
        records &= json_is_object(value) && isdigit((unsigned char)*key);
        if (json_array_size(value) + json_object_size(value) > b->rows)
            b->rows = json_array_size(first = value) + json_object_size(value);
    }
    json_t *labelled = records ? table : first;
    b->rows = records ? json_object_size(table) : b->rows;
    json_object_foreach (labelled, key, value) fields_of(b, "", "")[row++] = key;
    row = 0;
    json_object_foreach (table, key, value) {
        if (records) add_row(b, row++, value, NULL);
        if (!records && b->rows) add_column(b, key, value, first);
    }
}

/* Takes every array under `node` that has a value for each row, as in a chart from Yahoo. */
static void add_scattered(building *b, const char *name, json_t *node)
{
    const char *key;
    size_t i;
    json_t *item;
    if (json_array_size(node) == b->rows && !is_deep(node)) add_column(b, name, node, NULL);
    json_object_foreach (node, key, item) add_scattered(b, key, item);
    json_array_foreach (node, i, item)
        if (is_nested(item)) add_scattered(b, name, item);
}

/* The length of an object's array of times, or 0 if it has none. */
static size_t count_times(gk_task *task, json_t *object)
{
    const char *key;
    json_t *item;
    json_object_foreach (object, key, item)
        if (json_is_array(item) && gk_hints_time(gk_spell(task, key))) return json_array_size(item);
    return 0;
}

const gk_frame *gk_read_json(gk_reader *reader, gk_rows *rows)
{
    size_t length, i;
    const char *text = gk_rows_text(rows, (1 << 30) - 1, &length);
    text = quote_numbers(reader->task, text, &length);
    parse(reader, text, length);

    building b = {.reader = reader};
    json_t *wrapper = NULL, *page, *table = unwrap(reader, json_array_get(reader->json, 0), &wrapper);
    const size_t pages = json_array_size(reader->json);
    if (pages == 1 && json_is_object(table)) add_object(&b, table);
    if (pages == 1 && json_array_size(table) == 1 &&
        (b.rows = count_times(reader->task, json_array_get(table, 0))))
        add_scattered(&b, "", json_array_get(table, 0));
    if (!b.columns.count) {
        /* A page that is no array of rows is itself a row, as in JSON Lines. */
        GK_LIST(json_t *) all = {0};
        json_array_foreach (reader->json, i, page) {
            json_t *inner = unwrap(reader, page, &wrapper);
            bool whole = json_is_array(inner) && (pages == 1 || is_deep(inner) || !is_nested(inner));
            for (size_t r = 0; r < (whole ? json_array_size(inner) : 1); r++)
                GK_PUSH(reader->task, all) = whole ? json_array_get(inner, r) : inner;
        }
        b.rows = all.count;
        json_t *names = json_object_get(wrapper, "columns"), *index = json_object_get(wrapper, "index");
        if (json_array_size(index) == b.rows) add_column(&b, "", index, NULL);
        for (size_t row = 0; row < all.count; row++) add_row(&b, row, all.at[row], names);
        for (size_t row = 1; !reader->plain && row < all.count; row++)
            if (json_array_size(all.at[row]) != json_array_size(all.at[0]))
                gk_read_fail(reader, 0,
                             "the rows differ in length: row 0 has %zu values, and row %zu has %zu",
                             json_array_size(all.at[0]), row, json_array_size(all.at[row]));
    }
    if (!b.rows || !b.columns.count) gk_read_fail(reader, 0, "the JSON holds no rows");
    gk_frame *frame = GK_NEW(reader->task, gk_frame, 1);
    *frame = (gk_frame){b.columns.at, b.columns.count, b.rows, .levels = !*b.keys.names.at[0]};
    return frame;
}
