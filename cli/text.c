/* Strings: see text.h. */
#include "text.h"
#include "console.h"

#include <jansson.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <utf8proc.h>
#include <wchar.h>

/* ---- Memory ----------------------------------------------------------------------------------------- */

static void *present(void *block)
{
    if (block) return block;
    progress_erase();
    fputs("gkrun: error: out of memory\n", stderr);
    quick_exit(GK_BAD_MACHINE);
}

void *allocate(size_t count, size_t size)
{
    return present(calloc(count ? count : 1, size));
}

void *resize(void *block, size_t size)
{
    return present(realloc(block, size));
}

char *text_of_list(const char *format, va_list args)
{
    char *text;
    return present(vasprintf(&text, format, args) < 0 ? NULL : text);
}

char *text_of(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *text = text_of_list(format, args);
    va_end(args);
    return text;
}

void text_append(char **text, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *more = text_of_list(format, args);
    va_end(args);
    size_t length = strlen(*text);
    *text = resize(*text, length + strlen(more) + 1);
    memcpy(*text + length, more, strlen(more) + 1);
    free(more);
}

/* ---- Escaping --------------------------------------------------------------------------------------- */

/* Gives the length in bytes of the UTF-8 character at `text`, or a negative number if it is not valid. */
static int decode(const char *text, int32_t *code)
{
    return (int)utf8proc_iterate((const uint8_t *)text, (utf8proc_ssize_t)strnlen(text, 4), code);
}

/* Includes the characters that reverse the direction of text, which could disguise a name. */
static bool is_control(int32_t code)
{
    bool turns_direction = (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    return code < 0x20 || (code >= 0x7f && code < 0xa0) || turns_direction;
}

char *text_printable(const char *text, const char *kept)
{
    char *copy = allocate(strlen(text) + 1, 4), *end = copy;
    while (*text) {
        int32_t code;
        int length = decode(text, &code);
        if (length > 0 && (!kept || !is_control(code) || strchr(kept, *text))) {
            end = mempcpy(end, text, (size_t)length);
            text += length;
        } else {
            end += sprintf(end, "\\x%02x", (unsigned char)*text++);
        }
    }
    return copy;
}

char *text_as_csv(const char *text)
{
    char *plain = text_printable(text, "");
    char *field = allocate(strlen(plain) + 2, 2), *end = field;
    bool quoted = strpbrk(plain, ",;\" ");
    if (quoted) *end++ = '"';
    char first = plain[strspn(plain, " ")];
    if (first && strchr("=+-@", first)) *end++ = '\'';
    for (const char *c = plain; *c; c++) {
        if (*c == '"') *end++ = '"';
        *end++ = *c;
    }
    if (quoted) *end = '"';
    free(plain);
    return field;
}

char *text_as_json(const char *text)
{
    char *valid = text_printable(text, NULL);
    json_t *string = json_string(valid);
    char *json = json_dumps(string, JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
    json_decref(string);
    free(valid);
    if (!json) fail(GK_BAD_MACHINE, "out of memory");
    return json;
}

size_t text_width(const char *text)
{
    size_t width = 0;
    while (*text) {
        int32_t code;
        int length = decode(text, &code), columns = length > 1 ? wcwidth((wchar_t)code) : 1;
        width += columns < 0 ? 1 : (size_t)columns;
        text += length > 0 ? length : 1;
    }
    return width;
}

bool text_ends_with(const char *text, const char *end)
{
    size_t length = strlen(text), tail = strlen(end);
    return length >= tail && !strcasecmp(text + length - tail, end);
}

/* ---- Amounts ---------------------------------------------------------------------------------------- */

phrase phrase_of(const char *format, ...)
{
    phrase result;
    va_list args;
    va_start(args, format);
    vsnprintf(result.text, sizeof result.text, format, args);
    va_end(args);
    return result;
}

typedef struct {
    double size;
    const char *name;
} unit;

static phrase rough(double amount, const unit *units, size_t count)
{
    while (--count && amount >= 0.9995 * units[1].size) units++;
    amount /= units->size;
    return phrase_of(amount >= 100 && amount < 1e6 ? "%.0f%s" : "%.3g%s", amount, units->name);
}

phrase rough_seconds(double seconds)
{
    static const unit units[] = {{1e-3, " ms"}, {1, " s"}, {60, " min"}, {3600, " h"}};
    return rough(round(seconds * 1e6) / 1e6, units, COUNT(units));
}

phrase rough_count(double count)
{
    static const unit units[] = {
        {1, ""}, {1e3, " thousand"}, {1e6, " million"}, {1e9, " billion"}, {1e12, " trillion"}};
    return rough(count, units, COUNT(units));
}
