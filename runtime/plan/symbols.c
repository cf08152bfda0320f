/* See symbols.h. */
#include "runtime/plan/symbols.h"

#include "compiler/lower/hints.h"
#include "runtime/data/adjust.h"
#include "runtime/data/join.h"
#include "runtime/data/times.h"

#define YEAR (365.25 * (double)GK_DAY)
enum {
    USUAL_BARS_PER_YEAR = 252,
    FEWEST_HELD = 30, /* bars on either side of a holdout's start */
    FEW_DAYS = 30,    /* a longer span has nearly its share of nights and weekends */
    SEGMENT_BARS = 8  /* at least, so that a segment keeps a few returns when its ends are rounded */
};

/* The columns before those of any aux symbol. */
static size_t own_width(const gk_table *table)
{
    size_t width = 0;
    while (width < table->width && !strchr(table->columns[width].name, '.')) width++;
    return width;
}

static void refuse_absent_aux_symbol(gk_task *task, const gk_table *table, const gk_module *module,
                                     const gk_input *input)
{
    const char *dot = strchr(input->name, '.');
    if (!dot) return;
    const char *name = gk_format(task, "%.*s", (int)(dot - input->name), input->name);
    gk_names columns = {0};
    for (size_t i = 0; i < table->width; i++)
        if (gk_column_of(table->columns[i].name, name)) GK_PUSH(task, columns) = table->columns[i].name;
    if (!columns.count)
        gk_fail_at(task, &module->source, input->span, "'%s' needs a second symbol: --with %s=FILE",
                   input->name, name);
    gk_fail_at(task, &module->source, input->span, "unknown name '%s': %s has no such column%s", input->name,
               name, gk_name_hint(task, &columns, input->name));
}

static _Noreturn void refuse_column(gk_task *task, const gk_table *table, const gk_module *module,
                                    const gk_input *input)
{
    static const char *const built_in[] = {"bar", "nan", GK_CALENDAR};
    static const char *const of_account[] = {GK_ACCOUNT_VALUES};
    const char *name = input->kind == GK_OR_CLOSE ? "close" : input->name;
    const char *advice = gk_naming_advice(task, table);
    if (input->kind == GK_FROM_TIME)
        gk_fail_at(task, &module->source, input->span, "'%s' needs the bars' times, and %s has none", name,
                   table->name);
    size_t own = own_width(table);
    if (input->kind == GK_BY_NUMBER)
        gk_fail_at(task, &module->source, input->span,
                   "%s is never assigned, so it is column %u of the data, but %s has %zu column%s%s", name,
                   input->number, table->name, own, own == 1 ? "" : "s", table->headerless ? advice : "");
    const char *hint = gk_hint_for_name(task, table->ctx->prelude, name);
    if (hint && !input->advice)
        gk_fail_at(task, &module->source, input->span, "unknown name '%s': %s has no such column%s", name,
                   table->name, hint);
    refuse_absent_aux_symbol(task, table, module, input);
    gk_names columns = {0};
    gk_guess guess = {.wanted = name};
    for (size_t i = 0; i < table->width; i++)
        gk_consider(&guess, GK_PUSH(task, columns) = table->columns[i].name);
    for (size_t i = 0; i < GK_COUNT(built_in); i++) gk_consider(&guess, built_in[i]);
    for (size_t i = 0; i < GK_COUNT(of_account); i++) {
        if (!strcmp(of_account[i], name)) advice = "; the account's values need an order in the program";
        if (module->strategy) gk_consider(&guess, of_account[i]);
    }
    for (size_t i = 0; i < module->names.count; i++) gk_consider(&guess, module->names.at[i]);
    if (input->advice) advice = input->advice;
    gk_fail_at(task, &module->source, input->span, "unknown name '%s': %s has no such column%s%s", name,
               table->name, guess.best ? gk_suggestion(task, &guess) : gk_name_hint(task, &columns, ""),
               guess.best && (table->headerless || strcmp(name, "close") != 0) ? "" : advice);
}

uint32_t *gk_route_inputs(gk_task *task, const gk_table *table, const gk_module *module)
{
    uint32_t *routes = GK_NEW(task, uint32_t, module->inputs.count);
    for (uint32_t i = 0; i < module->inputs.count; i++) {
        const gk_input *input = &module->inputs.at[i];
        int column = (int)i;
        if (table && input->kind == GK_BY_NUMBER)
            column = input->number < own_width(table) ? (int)input->number : -1;
        else if (table && input->kind == GK_FROM_TIME && table->times)
            column = (int)(table->width + input->number);
        else if (table)
            column = gk_table_find(table, input->name);
        if (column < 0 && input->kind == GK_OR_CLOSE) column = gk_table_find(table, "close");
        if (column < 0) refuse_column(task, table, module, input);
        routes[i] = (uint32_t)column;
    }
    return routes;
}

/* The first place where the program reads a name. That of a call, or of something assigned, is not read. */
static const gk_ast *find_read(const gk_ast *ast, const char *name)
{
    const gk_ast *found = NULL;
    for (; ast && !found; ast = ast->next) {
        if (ast->kind == GK_AST_NAME && !strcmp(ast->text, name)) return ast;
        const bool names = ast->kind == GK_AST_CALL || ast->kind == GK_AST_FN || ast->kind == GK_AST_ASSIGN;
        found = names ? NULL : find_read(ast->a, name);
        if (!found) found = find_read(ast->b, name);
        if (!found) found = find_read(ast->c, name);
    }
    return found;
}

gk_names gk_find_hidden_columns(gk_task *task, const gk_table *table, const gk_module *module)
{
    static const char *const built_in[] = {"bar", "nan", GK_CALENDAR, GK_ACCOUNT_VALUES};
    enum { FIRST_OF_CALENDAR = 2, FIRST_OF_ACCOUNT = FIRST_OF_CALENDAR + GK_CALENDAR_FIELDS };
    gk_names warnings = {0};
    for (size_t i = 0; i < GK_COUNT(built_in); i++) {
        const char *name = built_in[i];
        const bool exists =
            i < FIRST_OF_CALENDAR || (i < FIRST_OF_ACCOUNT ? table->times != NULL : module->strategy);
        const int column = exists ? gk_table_find(table, name) : -1;
        bool is_own = false;
        for (size_t k = 0; column >= 0 && k < module->names.count; k++)
            is_own |= !strcmp(module->names.at[k], name);
        const gk_ast *read = column < 0 || is_own ? NULL : find_read(module->ast, name);
        if (!read) continue;
        const char *text = gk_format(task,
                                     "this is gk's own '%s', which hides the column of that name in %s; "
                                     "to read the column, rename it or write buf%d",
                                     name, table->name, column);
        GK_PUSH(task, warnings) = gk_point_at(task, &module->source, read->span, "warning", text);
    }
    return warnings;
}

bool gk_have_same_layout(const gk_table *a, const gk_table *b)
{
    bool same = a->width == b->width && !a->times == !b->times && a->plain == b->plain;
    for (size_t i = 0; same && i < a->width; i++)
        same = a->columns[i].dtype == b->columns[i].dtype &&
               !strcmp(a->columns[i].name, b->columns[i].name) &&
               !strcmp(gk_table_header(a, i), gk_table_header(b, i));
    return same;
}

gk_table *gk_copy_table(gk_task *task, const gk_table *table)
{
    gk_table *copy = gk_copy_in(task, &task->arena, table, 1, sizeof *table);
    copy->columns = gk_copy_in(task, &task->arena, table->columns, table->width, sizeof *table->columns);
    copy->id = 0;
    return copy;
}

/* The first bar at or after a time. A clock that is set back for the winter is taken at its first reading. */
static size_t bar_at(const gk_table *table, gk_bound bound)
{
    size_t row = 0;
    while (row < table->rows &&
           gk_is_before(table->times[row], gk_table_offset(table, row), table->dates, bound))
        row++;
    return row;
}

static void find_bars(gk_task *task, const gk_job *job, gk_symbol *symbol)
{
    const gk_table *table = symbol->table;
    bool bounded = job->from.time != INT64_MIN || job->to.time != INT64_MAX;
    if (table->ctx != job->program->ctx)
        gk_fail(task, GK_FAULT_USAGE, "%s belongs to another context", table->name);
    if (!table->rows || table->rows > GK_MAX_BARS)
        gk_fail(task, GK_FAULT_INPUT, "%s: error: there are %zu bars, and gk takes 1 to %d", table->name,
                table->rows, GK_MAX_BARS);
    for (size_t i = 0; i < table->width; i++)
        if (table->columns[i].dtype == GK_I64)
            gk_fail(task, GK_FAULT_USAGE, "%s: column '%s' is not f32 or f64", table->name,
                    table->columns[i].name);
    if (job->from.zoned == job->to.zoned && job->from.offset == job->to.offset &&
        job->from.time >= job->to.time)
        gk_fail(task, GK_FAULT_USAGE, "--from is later than --to");
    if (bounded && !table->times)
        gk_fail(task, GK_FAULT_INPUT, "%s: error: --from and --to need the bars' times, and there are none",
                table->name);
    symbol->first_bar = (int32_t)(bounded ? bar_at(table, job->from) : 0);
    symbol->bars = (int32_t)(bounded ? bar_at(table, job->to) : table->rows);
    if (symbol->first_bar >= symbol->bars)
        gk_fail(task, GK_FAULT_INPUT, "%s: error: no bar lies between --from and --to", table->name);
}

/* Ends the bars where the holdout starts, or starts them there. A strategy's indicators warm up on the
 * earlier bars while its account waits. Another program would count them in its results, so it gets a table
 * without. */
static void apply_holdout(gk_task *task, const gk_job *job, gk_symbol *symbol)
{
    const int32_t all = symbol->bars - symbol->first_bar, held = (int32_t)rint(job->holdout * all);
    if (GK_MIN(held, all - held) < FEWEST_HELD)
        gk_fail(task, GK_FAULT_INPUT,
                "%s: error: --holdout %s of %d bars leaves %d %s, which are too few to measure; it takes at "
                "least %d",
                symbol->table->name, gk_digits(task, job->holdout), all, GK_MIN(held, all - held),
                held < FEWEST_HELD ? "in the holdout" : "before the holdout", FEWEST_HELD);
    *(job->on_holdout ? &symbol->first_bar : &symbol->bars) = symbol->bars - held;
    if (!job->on_holdout || job->program->module->strategy) return;
    gk_table *rest = gk_copy_table(task, symbol->table);
    for (gk_column *column = rest->columns; column < rest->columns + rest->width; column++)
        column->values =
            (const char *)column->values + (size_t)symbol->first_bar * gk_dtype_size(column->dtype);
    if (rest->times) rest->times += symbol->first_bar;
    if (rest->offsets) rest->offsets += symbol->first_bar;
    rest->rows = (size_t)held;
    *symbol = (gk_symbol){.table = rest, .bars = held};
}

/* Nearly all data passes, so this is written as a loop that the compiler turns into vector code. */
static bool has_no_price(gk_column column, size_t rows)
{
    double found = 0;
    for (size_t row = 0; row < rows; row++) found = gk_column_at(column, row) <= 0 ? 1 : found;
    return found != 0;
}

static void warn_of_bad_prices(const gk_symbol *symbol)
{
    static const char *const prices[] = {"open", "high", "low", "close"};
    const gk_table *table = symbol->table;
    gk_column columns[GK_COUNT(prices)];
    size_t count = 0, first = 0;
    bool any = false;
    for (size_t i = 0; i < GK_COUNT(prices); i++) {
        columns[i] = gk_table_column(table, (size_t)gk_table_find(table, prices[i]));
        any |= columns[i].name && has_no_price(columns[i], (size_t)symbol->bars);
    }
    for (size_t row = any ? (size_t)symbol->bars : 0; row--;) {
        bool bad = false;
        for (const gk_column *c = columns; c < columns + GK_COUNT(prices); c++)
            bad |= c->name && gk_column_at(*c, row) <= 0;
        count += bad;
        if (bad) first = row;
    }
    if (count)
        gk_notify(
            table->ctx,
            "%s: warning: %zu bar%s a price of 0 or less, from bar %zu on; 0 counts as missing, and below it "
            "only orders in units open a position",
            table->name, count, count == 1 ? " has" : "s have", first);
}

double gk_bars_per_year(int64_t steps, int64_t first_time, int64_t last_time)
{
    return steps > 0 && last_time > first_time
               ? (double)steps * YEAR / ((double)last_time - (double)first_time)
               : USUAL_BARS_PER_YEAR;
}

static const gk_table *adjusted(gk_task *task, const gk_table *table)
{
    gk_table *copy = gk_copy_table(task, table);
    copy->id = ++table->ctx->tables_made;
    gk_adjust_prices(task, copy);
    return copy;
}

/* The first bar on which the factor of the table's own prices changes, or 0. */
static int32_t find_factor_change(const gk_adjustments *all, const gk_symbol *symbol)
{
    const gk_table *table = symbol->table;
    if (!all->count || all->at->aux || table->on_device || table->rank) return 0;
    double first = NAN, factor = NAN;
    for (int32_t bar = 0; bar < symbol->bars; bar++) {
        factor = gk_factor_at(all->at, table, (size_t)bar, factor);
        if (isnan(first)) first = factor;
        if (gk_factors_differ(first, factor)) return bar;
    }
    return 0;
}

static void apply_adjust(gk_task *task, const gk_job *job, gk_symbol *symbol)
{
    if (!job->adjust || (job->adjust < 0 && !job->program->module->strategy)) return;
    const gk_adjustments all = gk_find_adjustments(task, symbol->table);
    if (job->adjust < 0) symbol->unadjusted_from = find_factor_change(&all, symbol);
    symbol->lacks_factor = job->adjust > 0 && !all.count;
    if (job->adjust > 0 && all.count) symbol->table = adjusted(task, symbol->table);
}

gk_symbol gk_read_symbol(gk_task *task, const gk_job *job, const gk_table *table)
{
    gk_symbol symbol = {.table = table};
    if (table) find_bars(task, job, &symbol);
    if (table) apply_adjust(task, job, &symbol);
    if (table && job->holdout != 0) apply_holdout(task, job, &symbol);
    table = symbol.table;
    if (table) symbol.hidden = gk_find_hidden_columns(task, table, job->program->module);
    const int segments = (int)job->segments, bars = symbol.bars - symbol.first_bar;
    if (table && bars < SEGMENT_BARS * segments)
        gk_fail(task, GK_FAULT_INPUT,
                "%s: error: %d bars are too few for %d segments, which need %d; use more data or fewer "
                "--segments",
                table->name, bars, segments, SEGMENT_BARS * segments);
    memcpy(symbol.options, job->options, sizeof symbol.options);
    symbol.options[GK_OPTION_FIRST_BAR] = symbol.first_bar;
    symbol.options[GK_OPTION_LAST_BAR] = symbol.bars - 1;
    if (job->options[GK_OPTION_BARS_PER_YEAR] == 0)
        symbol.options[GK_OPTION_BARS_PER_YEAR] =
            table && table->times
                ? gk_bars_per_year(bars - 1, table->times[symbol.first_bar], table->times[symbol.bars - 1])
                : USUAL_BARS_PER_YEAR;
    return symbol;
}

void gk_merge_factor_warnings(gk_symbol *symbols, size_t count)
{
    gk_symbol *first = NULL;
    for (gk_symbol *each = symbols; each < symbols + count; each++) {
        if (!each->unadjusted_from && !each->lacks_factor) continue;
        if (!first) first = each;
        if (each == first) continue;
        first->others++;
        each->unadjusted_from = 0;
        each->lacks_factor = false;
    }
}

/* The bars in a year are counted from the share of the time that has bars. That is far too many if the bars
 * cover only a part of one day, or a few sessions with nights between them. */
static void warn_of_short_span(const gk_symbol *symbol)
{
    const int64_t *times = symbol->table->times + symbol->first_bar,
                  last = symbol->bars - symbol->first_bar - 1;
    const double days = last > 0 ? ((double)times[last] - (double)times[0]) / GK_DAY : INFINITY;
    int64_t shortest = INT64_MAX, longest = 0;
    for (int64_t bar = 0; days < FEW_DAYS && bar < last; bar++) {
        shortest = GK_MIN(shortest, times[bar + 1] - times[bar]);
        longest = GK_MAX(longest, times[bar + 1] - times[bar]);
    }
    const bool nights = shortest < GK_DAY / 2 && longest > GK_DAY / 4 && longest > 2 * shortest;
    if (nights || days + (double)longest / GK_DAY < 1)
        gk_notify(symbol->table->ctx,
                  "%s: warning: the bars span only %.2g days, so the %.0f that they suggest for a year may "
                  "be too many; --bars-per-year sets it",
                  symbol->table->name, days, symbol->options[GK_OPTION_BARS_PER_YEAR]);
}

void gk_warn_of_symbol(const gk_job *job, const gk_symbol *symbol)
{
    const gk_table *table = symbol->table;
    if (!table) return;
    for (size_t i = 0; i < symbol->hidden.count; i++) gk_notify(table->ctx, "%s", symbol->hidden.at[i]);
    if (symbol->unadjusted_from)
        gk_warn_unadjusted(table->ctx, table->name, symbol->unadjusted_from, symbol->others);
    if (symbol->lacks_factor) gk_warn_of_no_factor(table->ctx, table->name, symbol->others);
    if (!job->program->module->strategy) return;
    if (job->options[GK_OPTION_BARS_PER_YEAR] == 0 && !table->times)
        gk_notify(table->ctx,
                  "%s: warning: there are no times, so a year is taken as %d bars; --bars-per-year sets it",
                  table->name, USUAL_BARS_PER_YEAR);
    if (job->options[GK_OPTION_BARS_PER_YEAR] == 0 && table->times) warn_of_short_span(symbol);
    if (!table->on_device) warn_of_bad_prices(symbol);
}

/* Between two segments it is the nearest multiple of 4: see GK_ALIGNED_BAR. */
int32_t gk_segment_start(const gk_job *job, const gk_symbol *symbol, size_t segment)
{
    int64_t bars = symbol->bars - symbol->first_bar;
    if ((int64_t)segment >= job->segments) return symbol->bars;
    if (!segment) return symbol->first_bar;
    return (int32_t)(symbol->first_bar + bars * (int64_t)segment / job->segments + 2) / 4 * 4;
}
