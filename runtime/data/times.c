/* Dates and times: see times.h. */
#include "runtime/data/times.h"

#include "runtime/base/text.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <time.h>

/* 64 bits of nanoseconds hold these whole years, and at least EPOCH_RANGE seconds on either side of 1970. */
enum { FIRST_YEAR = 1678, LAST_YEAR = 2261 };
static const double EPOCH_RANGE = 9.2e9;

static const char *const months[] = {"january", "february", "march",     "april",   "may",      "june",
                                     "july",    "august",   "september", "october", "november", "december"};
static const char *const weekdays[] = {"monday", "tuesday",  "wednesday", "thursday",
                                       "friday", "saturday", "sunday"};

/* The months in the other languages of languages.def, as lists for gk_listed. */
static const char *const other_months[] = {"jan* jän* ene* gen* sty* янв* oca* ",
                                           "feb* fev* fév* lut* фев* şub* Şub* ",
                                           "mar* mär* mrz mrt maart мар* ",
                                           "apr* avr* abr* kwi* апр* nis* ",
                                           "mai* may* mag* mei maj* май мая ",
                                           "jun* juin giu* cze* июн* haz* ",
                                           "jul* juil* lug* lip* июл* tem* ",
                                           "aug* aoû* aou* ago* sie* авг* ağu* ",
                                           "sep* set* wrz* сен* eyl* ",
                                           "okt* oct* out* ott* paź* paz* окт* eki* ",
                                           "nov* lis* ноя* kas* ",
                                           "dez* dec* déc* dic* gru* дек* ara* "};

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static bool is_letter(char c)
{
    return (c | 0x20) >= 'a' && (c | 0x20) <= 'z';
}

int gk_days_before(int year, int month)
{
    static const short since_january[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365};
    int last = month > 2 ? year : year - 1; /* the last year whose February is over */
    int leap_days = last / 4 - last / 100 + last / 400 - (1969 / 4 - 1969 / 100 + 1969 / 400);
    return 365 * (year - 1970) + leap_days + since_january[month - 1];
}

static bool midnight(int year, int month, int day, int64_t *local)
{
    if (year < FIRST_YEAR || year > LAST_YEAR || month < 1 || month > 12 || day < 1) return false;
    int days = gk_days_before(year, month) + day - 1;
    *local = days * GK_DAY;
    return day <= 28 || days < gk_days_before(year, month + 1);
}

void gk_civil(int64_t local_ns, int fields[6])
{
    int days = (int)(local_ns / GK_DAY) - (local_ns % GK_DAY < 0);
    int minutes = (int)(gk_time_of_day(local_ns) / (60 * GK_SECOND));
    int year = 1971 + days / 365, month = 12;
    while (gk_days_before(year, 1) > days) year--;
    while (gk_days_before(year, month) > days) month--;
    fields[0] = year;
    fields[1] = month;
    fields[2] = days - gk_days_before(year, month) + 1;
    fields[3] = (days % 7 + 10) % 7;
    fields[4] = minutes / 60;
    fields[5] = minutes % 60;
}

/* As POSIX has it, 69 is 1969 and 68 is 2068. */
static int full_year(int year)
{
    return year > 99 ? year : year + (year < 69 ? 2000 : 1900);
}

bool gk_resolve_date(gk_ambiguous_date date, gk_date_order order, int64_t *local)
{
    if (order == GK_YMD) return midnight(full_year(date.first), date.second, date.third, local);
    if (order == GK_DMY) return midnight(full_year(date.third), date.second, date.first, local);
    return midnight(full_year(date.third), date.first, date.second, local);
}

/* Takes up to `most` digits and returns how many there were. */
static int take_digits(const char **text, int most, int *value)
{
    int count = 0, sum = 0;
    const char *c = *text;
    for (; count < most && is_digit(c[count]); count++) sum = 10 * sum + (c[count] - '0');
    *text = c + count;
    *value = sum;
    return count;
}

static int64_t take_fraction(const char **text)
{
    int64_t nanoseconds = 0;
    for (int64_t weight = GK_SECOND / 10; is_digit(**text); weight /= 10)
        nanoseconds += weight * (*(*text)++ - '0');
    return nanoseconds;
}

static bool take(const char **text, const char *word)
{
    size_t length = strlen(word);
    if (strncasecmp(*text, word, length) != 0) return false;
    *text += length;
    return true;
}

/* Takes one of `names`, in full or cut to three letters or more. Returns its number from 1, or 0 for none. */
static int take_name(const char **text, const char *const *names, int count)
{
    size_t length = 0;
    while (is_letter((*text)[length])) length++;
    for (int i = 0; length >= 3 && i < count; i++)
        if (!strncasecmp(*text, names[i], length)) {
            *text += length;
            return i + 1;
        }
    return 0;
}

static inline void skip_spaces(const char **text)
{
    do
        while (**text == ' ') ++*text;
    while (**text & 0x80 && (take(text, "\u00A0") || take(text, "\u202F")));
}

/* Z, UTC, GMT and numeric offsets give a zone. Any other zone's name leaves the time on its own clock. */
static bool scan_zone(const char *c, gk_stamp *stamp)
{
    skip_spaces(&c);
    if (!*c) return true;
    bool named = take(&c, "Z") || take(&c, "UTC") || take(&c, "GMT"), signed_ = *c == '+' || *c == '-';
    stamp->zoned = named || signed_;
    stamp->offset = 0;
    if (signed_) {
        int sign = *c++ == '-' ? -1 : 1, hours, minutes, seconds = 0;
        if (!take_digits(&c, 2, &hours) || hours > 18) return false;
        c += *c == ':';
        if (take_digits(&c, 2, &minutes) == 1 || minutes > 59) return false;
        if (take(&c, ":") && take_digits(&c, 2, &seconds) != 2) return false;
        stamp->offset = sign * (3600 * hours + 60 * minutes + seconds);
        skip_spaces(&c);
        if (*c == '(' || *c == '[') return true;
    }
    if (named && !signed_) return !*c;
    size_t capitals = strspn(c, "ABCDEFGHIJKLMNOPQRSTUVWXYZ");
    return !*c || (capitals >= 2 && capitals <= 4 && !c[capitals] && c[capitals - 1] == 'T') ||
           (capitals && strchr(c, '/') && !strpbrk(c, " 0123456789"));
}

bool gk_scan_clock(const char *text, gk_stamp *stamp)
{
    const char *c = text;
    int hour, minute = 0, second = 0, digits = take_digits(&c, 2, &hour);
    int64_t fraction = 0;
    bool packed = digits == 2 && is_digit(*c), minutes = packed || *c == ':';
    if (!digits) return false;
    if (minutes) {
        c += !packed;
        if (take_digits(&c, 2, &minute) != 2) return false;
        if (packed ? is_digit(*c) : *c == ':') {
            c += !packed;
            if (take_digits(&c, 2, &second) != 2) return false;
            if ((*c == '.' || *c == ',') && is_digit(c[1])) c++, fraction = take_fraction(&c);
        }
    }
    const char *suffix = c + (*c == '-');
    skip_spaces(&suffix);
    bool am = is_letter(*suffix) && (take(&suffix, "am") || take(&suffix, "a.m."));
    bool pm = !am && is_letter(*suffix) && (take(&suffix, "pm") || take(&suffix, "p.m."));
    if ((am || pm) && !is_letter(*suffix)) {
        if (hour > 12) return false;
        hour = hour % 12 + 12 * pm;
        c = suffix;
    } else if (!minutes) {
        return false;
    }
    int64_t time = (3600 * hour + 60 * minute + second) * GK_SECOND + fraction;
    if (minute > 59 || second > 59 || time > GK_DAY) return false;
    stamp->local += time;
    stamp->clocked = true;
    return scan_zone(c, stamp);
}

/* Scans what may follow a date: nothing, a time of day, or a zone. */
static bool scan_after_date(const char *c, gk_stamp *stamp)
{
    if (!*c) return true;
    if (*c == 'T' || *c == 't' || *c == '_' || *c == ',' || *c == ':' || *c == '.') c++;
    skip_spaces(&c);
    if (is_letter(*c) && take(&c, "at ")) skip_spaces(&c);
    return is_digit(*c) ? gk_scan_clock(c, stamp) : !*c || (is_letter(*c) && scan_zone(c, stamp));
}

/* A number or a month's name in a date. */
typedef struct {
    int value, digits; /* a name has no digits */
} part;

/* Takes a month in another language, with the "de" around it in 2 de enero de 2024. */
static int take_other_month(const char **text)
{
    char word[32] = {0};
    take(text, "de ");
    for (size_t i = 0; i + 1 < sizeof word && (is_letter(**text) || **text & 0x80); i++)
        word[i] = (char)tolower((unsigned char)*(*text)++);
    (void)(take(text, " de") || take(text, ". de"));
    for (int i = 0; i < 12; i++)
        if (gk_listed(other_months[i], word)) return i + 1;
    return 0;
}

/* Takes the sign for a year, a month or a day, as in 2024年1月15日. */
static bool take_unit(const char **text)
{
    static const char *const units[] = {"年", "月", "日", "년", "월", "일"};
    for (size_t i = 0; **text & 0x80 && i < GK_COUNT(units); i++)
        if (take(text, units[i])) return true;
    return false;
}

static bool take_part(const char **text, part *p, bool middle)
{
    p->digits = take_digits(text, 4, &p->value);
    if (!p->digits) p->value = take_name(text, months, 12);
    if (!p->digits) return p->value || (middle && (p->value = take_other_month(text)));
    if (p->digits <= 2 && is_letter(**text))
        (void)(take(text, "st") || take(text, "nd") || take(text, "rd") || take(text, "th"));
    return p->digits != 3 && !is_digit(**text);
}

static bool is_separator(char c)
{
    return c == '-' || c == '/' || c == '.' || c == ' ' || c == ',';
}

/* Scans a date of three parts, as in 15-Jan-24, or a month of two, as in 2024-01. */
static bool scan_parts(const char **text, gk_stamp *stamp)
{
    part p[3];
    int count = 0;
    char separator = 0;
    bool alike = true, taken;
    while ((taken = take_part(text, &p[count], count == 1)) && ++count < 3 && **text) {
        char next = take_unit(text) ? (char)'-' : **text;
        alike = !separator || separator == next;
        separator = next;
        while (is_separator(**text)) ++*text;
    }
    (void)(take_unit(text) || take(text, " г."));                            /* Russian for "year" */
    if (count == 2 && (taken || (separator == '-' && (*text)[-1] & 0x80))) { /* a month */
        int year = p[0].digits == 4 ? 0 : 1;
        bool numeric = p[0].digits && p[1].digits;
        return p[year].digits == 4 && (!numeric || separator == '-' || separator == '/') &&
               midnight(p[year].value, p[1 - year].value, 1, &stamp->local);
    }
    if (count < 3 || !p[2].digits || (!p[0].digits && !p[1].digits)) return false;
    if (p[0].digits && p[1].digits && (!alike || separator == ',' || separator == ' ')) return false;
    if (p[0].digits == 4) return midnight(p[0].value, p[1].value, p[2].value, &stamp->local);
    if (p[2].digits == 1 || p[1].digits == 4) return false;
    if (p[2].digits == 4 && (p[2].value < FIRST_YEAR || p[2].value > LAST_YEAR)) return false;
    if (!p[0].digits) return midnight(full_year(p[2].value), p[0].value, p[1].value, &stamp->local);
    if (!p[1].digits) return midnight(full_year(p[2].value), p[1].value, p[0].value, &stamp->local);
    stamp->ambiguous = (gk_ambiguous_date){(uint8_t)p[0].value, (uint8_t)p[1].value, (uint16_t)p[2].value};
    return p[1].value > 0;
}

/* A shortcut for the commonest form, 2024-01-15. */
static bool take_iso_date(const char **text, int64_t *local)
{
    const char *c = *text;
    int year, month, day;
    if (take_digits(&c, 4, &year) != 4 || *c++ != '-' || take_digits(&c, 2, &month) != 2 || *c++ != '-' ||
        take_digits(&c, 2, &day) != 2 || (*c && *c != ' ' && *c != 'T') || !midnight(year, month, day, local))
        return false;
    *text = c;
    return true;
}

bool gk_scan_date(const char *text, gk_stamp *stamp)
{
    *stamp = (gk_stamp){0};
    if (take_iso_date(&text, &stamp->local)) return scan_after_date(text, stamp);
    stamp->local = 0;
    if (is_letter(*text) && take_name(&text, weekdays, 7))
        while (is_separator(*text)) text++;
    const char *c = text;
    int date;
    if (take_digits(&c, 8, &date) == 8)
        return *c != '.' && *c != ',' &&
               midnight(date / 10000, date / 100 % 100, date % 100, &stamp->local) &&
               scan_after_date(c, stamp);
    return scan_parts(&text, stamp) && scan_after_date(text, stamp);
}

bool gk_is_far_date(const char *text)
{
    char copy[64];
    gk_stamp stamp;
    snprintf(copy, sizeof copy, "%s", text);
    for (const char *c = copy; *c; c++) {
        int year;
        const char *end = c;
        if (take_digits(&end, 4, &year) < 4) continue;
        memcpy(copy + (c - copy), "2000", 4); /* NOLINT(bugprone-not-null-terminated-result) */
        return (year < FIRST_YEAR || year > LAST_YEAR) && gk_scan_date(copy, &stamp);
    }
    return false;
}

bool gk_scan_date_as(const char *text, const char *pattern, gk_stamp *stamp)
{
    *stamp = (gk_stamp){0};
    struct tm time = {.tm_mday = 1};
    int64_t fraction = 0;
    const char *split = strstr(pattern, "%f"), *rest = pattern;
    if (split) {
        char head[128];
        snprintf(head, sizeof head, "%.*s", (int)(split - pattern), pattern);
        if (!(text = strptime(text, head, &time))) return false;
        fraction = take_fraction(&text);
        rest = split + 2;
    }
    if (!(text = strptime(text, rest, &time)) || is_digit(*text) ||
        !midnight(time.tm_year + 1900, time.tm_mon + 1, time.tm_mday, &stamp->local))
        return false;
    stamp->local += (3600 * time.tm_hour + 60 * time.tm_min + time.tm_sec) * GK_SECOND + fraction;
    stamp->zoned = strstr(pattern, "%z");
    stamp->offset = stamp->zoned ? (int32_t)time.tm_gmtoff : 0;
    return scan_after_date(text, stamp);
}

bool gk_parse_time(const char *text, gk_stamp *stamp)
{
    /* A month alone, such as 2024-01, is refused: --to would take it for the first day of that month. */
    return is_digit(*text) && strlen(text) >= 8 && gk_scan_date(text, stamp) && !stamp->ambiguous.second;
}

int64_t gk_epoch_unit(double count)
{
    if (!(fabs(count) >= 1e8)) return 0;
    int64_t unit = GK_SECOND;
    while (unit > 1 && fabs(count) * (double)unit >= EPOCH_RANGE * GK_SECOND) unit /= 1000;
    return unit;
}

bool gk_scan_epoch(const char *text, int64_t unit, int64_t *time)
{
    const char *c = text + (*text == '-');
    if (!is_digit(*c)) return false;
    int64_t count = 0, fraction = 0;
    for (; is_digit(*c); c++)
        if (__builtin_mul_overflow(count, 10, &count) || __builtin_add_overflow(count, *c - '0', &count))
            return false;
    if (*c == '.' || *c == ',') c++, fraction = take_fraction(&c) / (GK_SECOND / unit);
    if (*c) { /* an exponent, as NumPy's savetxt writes */
        char *end;
        double value = strtod(text, &end);
        if (*end || !(fabs(value) * (double)unit < EPOCH_RANGE * GK_SECOND)) return false;
        count = (int64_t)fabs(value);
        fraction = llround((fabs(value) - (double)count) * (double)unit / 1000) * 1000;
    }
    if ((double)count * (double)unit >= EPOCH_RANGE * GK_SECOND) return false;
    *time = (*text == '-' ? -1 : 1) * (count * unit + fraction);
    return true;
}
