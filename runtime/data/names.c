/* The names of a table's columns: how a header is spelled, and which column a name finds. See table.h. */
#include "runtime/data/table.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

const char *const gk_role_names[GK_ROLES] = {"open", "high", "low", "close", "volume"};

/* The names that can have each role, best first, as lists for gk_listed. */
static const char *const usual_names[GK_ROLES] = {
    "open open_price opening_price openprice opening px_open 1_open ",
    "high high_price highest_price highprice day_high px_high 2_high ",
    "low low_price lowest_price lowprice day_low px_low 3_low ",
    "close close_last close_price closing_price closeprice closing last last_price latest px_last 4_close "
    "price settle settlement nav value adj_close adjclose adjusted_close ",
    "volume vol real_volume tickvol tick_volume total_volume base_volume px_volume 5_volume 6_volume "
    "shares_traded volumefrom volume_* ",
};

gk_role gk_usual_role(const char *name)
{
    gk_role role = 0;
    while (role < GK_ROLES && !gk_listed(usual_names[role], name)) role++;
    return role;
}

int gk_meaning_of(const char *header, size_t *rank)
{
    static const char *const languages[][GK_MEANINGS] = {
#define LANGUAGE(...) {__VA_ARGS__},
#include "runtime/data/languages.def"
    };
    int32_t letters[64];
    utf8proc_ssize_t kept = 0,
                     count = utf8proc_decompose((const uint8_t *)header, 0, letters, GK_COUNT(letters),
                                                UTF8PROC_NULLTERM | UTF8PROC_COMPAT | UTF8PROC_COMPOSE |
                                                    UTF8PROC_CASEFOLD | UTF8PROC_STRIPMARK);
    if (count >= (utf8proc_ssize_t)GK_COUNT(letters)) return GK_MEANINGS;
    /* A unit in brackets, as in "Schluss (EUR)", is no part of the word. */
    for (const int32_t *c = letters; c < letters + count && *c != '(' && *c != '['; c++)
        if (utf8proc_category(*c) <= UTF8PROC_CATEGORY_ND || *c == '%') letters[kept++] = *c;
    utf8proc_reencode(letters, kept, UTF8PROC_COMPOSE);
    for (size_t language = 0; kept && language < GK_COUNT(languages); language++)
        for (int meaning = 0; meaning < GK_MEANINGS; meaning++)
            for (const char *list = languages[language][meaning], *item = list; *item;
                 item = gk_next_item(item)) {
                if (!gk_item_matches(item, (const char *)letters)) continue;
                if (rank) *rank = language << 16 | (size_t)(item - list);
                return meaning;
            }
    return GK_MEANINGS;
}

bool gk_names_price(gk_task *task, const char *header)
{
    return gk_usual_role(gk_spell(task, header)) != GK_ROLES || gk_meaning_of(header, NULL) <= GK_MEANS_PRICE;
}

const char *gk_spell(gk_task *task, const char *header)
{
    char *name = GK_NEW(task, char, strlen(header) + 1);
    size_t length = 0;
    for (const char *c = header; *c; c++) {
        if (!isalnum((unsigned char)*c)) continue;
        if (length && !isalnum((unsigned char)c[-1])) name[length++] = '_';
        name[length++] = (char)tolower((unsigned char)*c);
    }
    return name;
}

static int find_exactly(const gk_table *table, const char *name)
{
    for (size_t i = 0; i < table->width; i++)
        if (!strcmp(table->columns[i].name, name)) return (int)i;
    return -1;
}

void gk_table_append_header(gk_task *task, gk_table *table, const char *header, gk_dtype dtype,
                            const void *values)
{
    const char *name = gk_spell(task, header);
    if (!*name) name = gk_format(task, "buf%zu", table->width);
    if (find_exactly(table, name) >= 0) {
        bool taken[GK_MAX_COLUMNS + 2] = {0};
        size_t length = strlen(name), copy = 2;
        for (size_t i = 0; i < table->width; i++) {
            const char *other = table->columns[i].name;
            if (strncmp(other, name, length) != 0 || other[length] != '_' || other[length + 1] == '0')
                continue;
            char *end;
            unsigned long number = strtoul(other + length + 1, &end, 10);
            if (!*end && number < GK_COUNT(taken)) taken[number] = true;
        }
        while (taken[copy]) copy++;
        name = gk_format(task, "%s_%zu", name, copy);
    }
    const char *label = gk_copy_text(task, &table->arena, header);
    gk_table_append(task, table, name, dtype, values);
    table->labels[table->width - 1] = label;
}

static bool is_blank(const gk_table *table, size_t column)
{
    for (size_t row = 0; row < table->rows; row++)
        if (fabs(gk_column_at(table->columns[column], row)) > 0) return false;
    return true;
}

/* Given a name such as aapl_close, in which `at` points to "close", finds aapl_high for the role GK_HIGH. */
static int find_sibling(const gk_table *table, const char *model, const char *at, gk_role role)
{
    size_t before = (size_t)(at - model), length = strlen(gk_role_names[role]);
    for (size_t i = 0; i < table->width; i++) {
        const char *name = table->columns[i].name;
        if (!strncmp(name, model, before) && !strncmp(name + before, gk_role_names[role], length) &&
            !strcmp(name + before + length, at + strlen("close")))
            return (int)i;
    }
    return -1;
}

/* Finds a role among names such as aapl_open, aapl_high and aapl_close, if the table has exactly one such
 * family and no plain prices. */
static int find_in_family(const gk_table *table, gk_role role)
{
    if (find_exactly(table, "close") >= 0 || find_exactly(table, "high") >= 0) return -1;
    int found = -1, families = 0;
    for (size_t i = 0; i < table->width && families < 2; i++) {
        const char *name = table->columns[i].name, *at = strstr(name, "close");
        if (!at || strchr(name, '.') || find_sibling(table, name, at, GK_HIGH) < 0) continue;
        found = find_sibling(table, name, at, role);
        families++;
    }
    return families == 1 ? found : -1;
}

/* Tries the role's own name, then a family, then the initials o h l c v, then the vendors' names. */
static int find_in_english(const gk_table *table, gk_role role)
{
    int found = find_exactly(table, gk_role_names[role]), blank = -1;
    if (found < 0) found = find_in_family(table, role);
    if (found < 0 && find_exactly(table, "h") >= 0 && find_exactly(table, "l") >= 0)
        found = find_exactly(table, (char[]){*gk_role_names[role], '\0'});
    if (found >= 0) return found;
    for (const char *item = usual_names[role]; *item; item = gk_next_item(item))
        for (size_t i = 0; i < table->width; i++) {
            if (!gk_item_matches(item, table->columns[i].name)) continue;
            if (!is_blank(table, i)) return (int)i; /* MetaTrader's <VOL> is all 0 beside its <TICKVOL> */
            if (blank < 0) blank = (int)i;
        }
    return blank;
}

static int find_translated(const gk_table *table, int meaning)
{
    int found = -1;
    for (size_t i = 0, rank, best = SIZE_MAX; i < table->width; i++)
        if (table->labels[i] && gk_meaning_of(table->labels[i], &rank) == meaning && rank < best)
            found = (int)i, best = rank;
    return found;
}

/* Other languages count only where there is no English close, since "max" and the like occur in both. */
static int find_role(const gk_table *table, gk_role role)
{
    int found = find_in_english(table, role);
    if (found >= 0 || find_in_english(table, GK_CLOSE) >= 0) return found;
    int close = find_translated(table, GK_CLOSE);
    if (close < 0) close = find_translated(table, GK_MEANS_PRICE);
    return role == GK_CLOSE || close < 0 ? close : find_translated(table, (int)role);
}

int gk_table_find(const gk_table *table, const char *name)
{
    int found = find_exactly(table, name);
    for (gk_role role = 0; role < GK_ROLES && found < 0 && !table->plain; role++)
        if (!strcmp(name, gk_role_names[role]) || (table->former[role] && !strcmp(name, table->former[role])))
            found = find_role(table, role);
    return found;
}

void gk_table_name_roles(gk_table *table)
{
    int found[GK_ROLES];
    for (gk_role role = 0; role < GK_ROLES; role++) found[role] = find_role(table, role);
    for (gk_role role = 0; role < GK_ROLES; role++) {
        if (found[role] < 0) continue;
        table->former[role] = table->columns[found[role]].name;
        table->columns[found[role]].name = gk_role_names[role];
    }
}

bool gk_suggests_ticks(gk_task *task, const char *header)
{
    const char *name = gk_spell(task, header);
    return gk_listed("p px last bid* ask* mid size qty quantity ", name) || strstr(name, "price") ||
           gk_meaning_of(header, NULL) == GK_MEANS_PRICE;
}

bool gk_has_ranges(const gk_table *table)
{
    return gk_table_find(table, "open") >= 0 || gk_table_find(table, "high") >= 0 ||
           gk_table_find(table, "low") >= 0;
}

/* With a lag of 0, the sum of a - b over the bars. With a lag of 1, the sum of |a - b[1]|. */
static double total_gap(const gk_table *table, size_t a, size_t b, size_t lag)
{
    double total = 0;
    for (size_t row = lag; row < table->rows; row++) {
        double gap = gk_column_at(table->columns[a], row) - gk_column_at(table->columns[b], row - lag);
        if (!isnan(gap)) total += lag ? fabs(gap) : gap;
    }
    return total;
}

/* Guesses the roles of the first four columns from their values: the high is the highest, the low the lowest,
 * and the open lies near the close before it. */
static void guess_roles(const gk_table *table, const char **names)
{
    size_t high = 0, low = 3, rest[2], count = 0;
    for (size_t i = 0; i < 4; i++) {
        if (total_gap(table, i, high, 0) > 0) high = i;
        if (total_gap(table, i, low, 0) < 0) low = i;
    }
    if (high == low) return;
    for (size_t i = 0; i < 4; i++)
        if (i != high && i != low) rest[count++] = i;
    bool swapped = total_gap(table, rest[0], rest[1], 1) > total_gap(table, rest[1], rest[0], 1);
    names[high] = "high", names[low] = "low", names[rest[swapped]] = "open", names[rest[!swapped]] = "close";
}

const char *gk_naming_advice(gk_task *task, const gk_table *table)
{
    enum { SHOWN = 12 };
    if (table->headerless) return "; name its columns with --columns";
    if (!table->rows || !table->width || table->on_device || table->rank ||
        gk_table_find(table, "close") >= 0)
        return "";
    size_t width = 0;
    while (width < table->width && !strchr(table->columns[width].name, '.')) width++;
    const char *names[SHOWN] = {width < 4 ? "close" : "open", "high", "low", "close", "volume"};
    if (!width || !*table->labels[0]) return "";
    if (width >= 4) guess_roles(table, names);
    gk_text labels = {0}, list = {0};
    for (size_t i = 0; i < GK_MIN(width, SHOWN); i++) {
        gk_print(task, &labels, "%s%s", i ? ", " : "", gk_quote_text(task, table->labels[i]));
        gk_print(task, &list, "%s%s", i ? "," : "", names[i] && (!i || width >= 4) ? names[i] : "_");
    }
    const char *more = width > SHOWN ? ",..." : "";
    return gk_format(task, "; gk knows no close among %s%s: name them in that order, as in --columns %s%s%s",
                     labels.at, more, list.at, more,
                     width > 1 ? ", or pass --wide if each is a symbol's closes" : "");
}

const char *gk_table_header(const gk_table *table, size_t index)
{
    const char *name = gk_table_column(table, index).name;
    for (gk_role role = 0; name && role < GK_ROLES; role++)
        if (table->former[role] && !strcmp(name, gk_role_names[role])) return table->former[role];
    return name;
}
