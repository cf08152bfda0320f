/* Text for people and for other programs: users' names made safe, times, and rounded amounts. */
#include "text.h"
#include "console.h"

#include <jansson.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <time.h>
#include <wchar.h>

/* ---- Names ------------------------------------------------------------------------------------------ */

/* The length of the UTF-8 character at `text`, or 0 if there is none. */
static int decode(const char *text, uint32_t *code)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    *code = bytes[0];
    if (*code < 0x80) return 1;
    if (*code < 0xc0 || *code >= 0xf8) return 0;
    int length = 2 + (*code >= 0xe0) + (*code >= 0xf0);
    *code &= 0x7fU >> length;
    for (int i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80) return 0;
        *code = *code << 6 | (bytes[i] & 0x3f);
    }
    bool surrogate = *code >= 0xd800 && *code <= 0xdfff;
    return *code < least[length] || *code > 0x10ffff || surrogate ? 0 : length;
}

static bool is_control(uint32_t code)
{
    bool turns_direction = (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    return code < 0x20 || (code >= 0x7f && code < 0xa0) || turns_direction;
}

/* With `kept` NULL, every control character is kept. */
char *text_printable(const char *text, const char *kept)
{
    char *copy = allocate(strlen(text) + 1, 4), *end = copy;
    while (*text) {
        uint32_t code;
        int length = decode(text, &code);
        if (length && (!kept || !is_control(code) || strchr(kept, *text))) {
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
        uint32_t code;
        int length = decode(text, &code), columns = length > 1 ? wcwidth((wchar_t)code) : 1;
        width += columns < 0 ? 1 : (size_t)columns;
        text += length ? length : 1;
    }
    return width;
}

bool text_ends_with(const char *text, const char *end)
{
    size_t length = strlen(text), tail = strlen(end);
    return length >= tail && !strcasecmp(text + length - tail, end);
}

/* ---- Times ------------------------------------------------------------------------------------------ */

static const int64_t NANOS_IN[] = {86400000000000, 1000000000, 1000000, 1000, 1};

time_detail time_detail_of(const int64_t *times, const int32_t *offsets, size_t count)
{
    time_detail detail = offsets ? TIME_SECONDS : TIME_DAYS;
    for (size_t i = 0; i < count; i++)
        while (detail < TIME_NANOS && times[i] % NANOS_IN[detail]) detail++;
    return detail;
}

static char *put_field(char *out, char before, int64_t value, int digits)
{
    if (before) *out++ = before;
    for (int i = digits; i--; value /= 10) out[i] = (char)('0' + value % 10);
    return out + digits;
}

size_t time_write(char *out, moment time)
{
    int64_t second = NANOS_IN[TIME_SECONDS], nanos = time.nanos % second;
    time_t seconds = time.nanos / second - (nanos < 0) + time.offset;
    if (nanos < 0) nanos += second;
    struct tm clock;
    gmtime_r(&seconds, &clock);

    char *end = put_field(out, 0, clock.tm_year + 1900, 4);
    end = put_field(end, '-', clock.tm_mon + 1, 2);
    end = put_field(end, '-', clock.tm_mday, 2);
    if (time.detail >= TIME_SECONDS) {
        end = put_field(end, 'T', clock.tm_hour, 2);
        end = put_field(end, ':', clock.tm_min, 2);
        end = put_field(end, ':', clock.tm_sec, 2);
    }
    if (time.detail > TIME_SECONDS)
        end = put_field(end, '.', nanos / NANOS_IN[time.detail], 3 * (int)(time.detail - TIME_SECONDS));
    if (time.zoned) {
        int offset = abs(time.offset);
        end = put_field(end, time.offset < 0 ? '-' : '+', offset / 3600, 2);
        end = put_field(end, ':', offset / 60 % 60, 2);
        if (offset % 60) end = put_field(end, ':', offset % 60, 2);
    }
    *end = '\0';
    return (size_t)(end - out);
}

/* ---- Amounts ---------------------------------------------------------------------------------------- */

typedef struct {
    double size;
    const char *name;
} unit;

static phrase rough(double amount, const unit *units, size_t count)
{
    while (--count && amount >= 0.9995 * units[1].size) units++;
    phrase result;
    amount /= units->size;
    snprintf(result.text, sizeof result.text, amount >= 100 && amount < 1e6 ? "%.0f%s" : "%.3g%s", amount,
             units->name);
    return result;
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
