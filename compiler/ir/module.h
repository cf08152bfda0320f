/* A checked program: its graph, and the names by which the outside knows it. A unit is the same whatever
 * data, precision and parameter values it will run with. */
#ifndef GK_MODULE_H
#define GK_MODULE_H

#include "compiler/ir/ir.h"
#include "lang/prelude/prelude.h"

enum {
    GK_MAX_PARAMS = 256, /* with the choices */
    GK_MAX_BUFFERS = 4096,
    GK_MAX_OUTPUTS = 4000,   /* outs, and results; a table has room for the parameters and metrics too */
    GK_MAX_LENGTH = 1 << 24, /* of a window, a history or a loop; every such number is exact in f32 */
    GK_MAX_BINS = 1 << 30,   /* in a lane */
    GK_MAX_NODES = 1 << 20
};

/* A parameter's values: a list, or (first + i * step) / scale, which is exact in decimal. */
typedef struct {
    uint64_t count;
    const double *list;
    double first, step, scale;
} gk_values;

/* Gives NULL, or what is wrong with the range. */
const char *gk_make_range(double first, double last, double step, gk_values *out);
double gk_value_at(const gk_values *values, uint64_t index);

/* Parameter i is CELL i. Those that the program declares come first, and then its choices. */
typedef struct {
    const char *name;
    gk_values values;
    const gk_ast *call; /* of a choice: its `choose` or `between`; else NULL */
    uint32_t call_site; /* of the function that it stands in */
    uint32_t parent,
        place; /* if it stands in an argument of a `choose`: that parameter plus 1, and which one */
    /* NULL unless its value is the number of an argument. Then it has each of them, and last the one
     * picked. */
    const gk_value *arguments;
} gk_param;

/* Table i is TABLE i. It has no values if the job has to give them. */
typedef struct {
    const char *name;
    gk_span span;
    gk_values values;
} gk_declared_lookup;

/* `size` is the root that checks how many there are. */
typedef struct {
    const char *name;
    gk_span span;
    uint32_t size;
} gk_declared_bins;

/* The account's names that a strategy can read. */
#define GK_ACCOUNT_VALUES "position", "entry_price", "equity", "bars_held"

#define GK_CALENDAR "year", "month", "day", "weekday", "hour", "minute"
enum { GK_CALENDAR_FIELDS = 6 };

/* Input i is COLUMN i. */
typedef struct {
    enum {
        GK_BY_NAME,
        GK_BY_NUMBER,
        GK_FROM_TIME, /* `number` is the calendar field */
        GK_OR_CLOSE   /* by name; an account makes do with `close` */
    } kind;
    const char *name;
    uint32_t number;
    gk_span span;
    const char *advice; /* NULL, or why a name of the program's own is not the one meant here */
} gk_input;

enum {
#define GK_OPTION(id, ...) GK_OPTION_##id,
#include "compiler/ir/account_options.def"
    GK_OPTION_COUNT,
    GK_VALIDATING = GK_OPTION_COUNT, /* 1 while the checks are made, with no data */
    GK_KEEPS_BOOKS,                  /* 0 where the native account fills the orders and values the position */
    GK_BRANCHES_ALONE                /* 1 where each lane takes its own branches, and 0 in vectors of lanes */
};

static const double gk_option_defaults[] = {
#define GK_OPTION(id, name, flag, usual, ...) usual,
#include "compiler/ir/account_options.def"
};

typedef enum {
    GK_SINK_OUT,
    GK_SINK_EQUITY, /* the account's out */
    GK_SINK_TRADE,  /* GK_TRADE_FIELDS series in a row, for each place where the account closes a trade */
    GK_SINK_METRIC, /* the account's results */
    GK_SINK_RESULT,
    GK_SINK_INTERNAL, /* what the account saves for the runtime, such as the count of orders not placed */
    GK_SINK_BINS,     /* two for each of the bins: how many they are, and their start */
    GK_SINK_FAULT,    /* has no value: `name` is the message of the FAIL that has its number */
    GK_SINK_REQUIRE,
    GK_SINK_CHECK /* must be a whole number from `least` to `most`; in a loop, the first faulty or the
                   * largest */
} gk_sink_kind;

enum { GK_TRADE_FIELDS = 9 }; /* whether it closed, then the arguments of _trade */

typedef struct {
    gk_sink_kind kind;
    const char *name; /* for a check, the start of its message */
    gk_span span;
    double least, most;
    bool forbids;       /* it checks that a test is 0, and `name` is the whole message */
    uint32_t call_site; /* of the history or window whose length it checks */
    uint32_t ahead;     /* of a history that may look forward: the root that checks how far, plus 1 */
} gk_sink;

/* A call, or something in one that holds state. Origins are numbered from 1, and 0 is the top level. A
 * stream's saved state is keyed by them, so their names and their order within a call must not change. */
typedef struct {
    uint32_t call;
    const char *name, *suffix;
    const gk_ast *ast; /* NULL unless it is a call */
} gk_call_site;

typedef struct {
    gk_source source;
    const gk_ast *ast;
    gk_graph *graph; /* GK_UNTYPED: GK_TYPE_F32 marks where the program's precision sets in */
    bool f32, strategy;
    bool portfolio;        /* several symbols share its account and its results */
    const gk_span *across; /* its first call of a function across symbols, or NULL */
    uint64_t orders; /* a bit for each order that it places, and for each argument that it gives to one */
    uint64_t index_params; /* a bit for each parameter that picks a buffer */
    GK_LIST(gk_param) params;
    GK_LIST(gk_declared_lookup) lookups;
    GK_LIST(gk_declared_bins) bins;
    GK_LIST(gk_input) inputs;
    GK_LIST(gk_sink) sinks;
    GK_LIST(gk_call_site) call_sites;
    GK_LIST(const char *) names; /* its own, at the top level */
    GK_LIST(const char *) warnings;
} gk_module;

gk_module *gk_lower(gk_task *task, const gk_prelude *prelude, const gk_source *source);

/* The same, but several times quicker, for a strategy that is sure to be bound to a native account. */
gk_module *gk_lower_without_books(gk_task *task, const gk_prelude *prelude, const gk_source *source);

/* The same for a portfolio of several symbols. Fails if a result of the program's own can differ between
 * them. */
gk_module *gk_lower_portfolio(gk_task *task, const gk_prelude *prelude, const gk_source *source);

static const char *const gk_prices[GK_PRICES] = {"open", "high", "low", "close"};

/* Which of the open, high, low and close a name is; GK_PRICES for any other. */
static inline uint32_t gk_price_number(const char *name)
{
    uint32_t number = 0;
    while (number < GK_PRICES && strcmp(gk_prices[number], name) != 0) number++;
    return number;
}

/* Whether it names one of the account's results that add up something of every fill. */
static inline bool gk_is_cost(const char *result)
{
    return !strcmp(result + (*result == '_'), "fees") || !strcmp(result + (*result == '_'), "turnover");
}

static inline bool gk_is_account_variable(const gk_node *in_module)
{
    return in_module->op == GK_OP_PHI && in_module->exact && in_module->site && !in_module->arg[2];
}

/* The first thing in the program that can fail while it runs, or NULL. */
static inline const gk_span *gk_find_fallible(const gk_module *module)
{
    if (module->bins.count) return &module->bins.at->span;
    for (size_t i = 0; i < module->sinks.count; i++)
        if (module->sinks.at[i].kind == GK_SINK_FAULT) return &module->sinks.at[i].span;
    return NULL;
}

static inline bool gk_check_holds(const gk_sink *check, double got)
{
    return got >= check->least && got <= check->most && got == (double)(int32_t)got;
}

/* Fails unless `got` passes the check. `lane` says where, as in "n = 3", or is empty. */
void gk_enforce(gk_task *task, const gk_source *source, const gk_sink *check, double got, const char *lane);

#endif
