/* The compiler's graph: what one lane does on one bar, in SSA form and without branches.
 *
 * A value is the number of its node, and 0 is no value. Operands come before their users, except for the
 * edges marked "later", and a loop's body comes before its EXITs. Beyond the operations of ops.def:
 *
 * - PHI is a on the first pass, then what b (later) was on the pass before: of loop c, or else of the bars.
 * - LOOP runs inside loop a, if any, for as long as b (later) holds.
 * - EXIT is the PHI a, once loop b has ended.
 * - PAST is a (may be later) as it was b bars ago, counting only the bars where c holds, if that is given.
 * - SINK hands a to the module's sink `index`.
 * - OPTION is the account option `index`.
 * - SYMBOL is the number of the lane's symbol in its team.
 * - PINNED is the PHI a, once the native account has changed it. That code knows it as its variable `index`.
 * - LOOKUP stands for the module's lookup `index`, and as a number is its length. */
#ifndef GK_IR_H
#define GK_IR_H

#include "kernels/abi/bytecode.h"
#include "lang/base/map.h"

typedef uint32_t gk_value;

/* Marks an operand that is yet to be filled in. */
#define GK_LATER 0x80000000U

typedef struct {
    union {
        double number;
        uint64_t index;
    };
    gk_value arg[3];
    uint8_t op, type;
    union {
        uint8_t modifier;  /* whichever of the following the operation has */
        bool arbitrary;    /* CONST: a NaN for which any other value would do as well */
        bool is_written;   /* PINNED: the native account does change it, and does not only read it */
        bool data_bounds;  /* LOOP: the number of passes comes from the data */
        bool looks_ahead;  /* PAST: the lag may be negative */
        bool guards_check; /* SELECT: it only keeps a length from being checked in lanes that do not use it */
        bool starts_whole; /* a PHI in a body: its starting value passes gk_is_small_whole */
        bool in_when;      /* a window: it stands in a `when` block */
        uint8_t ring_bits; /* KEEP and RECALL: the ring has 2^ring_bits rows */
    };
    bool exact; /* stays f64 in an f32 program */
    /* Nodes that agree up to here are the same value. */
    uint32_t site; /* of a PAST, a window or a LOOP: the root that checks its length; of a var, its origin */
    uint8_t depth; /* of the innermost loop that it depends on */
    bool varies;   /* may differ from bar to bar */
    bool logic;    /* is 1 or 0 */
} gk_node;

typedef enum {
    GK_VERBATIM, /* every node is added as it is */
    GK_UNTYPED,  /* equal nodes are one, and constants fold; types are yet to be found */
    GK_OPTIMAL   /* all of simplify.c */
} gk_effort;

typedef struct {
    gk_task *task;
    gk_effort effort;
    const double *entries; /* of all the tables, once the graph is bound */
    GK_LIST(gk_node) nodes;
    gk_map known;
    gk_value nan; /* which every name starts as */
} gk_graph;

typedef struct {
    const char *name;
    uint8_t inputs; /* 0 unless it is pure or a window */
    uint8_t width;  /* 0 unless it is a window */
    uint8_t cost;
    uint16_t flags;
} gk_op_info;

extern const gk_op_info gk_ops[GK_OP_COUNT];

#define GK_EACH_NODE(v, graph) for (gk_value v = 1; v < (graph)->nodes.count; v++)
#define GK_EACH_ARG(k, node)                                                                                 \
    for (int k = 0; k < 3; k++)                                                                              \
        if ((node)->arg[k])

static inline gk_node *gk_at(const gk_graph *graph, gk_value v)
{
    return &graph->nodes.at[v];
}

static inline bool gk_is_pure(int op)
{
    return gk_ops[op].inputs && !gk_ops[op].width;
}

static inline bool gk_is_const(const gk_graph *graph, gk_value v)
{
    return v && gk_at(graph, v)->op == GK_OP_CONST;
}

static inline bool gk_is_arbitrary(const gk_graph *graph, gk_value v)
{
    return gk_is_const(graph, v) && gk_at(graph, v)->arbitrary;
}

static inline bool gk_is_small_whole(const gk_node *node)
{
    return node->op == GK_OP_CONST && fabs(node->number) <= 1024 && node->number == floor(node->number) &&
           (node->number != 0 || node->index == 0); /* not -0 */
}

/* Whether the node hands something from one bar to the next. */
static inline bool gk_carries(const gk_node *node)
{
    return (gk_ops[node->op].flags & GK_STATE) || (node->op == GK_OP_PHI && !node->arg[2]);
}

gk_graph *gk_graph_new(gk_task *task, gk_effort effort, size_t expected);

/* A copy that lasts as long as `arena`. Give it a task before a pass reads it. */
gk_graph *gk_graph_in(gk_task *task, gk_arena *arena, const gk_graph *graph);

/* gk_add may answer with an existing value; gk_append always makes a node. */
gk_value gk_add(gk_graph *graph, gk_node node);
gk_value gk_append(gk_graph *graph, gk_node node);
gk_value gk_const(gk_graph *graph, double number);

/* How many earlier bars `test` has held on: a PHI. */
gk_value gk_count_bars(gk_graph *graph, gk_value test);

/* A value equal to `node` that is simpler, or 0. May reorder the node's operands. */
gk_value gk_simplify(gk_graph *graph, gk_node *node);

/* Sets facts[v] = rule(v) for every node until nothing changes. Rules must only ever raise a fact. */
typedef uint64_t gk_rule(const gk_graph *graph, gk_value v, const uint64_t *facts, const void *user);
uint64_t *gk_propagate(const gk_graph *graph, gk_rule *rule, const void *user);

/* A set of axes is a mask of bits, in which all the axes from the 64th on share the last bit. */
static inline uint64_t gk_axis_bit(uint64_t axis)
{
    return UINT64_C(1) << GK_MIN(axis, 63);
}

/* For each value, the set of the CELLs that it depends on. */
uint64_t *gk_find_params(const gk_graph *graph);

/* For each value, whether it can differ from bar to bar. Unlike a node's own flag, this follows later
 * edges. */
uint64_t *gk_find_varying(const gk_graph *graph);

/* Whether each value of a module's graph is f32, if the program runs in that. */
uint64_t *gk_find_f32(const gk_graph *graph);

/* Every pass is a copy from one graph to a new one, which drops dead code and simplifies on the way:
 *
 *     gk_copy copy = gk_copy_start(from, effort, cuts);
 *     gk_copy_want(&copy, root);
 *     GK_EACH_NODE (v, from)
 *         if (copy.live[v]) copy.map[v] = gk_add(copy.to, gk_copy_node(&copy, v));
 *     return gk_copy_finish(&copy);
 *
 * Bit k of cuts[v] says that operand k of v is not followed: the pass supplies it. */
typedef struct {
    const gk_graph *from;
    gk_graph *to;
    const uint8_t *cuts;
    bool *live;
    gk_value *map, *stack;
} gk_copy;

gk_copy gk_copy_start(const gk_graph *from, gk_effort effort, const uint8_t *cuts);
void gk_copy_want(gk_copy *copy, gk_value sink);
void gk_copy_want_effects(gk_copy *copy);
gk_node gk_copy_node(const gk_copy *copy, gk_value v);
gk_graph *gk_copy_finish(gk_copy *copy);

void gk_print_graph(gk_text *out, const gk_graph *graph);

#endif
