/* The options for reading data, which come as text. */
#include "runtime/io/reader.h"

#include <stdlib.h>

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

/* NULL unless the option is one that takes 0 or 1. */
static bool *find_switch(gk_reader *reader, const char *name)
{
    if (!strcmp(name, "plain")) return &reader->plain;
    if (!strcmp(name, "list")) return &reader->list;
    if (!strcmp(name, "wide")) return &reader->wide;
    return !strcmp(name, "array") ? &reader->array : NULL;
}

static void set_option(gk_reader *reader, const char *name, const char *value)
{
    gk_task *task = reader->task;
    bool *on = find_switch(reader, name);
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
    } else if (on) {
        if (!gk_listed("0 1 ", value))
            gk_fail(task, GK_FAULT_USAGE, "%s must be 0 or 1, got '%s'", name, value);
        *on = *value == '1';
    } else {
        gk_fail(task, GK_FAULT_USAGE, "a data file has no option '%s'", name);
    }
}

void gk_set_reader_options(gk_task *task, gk_reader *reader)
{
    reader->task = task;
    for (const char *const *option = reader->options; option && *option; option += 2)
        set_option(reader, option[0], option[1]);
    reader->plain |= reader->list;
}
