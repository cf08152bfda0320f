/* The names of a table's columns: how a header is spelled, and which column a name finds. See table.h. */
#include "table.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

const char *const gk_role_names[GK_ROLES] = {"open", "high", "low", "close", "volume"};

/* Best first. A star stands for any ending. */
static const char *const usual_names[GK_ROLES] = {
    "open open_price opening_price openprice opening px_open 1_open ",
    "high high_price highest_price highprice day_high px_high 2_high ",
    "low low_price lowest_price lowprice day_low px_low 3_low ",
    "close close_last close_price closing_price closeprice closing last last_price latest px_last 4_close "
    "price settle settlement nav value adj_close adjclose adjusted_close ",
    "volume vol real_volume tickvol tick_volume total_volume base_volume px_volume 5_volume 6_volume "
    "shares_traded volumefrom volume_* ",
};

static const char *next_item(const char *item)
{
    return strchr(item, ' ') + 1;
}

static bool item_matches(const char *item, const char *word)
{
    while (*item != ' ' && *item != '*' && *item == *word) item++, word++;
    return *item == '*' || (*item == ' ' && !*word);
}

bool gk_listed(const char *list, const char *word)
{
    for (; *list; list = next_item(list))
        if (item_matches(list, word)) return true;
    return false;
}

gk_role gk_usual_role(const char *name)
{
    gk_role role = 0;
    while (role < GK_ROLES && !gk_listed(usual_names[role], name)) role++;
    return role;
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
    gk_table_append(task, table, name, dtype, values);
}

static bool is_blank(const gk_table *table, size_t column)
{
    for (size_t row = 0; row < table->rows; row++)
        if (fabs(gk_column_at(table->columns[column], row)) > 0) return false;
    return true;
}

/* The column whose name is `model` with the role's name in place of the "close" at `place`. */
static int find_sibling(const gk_table *table, const char *model, const char *place, gk_role role)
{
    size_t before = (size_t)(place - model), length = strlen(gk_role_names[role]);
    for (size_t i = 0; i < table->width; i++) {
        const char *name = table->columns[i].name;
        if (!strncmp(name, model, before) && !strncmp(name + before, gk_role_names[role], length) &&
            !strcmp(name + before + length, place + strlen("close")))
            return (int)i;
    }
    return -1;
}

/* Names such as aapl_open, aapl_high, aapl_low and aapl_close, if the table has no other prices. */
static int find_in_family(const gk_table *table, gk_role role)
{
    if (find_exactly(table, "close") >= 0 || find_exactly(table, "high") >= 0) return -1;
    int found = -1, families = 0;
    for (size_t i = 0; i < table->width && families < 2; i++) {
        const char *name = table->columns[i].name, *place = strstr(name, "close");
        if (!place || strchr(name, '.') || find_sibling(table, name, place, GK_HIGH) < 0) continue;
        found = find_sibling(table, name, place, role);
        families++;
    }
    return families == 1 ? found : -1;
}

static int find_role(const gk_table *table, gk_role role)
{
    int found = find_exactly(table, gk_role_names[role]), blank = -1;
    if (found < 0) found = find_in_family(table, role);
    if (found < 0 && find_exactly(table, "h") >= 0 && find_exactly(table, "l") >= 0)
        found = find_exactly(table, (char[]){*gk_role_names[role], '\0'});
    if (found >= 0) return found;
    for (const char *item = usual_names[role]; *item; item = next_item(item))
        for (size_t i = 0; i < table->width; i++) {
            if (!item_matches(item, table->columns[i].name)) continue;
            if (!is_blank(table, i)) return (int)i; /* MetaTrader's <VOL> is all 0 beside its <TICKVOL> */
            if (blank < 0) blank = (int)i;
        }
    return blank;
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

const char *gk_table_header(const gk_table *table, size_t index)
{
    const char *name = gk_table_column(table, index).name;
    for (gk_role role = 0; name && role < GK_ROLES; role++)
        if (table->former[role] && !strcmp(name, gk_role_names[role])) return table->former[role];
    return name;
}
