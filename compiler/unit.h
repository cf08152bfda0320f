/* A checked program: its graph, and the names by which the outside knows it. A unit is the same whatever
 * data, precision and parameter values it will run with. */
#ifndef GK_UNIT_H
#define GK_UNIT_H

#include "ir.h"
#include "prelude.h"

enum {
    GK_MAX_PARAMS = 64,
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

/* Parameter i is CELL i. */
typedef struct {
    const char *name;
    gk_values values;
} gk_param;

/* Table i is TABLE i. It has no values if the job has to give them. */
typedef struct {
    const char *name;
    gk_span span;
    gk_values values;
} gk_declared_table;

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

/* The numbers of a job that the account reads, by these names. */
#define GK_SETTINGS                                                                                          \
    "_cash", "_fee", "_slippage", "_whole_units", "_fill_close", "_max_leverage", "_first_bar",              \
        "_bars_per_year", "_point_value", "_fee_per_unit", "_fee_per_order", "_slippage_points"
enum {
    GK_SET_CASH,
    GK_SET_FEE,
    GK_SET_SLIPPAGE,
    GK_SET_WHOLE_UNITS,
    GK_SET_FILL_CLOSE,
    GK_SET_MAX_LEVERAGE,
    GK_SET_FIRST_BAR,
    GK_SET_BARS_PER_YEAR,
    GK_SET_POINT_VALUE,
    GK_SET_FEE_PER_UNIT,
    GK_SET_FEE_PER_ORDER,
    GK_SET_SLIPPAGE_POINTS,
    GK_SETTING_COUNT,
    GK_SURVEYING = GK_SETTING_COUNT /* 1 while the checks are made, with no data */
};

typedef enum {
    GK_ROOT_OUT,
    GK_ROOT_EQUITY, /* the account's out */
    GK_ROOT_TRADE,  /* GK_TRADE_FIELDS series in a row, for each place where the account closes a trade */
    GK_ROOT_METRIC, /* the account's results */
    GK_ROOT_RESULT,
    GK_ROOT_TALLY, /* the count of orders not placed */
    GK_ROOT_BINS,  /* two for each of the bins: how many they are, and their start */
    GK_ROOT_FAULT, /* has no value: `name` is the message of the FAIL that has its number */
    GK_ROOT_REQUIRE,
    GK_ROOT_CHECK /* must be a whole number from `least` to `most`; in a loop, the first faulty or the largest
                   */
} gk_root_kind;

enum { GK_TRADE_FIELDS = 9 }; /* whether it closed, then the arguments of _trade */

typedef struct {
    gk_root_kind kind;
    const char *name; /* for a check, the start of its message */
    gk_span span;
    double least, most;
    bool forbids;    /* it checks that a test is 0, and `name` is the whole message */
    uint32_t origin; /* of the history or window whose length it checks */
    uint32_t ahead;  /* of a history that may look forward: the root that checks how far, plus 1 */
} gk_root;

/* A call, or something in one that holds state. Origins are numbered from 1, and 0 is the top level. A
 * stream's saved state is keyed by them, so their names and their order within a call must not change. */
typedef struct {
    uint32_t call;
    const char *name, *suffix;
} gk_origin;

typedef struct {
    gk_source source;
    const gk_ast *ast;
    gk_graph *graph; /* GK_UNTYPED: GK_NARROW marks where the program's precision sets in */
    bool f32, strategy;
    uint64_t index_params; /* a bit for each parameter that picks a buffer */
    GK_LIST(gk_param) params;
    GK_LIST(gk_declared_table) tables;
    GK_LIST(gk_declared_bins) bins;
    GK_LIST(gk_input) inputs;
    GK_LIST(gk_root) roots;
    GK_LIST(gk_origin) origins;
    GK_LIST(const char *) names; /* its own, at the top level */
    GK_LIST(const char *) warnings;
} gk_unit;

gk_unit *gk_lower(gk_task *task, const gk_prelude *prelude, const gk_source *source);

static inline bool gk_check_holds(const gk_root *check, double got)
{
    return got >= check->least && got <= check->most && got == (double)(int32_t)got;
}

/* Fails unless `got` passes the check. `lane` says where, as in "n = 3", or is empty. */
void gk_enforce(gk_task *task, const gk_source *source, const gk_root *check, double got, const char *lane);

#endif
