/* Reads a zone's TZif file (RFC 8536), which lists its past changes of clock and ends in a rule for later
 * years.
 *
 * No library fits. glibc has one zone for the whole process, set through TZ, which is neither safe with
 * threads nor ours to change. cctz and ICU need the C++ runtime, and GLib is large and under the LGPL. */
#include "runtime/data/zone.h"

#include "runtime/base/text.h"
#include "runtime/data/times.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { LARGEST_FILE = 1 << 16, HEADER = 44, TYPE_SIZE = 6, HOUR = 3600, DAY = 24 * HOUR };
enum { UT_MARKS, STANDARD_MARKS, LEAPS, CHANGES, TYPES, LETTERS, COUNTS }; /* what a header counts */

/* ---- The rule, such as EST5EDT,M3.2.0,M11.1.0 ------------------------------------------------------- */

static bool skip(const char **text, char mark)
{
    bool found = **text == mark;
    *text += found;
    return found;
}

static int take_number(const char **text)
{
    int number = 0;
    for (; isdigit((unsigned char)**text) && number < 100; ++*text) number = 10 * number + **text - '0';
    return number;
}

static int32_t take_seconds(const char **text)
{
    int sign = !skip(text, '+') && skip(text, '-') ? -1 : 1, seconds = take_number(text) * HOUR;
    if (skip(text, ':')) seconds += take_number(text) * 60;
    if (skip(text, ':')) seconds += take_number(text);
    return sign * seconds;
}

static bool skip_abbreviation(const char **text)
{
    const char *start = *text;
    if (skip(text, '<')) *text += strcspn(*text, ">");
    while (!skip(text, '>') && isalpha((unsigned char)**text)) ++*text;
    return *text > start;
}

static bool take_rule(const char **text, gk_zone_rule *rule)
{
    if (!skip(text, ',')) return false;
    rule->form = **text;
    if (skip(text, 'M')) {
        rule->month = take_number(text);
        if (rule->month < 1 || rule->month > 12 || !skip(text, '.')) return false;
        rule->week = take_number(text);
        if (!skip(text, '.')) return false;
    }
    skip(text, 'J');
    rule->day = take_number(text);
    rule->seconds = skip(text, '/') ? take_seconds(text) : 2 * HOUR;
    return true;
}

static bool parse_footer(const char *text, gk_zone *zone)
{
    if (!skip(&text, '\n')) return false;
    skip_abbreviation(&text);
    zone->standard = -take_seconds(&text);
    zone->yearly = skip_abbreviation(&text);
    if (!zone->yearly) return *text == '\n';
    zone->summer = *text == ',' ? zone->standard + HOUR : -take_seconds(&text);
    return take_rule(&text, &zone->start) && take_rule(&text, &zone->end) && *text == '\n';
}

/* When the rule changes the clocks in that year, in seconds since 1970 on the clock before the change. */
static int64_t change_time(gk_zone_rule rule, int year)
{
    int january = gk_days_before(year, 1), day = january + rule.day;
    if (rule.form == 'J' && rule.day < 60) day--;
    if (rule.form == 'J' && rule.day >= 60) day = gk_days_before(year, 3) + rule.day - 60;
    if (rule.form == 'M') {
        int first = gk_days_before(year, rule.month), weekday = (first % 7 + 11) % 7; /* Sunday is 0 */
        day = first + (rule.day + 7 - weekday) % 7 + 7 * (rule.week - 1);
        if (day >= gk_days_before(year, rule.month + 1)) day -= 7;
    }
    return (int64_t)day * DAY + rule.seconds;
}

int32_t gk_zone_offset(const gk_zone *zone, int64_t time)
{
    int64_t second = time / GK_SECOND - (time % GK_SECOND < 0);
    size_t low = 0;
    for (size_t high = zone->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (zone->changes[middle] <= second)
            low = middle + 1;
        else
            high = middle;
    }
    if (low < zone->count || !zone->yearly) return zone->offsets[low];
    int fields[6];
    gk_civil(time, fields);
    int64_t start = change_time(zone->start, fields[0]) - zone->standard;
    int64_t end = change_time(zone->end, fields[0]) - zone->summer;
    bool summer = start < end ? second >= start && second < end : second >= start || second < end;
    return summer ? zone->summer : zone->standard;
}

/* ---- The file --------------------------------------------------------------------------------------- */

static int64_t big_endian(const unsigned char *bytes, size_t size)
{
    uint64_t bits = bytes[0] & 0x80 ? UINT64_MAX : 0;
    for (size_t i = 0; i < size; i++) bits = bits << 8 | bytes[i];
    return (int64_t)bits;
}

/* Reads the counts in a block's header. Gives the end of the block, or NULL if it is cut short. */
static const unsigned char *measure(const unsigned char *at, const unsigned char *end, size_t time_size,
                                    size_t counts[COUNTS])
{
    const size_t sizes[COUNTS] = {1, 1, time_size + 4, time_size + 1, TYPE_SIZE, 1};
    if (!at || end - at < HEADER || memcmp(at, "TZif", 4) != 0) return NULL;
    size_t size = HEADER;
    for (size_t i = 0; i < COUNTS; i++) {
        counts[i] = (uint32_t)big_endian(at + HEADER - 4 * (COUNTS - i), 4);
        size += counts[i] * sizes[i];
    }
    return size <= (size_t)(end - at) ? at + size : NULL;
}

/* The file has its data twice, with 32-bit and then with 64-bit times. Only the second block is read. */
static bool parse(gk_task *task, gk_arena *arena, const unsigned char *bytes, size_t size, gk_zone *zone)
{
    size_t counts[COUNTS];
    const unsigned char *block = measure(bytes, bytes + size, 4, counts);
    const unsigned char *footer = measure(block, bytes + size, 8, counts);
    if (!footer || !counts[TYPES] || counts[LEAPS]) return false;
    zone->count = counts[CHANGES];
    zone->changes = gk_alloc_in(task, arena, zone->count, sizeof *zone->changes);
    zone->offsets = gk_alloc_in(task, arena, zone->count + 1, sizeof *zone->offsets);
    const unsigned char *indices = block + HEADER + 8 * zone->count, *types = indices + zone->count;
    for (size_t i = 0; i <= zone->count; i++) {
        size_t type = i ? indices[i - 1] : 0;
        if (type >= counts[TYPES]) return false;
        if (i < zone->count) zone->changes[i] = big_endian(block + HEADER + 8 * i, 8);
        zone->offsets[i] = (int32_t)big_endian(types + TYPE_SIZE * type, 4);
        if (llabs(zone->offsets[i]) > DAY) return false;
    }
    return parse_footer((const char *)footer, zone);
}

const gk_zone *gk_copy_zone(gk_task *task, gk_arena *arena, const gk_zone *zone)
{
    gk_zone *copy = gk_copy_in(task, arena, zone, 1, sizeof *zone);
    copy->name = gk_copy_text(task, arena, zone->name);
    copy->changes = gk_copy_in(task, arena, zone->changes, zone->count, sizeof *zone->changes);
    copy->offsets = gk_copy_in(task, arena, zone->offsets, zone->count + 1, sizeof *zone->offsets);
    return copy;
}

const gk_zone *gk_load_zone(gk_task *task, gk_arena *arena, const char *name)
{
    const char *fixed = name + (strncmp(name, "UTC", 3) ? 0 : 3);
    if ((*fixed == '+' || *fixed == '-') && isdigit((unsigned char)fixed[1])) {
        int32_t offset = take_seconds(&fixed);
        if (!*fixed && abs(offset) < DAY)
            return gk_copy_zone(task, arena, &(gk_zone){name, .offsets = &offset});
    }
    const char *folder = getenv("TZDIR");
    if (!folder || !*folder) folder = "/usr/share/zoneinfo";
    if (access(folder, F_OK))
        gk_fail(task, GK_FAULT_MACHINE,
                "--tz needs the time-zone database, and there is no %s; install tzdata", folder);
    gk_zone *zone = gk_alloc_in(task, arena, 1, sizeof *zone);
    zone->name = gk_copy_text(task, arena, name);
    unsigned char *bytes = GK_NEW(task, unsigned char, LARGEST_FILE + 1);
    int file = strchr(name, '.') ? -1 : open(gk_format(task, "%s/%s", folder, name), O_RDONLY | O_CLOEXEC);
    ssize_t size = file < 0 ? -1 : read(file, bytes, LARGEST_FILE);
    if (file >= 0) close(file);
    if (size < 0)
        gk_fail(task, GK_FAULT_USAGE,
                "unknown time zone '%.100s'; --tz takes a name from %s, such as America/New_York or UTC",
                name, folder);
    if (!parse(task, arena, bytes, (size_t)size, zone))
        gk_fail(
            task, GK_FAULT_USAGE,
            "the time zone '%.100s' cannot be used: its file in %s is damaged, is no zone, or counts leap "
            "seconds",
            name, folder);
    return zone;
}
