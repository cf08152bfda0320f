/* See team.h. */
#include "runtime/plan/team.h"

#include "runtime/base/threads.h"
#include "runtime/data/calendar.h"

enum {
    WITHOUT_DATA = 512, /* symbols, for which a program is checked or printed */
    GROUP = 8           /* symbols that are copied together, since they fill a cache line of each row */
};

const gk_job *gk_job_for_portfolio(gk_task *task, const gk_job *job)
{
    gk_job *copy = gk_copy_in(task, &task->arena, job, 1, sizeof *job);
    gk_program *program = copy->program = gk_copy_in(task, &task->arena, job->program, 1, sizeof *program);
    program->module = gk_lower_portfolio(task, program->ctx->prelude, &program->module->source);
    return copy;
}

/* ---- The columns ---- */

typedef struct {
    gk_team *team;
    gk_table *table;
    const char **names; /* of each column, or NULL for one that the program does not read */
    struct gap {
        size_t count, first;
    } * holes; /* of each member */
} lining_up;

/* As in a run of that symbol alone, the account makes do with the close for a price that it lacks. */
static gk_column column_of(const gk_table *table, const char *name)
{
    int column = gk_table_find(table, name);
    if (column < 0 && gk_price_number(name) < GK_PRICES) column = gk_table_find(table, "close");
    return gk_table_column(table, (size_t)column);
}

/* A program that reads its columns by name runs on any symbols that have those. The table has the first
 * symbol's columns, and any price that only others have. */
static void choose_columns(gk_task *task, const gk_job *job, lining_up *all)
{
    const gk_module *module = job->program->module;
    const gk_symbol *members = all->team->members;
    const gk_table *first = members->table;
    gk_table *table = all->table;
    bool by_name = !job->program->lines.count;
    for (size_t i = 0; i < module->inputs.count; i++) by_name &= module->inputs.at[i].kind != GK_BY_NUMBER;
    table->columns = GK_NEW(task, gk_column, first->width + GK_PRICES);
    memcpy(table->columns, first->columns, first->width * sizeof *table->columns);
    for (uint32_t i = 0; i < all->team->size; i++) {
        const gk_table *own = members[i].table;
        if (!by_name && !gk_have_same_layout(first, own))
            gk_fail(task, GK_FAULT_INPUT,
                    "%s: error: its columns differ from those of %s, and %s needs them to be the same",
                    own->name, first->name,
                    job->program->lines.count ? "a population" : "a buffer that is a column");
        if (!job->program->lines.count) gk_route_inputs(task, own, module);
        for (int price = 0; price < GK_PRICES; price++)
            if (gk_table_find(own, gk_prices[price]) >= 0 && gk_table_find(table, gk_prices[price]) < 0)
                table->columns[table->width++] = (gk_column){gk_prices[price], GK_F32, NULL};
    }
    all->names = GK_NEW(task, const char *, table->width + GK_CALENDAR_FIELDS);
    for (size_t i = 0; job->program->lines.count && i < table->width; i++)
        all->names[i] = table->columns[i].name;
    const uint32_t *routes = job->program->lines.count ? NULL : gk_route_inputs(task, table, module);
    for (size_t i = 0; routes && i < module->inputs.count; i++) {
        const gk_input *input = &module->inputs.at[i];
        if (routes[i] < table->width && (input->kind == GK_BY_NAME || !all->names[routes[i]]))
            all->names[routes[i]] = input->kind == GK_BY_NAME ? input->name : table->columns[routes[i]].name;
    }
    for (size_t i = 0; i < table->width; i++) {
        gk_column *column = &table->columns[i];
        for (uint32_t k = 0; all->names[i] && k < all->team->size; k++)
            if (column_of(members[k].table, all->names[i]).dtype == GK_F64) column->dtype = GK_F64;
        column->values =
            all->names[i] ? GK_NEW(task, char, table->rows * all->team->size * gk_dtype_size(column->dtype))
                          : NULL;
    }
}

/* ---- The bars ---- */

static double find_last_price(const gk_table *calendar, const gk_table *own)
{
    const gk_column open = column_of(own, "open"), close = column_of(own, "close");
    size_t rows = own->rows, bars = calendar->rows;
    while (rows && close.name &&
           !(fabs(gk_column_at(close, rows - 1)) > 0 || fabs(gk_column_at(open, rows - 1)) > 0))
        rows--;
    while (calendar->times && bars && (!rows || calendar->times[bars - 1] > own->times[rows - 1])) bars--;
    return bars < calendar->rows ? (double)bars - 1 : INFINITY;
}

static struct gap find_holes(const gk_table *calendar, const gk_table *own, const int32_t *rows)
{
    struct gap holes = {0};
    for (size_t bar = calendar->times ? calendar->rows : 0; bar--;)
        if (rows[bar] < 0 && calendar->times[bar] > *own->times &&
            calendar->times[bar] < own->times[own->rows - 1])
            holes = (struct gap){holes.count + 1, bar};
    return holes;
}

static void line_up_group(gk_task *task, gk_arena *keep, size_t group, void *user)
{
    (void)keep;
    const lining_up *all = user;
    const gk_table *table = all->table;
    const size_t size = all->team->size, first = group * GROUP, count = GK_MIN(GROUP, size - first),
                 bars = table->rows;
    const gk_symbol *members = all->team->members + first;
    int32_t *rows = GK_NEW(task, int32_t, count * bars);
    for (size_t i = 0; i < count; i++) {
        gk_find_rows(table, members[i].table, rows + i * bars);
        all->holes[first + i] = find_holes(table, members[i].table, rows + i * bars);
        all->team->last_prices[first + i] = find_last_price(table, members[i].table);
    }
    for (size_t column = 0; column < table->width; column++) {
        if (!all->names[column]) continue;
        gk_column from[GROUP], to = table->columns[column];
        for (size_t i = 0; i < count; i++) from[i] = column_of(members[i].table, all->names[column]);
        for (size_t bar = 0; bar < bars; bar++)
            for (size_t i = 0; i < count; i++) {
                const int32_t row = rows[i * bars + bar];
                gk_column_set(to, bar * size + first + i, row < 0 ? NAN : gk_column_at(from[i], (size_t)row));
            }
    }
}

static const char *describe_holes(gk_task *task, const lining_up *all)
{
    size_t holes = 0, symbols = 0, first = 0;
    for (size_t i = all->team->size; i--;) {
        holes += all->holes[i].count;
        if (all->holes[i].count) symbols++, first = i;
    }
    if (!holes) return NULL;
    return gk_format(
        task,
        "%s: warning: it has no bar at %s, where another symbol has one; %zu symbol%s %zu such hole%s, "
        "which read as NaN; --align common keeps only the times that all have",
        all->team->members[first].table->name, gk_spell_time(task, all->table, all->holes[first].first),
        symbols, symbols == 1 ? " has" : "s have", holes, holes == 1 ? "" : "s");
}

gk_symbol gk_form_team(gk_task *task, const gk_job *job, gk_table *const *data, size_t count, size_t threads,
                       gk_team *team)
{
    *team = (gk_team){.size = count ? (uint32_t)count : WITHOUT_DATA, .portfolio = job->portfolio};
    if (!count) return gk_read_symbol(task, job, NULL);
    for (size_t i = 0; i < count; i++)
        if (data[i]->on_device)
            gk_fail(task, GK_FAULT_USAGE,
                    "%s: symbols are lined up on the host, so they cannot be in device memory",
                    data[i]->name);
    gk_table *table = GK_NEW(task, gk_table, 1);
    gk_find_calendar(task, &task->arena, data, count, job->align == GK_ALIGN_COMMON, table);

    gk_job whole = *job; /* a symbol may well have no bar between --from and --to */
    whole.from = (gk_bound){.time = INT64_MIN};
    whole.to = (gk_bound){.time = INT64_MAX};
    whole.segments = 0;
    whole.holdout = 0;
    team->members = GK_NEW(task, gk_symbol, count);
    team->last_prices = GK_NEW(task, double, count);
    for (size_t i = 0; i < count; i++) team->members[i] = gk_read_symbol(task, &whole, data[i]);
    gk_merge_factor_warnings(team->members, count);

    table->ctx = data[0]->ctx;
    table->name = count > 1 ? gk_format(task, "%s and the other symbols", data[0]->name) : data[0]->name;
    const gk_symbol all_as_one = gk_read_symbol(task, job, table);
    table = (gk_table *)all_as_one.table; /* which a holdout may have cut */
    table->width = data[0]->width;
    table->plain = data[0]->plain;
    memcpy(table->former, data[0]->former, sizeof table->former);
    table->rank = 2;
    table->shape[0] = table->rows;
    table->shape[1] = count;
    lining_up all = {team, table, .holes = GK_NEW(task, struct gap, count)};
    choose_columns(task, job, &all);
    const size_t groups = (count - 1) / GROUP + 1;
    gk_parallel_for(task, GK_MIN(threads, count * table->rows >> 16), groups, line_up_group, &all);
    for (size_t i = 0; i < count; i++) team->some_end |= team->last_prices[i] < all_as_one.bars - 1;
    team->holes = describe_holes(task, &all);
    return all_as_one;
}

/* The warnings about times are the calendar's, and those about columns are each member's. */
void gk_warn_of_team(const gk_job *job, const gk_symbol *all_as_one, const gk_team *team)
{
    gk_table times = *all_as_one->table;
    gk_symbol calendar = *all_as_one;
    times.width = 0;
    calendar.table = &times;
    calendar.lacks_factor = false;
    gk_warn_of_symbol(job, &calendar);
    gk_job timed = *job;
    timed.options[GK_OPTION_BARS_PER_YEAR] = calendar.options[GK_OPTION_BARS_PER_YEAR];
    for (uint32_t i = 0; i < team->size; i++) gk_warn_of_symbol(&timed, &team->members[i]);
    if (team->holes) gk_notify(times.ctx, "%s", team->holes);
}
