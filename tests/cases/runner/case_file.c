#include "tests/cases/runner/case_file.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *const key_names[KEY_COUNT] = {
    [KEY_INPUT] = "input",     [KEY_INPUT32] = "input32",       [KEY_TIMES] = "times",
    [KEY_OFFSETS] = "offsets", [KEY_SYMBOL] = "symbol",         [KEY_OPTION] = "option",
    [KEY_PARAM] = "param",     [KEY_LANES] = "lanes",           [KEY_EXPECT] = "expect",
    [KEY_RESULT] = "result",   [KEY_TOLERANCE] = "tolerance",   [KEY_ERROR] = "error",
    [KEY_WARNING] = "warning", [KEY_TABLE] = "table",           [KEY_SHAPE] = "shape",
    [KEY_BINS] = "bins",       [KEY_POPULATION] = "population",
};

static void *resize(void *memory, size_t bytes)
{
    void *resized = realloc(memory, bytes);
    if (!resized) abort();
    return resized;
}

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool case_file_open(case_file *file, const char *path)
{
    const char *extension = strrchr(path, '.');
    *file = (case_file){.path = path, .markdown = extension && strcmp(extension, ".md") == 0};
    FILE *stream = fopen(path, "r");
    if (!stream) return false;
    size_t capacity = 0;
    bool read = getdelim(&file->text, &capacity, '\0', stream) > 0;
    (void)fclose(stream);
    file->next = read ? file->text : NULL;
    return read;
}

void case_file_close(case_file *file)
{
    free(file->text);
}

static char *next_line(case_file *file)
{
    file->line++;
    return strsep(&file->next, "\n");
}

static void read_numbers(case_line *line)
{
    size_t most = strlen(line->text) / 2 + 1;
    line->values = resize(NULL, most * sizeof(double));
    line->converted = resize(NULL, most * sizeof(double));
    for (const char *text = line->text;;) {
        char *end;
        text += strspn(text, " |");
        double value = strtod(text, &end);
        if (end == text) return;
        line->values[line->count++] = *end == 'f' ? (float)value : value;
        text = end + strcspn(end, " |");
    }
}

/* Adds a line with a key to the case. Returns false, and leaves `text` unchanged, for any other line. */
static bool read_keyed_line(char *text, test_case *c)
{
    char *colon = strchr(text, ':');
    if (!starts_with(text, "# ") || !colon) return false;
    text += 2;
    size_t length = strcspn(text, " :");
    for (case_key key = 0; key < KEY_COUNT; key++) {
        if (strlen(key_names[key]) != length || !starts_with(text, key_names[key])) continue;
        case_line line = {
            .key = key, .name = text + length + (text[length] == ' '), .text = colon + 1 + (colon[1] == ' ')};
        *colon = '\0';
        read_numbers(&line);
        c->lines = resize(c->lines, (c->count + 1) * sizeof line);
        c->lines[c->count++] = line;
        return true;
    }
    return false;
}

bool case_read(case_file *file, test_case *c)
{
    const char *opening = file->markdown ? "```gk" : "## ", *closing = file->markdown ? "```" : "## ";
    char *text = next_line(file);
    while (text && !starts_with(text, opening)) text = next_line(file);
    if (!text) return false;

    *c = (test_case){.path = file->path, .title = file->markdown ? "example" : text + 3, .line = file->line};
    FILE *source = open_memstream(&c->source, &c->length);
    if (!source) abort();
    while (file->next && !starts_with(file->next, closing)) {
        text = next_line(file);
        if (!read_keyed_line(text, c)) (void)fprintf(source, "%s\n", text);
    }
    if (fclose(source) != 0) abort();
    while (c->length > 0 && c->source[c->length - 1] == '\n') c->length--;
    return true;
}

void case_free(test_case *c)
{
    for (size_t i = 0; i < c->count; i++) {
        free(c->lines[i].values);
        free(c->lines[i].converted);
    }
    free(c->lines);
    free(c->source);
}

const case_line *case_find(const test_case *c, case_key key, const char *name)
{
    for (const case_line *line = c->lines; line < c->lines + c->count; line++)
        if (line->key == key && (!name || strcmp(line->name, name) == 0)) return line;
    return NULL;
}
