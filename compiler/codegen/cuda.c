/* Prints scheduled actions as CUDA C, in which every value is a local variable. The text has only numbers and
 * calls of the functions in kernels/: no name from a program or its data appears in it. */
#include "compiler/codegen/printer.h"

#include "kernels/ops/across.h"
#include "lang/base/diag.h"

extern const char gk_kernel_text[]; /* kernels/jit/generated.h with its includes */

/* Whether a value may be anything but a count: a bar's or a tuple's number, a small whole constant, or one of
 * those that has been raised by 1 some times. */
static uint64_t real_rule(const gk_graph *graph, gk_value v, const uint64_t *facts, const void *user)
{
    const gk_plan *plan = user;
    const gk_node *node = gk_at(graph, v);
    const gk_value *arg = node->arg;
    if (node->op == GK_OP_CELL) return node->index - gk_tuple_cell(plan, 0) >= plan->subsets.count;
    if (node->logic || node->op == GK_OP_BAR || gk_is_small_whole(node)) return false;
    if (node->type == GK_TYPE_F32 || node->depth) return true;
    if (node->op == GK_OP_PHI) return !node->starts_whole || facts[arg[1]];
    if (node->op == GK_OP_SELECT) return facts[arg[1]] || facts[arg[2]];
    return node->op != GK_OP_ADD || facts[arg[0]] || facts[arg[1]] ||
           !(gk_at(graph, arg[0])->logic || gk_at(graph, arg[1])->logic);
}

/* A count takes one register and no f64 arithmetic. None is used unless all are sure to stay below 2^30. */
void gk_find_counts(gk_printer *p)
{
    uint64_t *is_real = gk_propagate(p->graph, real_rule, p->plan);
    double most = p->plan->streamed || !p->in_order ? INFINITY : p->plan->bars;
    GK_EACH_NODE (v, p->graph) most += !is_real[v] && gk_at(p->graph, v)->op == GK_OP_ADD ? p->plan->bars : 0;
    GK_EACH_NODE (v, p->graph) is_real[v] |= most > 1e9;
    p->is_real = is_real;
}

const char *gk_c_type(const gk_printer *p, gk_value v)
{
    const gk_node *node = gk_at(p->graph, v);
    return node->logic ? "bool" : !p->is_real[v] ? "int32_t" : node->type == GK_TYPE_F32 ? "float" : "double";
}

const char *gk_operand(const gk_printer *p, gk_value v)
{
    if (!v) return "0";
    double x = gk_at(p->graph, v)->number;
    if (!gk_is_const(p->graph, v)) return gk_format(p->task, "v%u", v);
    if (!isfinite(x)) return isnan(x) ? "GK_NAN" : x > 0 ? "GK_INF" : "-GK_INF";
    const char *digits = gk_digits(p->task, x);
    return strpbrk(digits, ".e") ? digits : gk_format(p->task, "%s.0", digits);
}

const char *gk_print_test(const gk_printer *p, gk_value v)
{
    const gk_node *node = gk_at(p->graph, v);
    if (node->logic) return gk_operand(p, v);
    return gk_format(p->task, "gk_holds_%s(%s)", node->type == GK_TYPE_F32 ? "f32" : "f64", gk_operand(p, v));
}

static const char *ring_coord(const gk_printer *p, gk_value bars)
{
    return bars ? gk_format(p->task, "gk_on_bar(at, %s)", gk_operand(p, bars)) : "at";
}

/* Whether v is `test ? count - count : nan`, as bars_held is. */
static bool is_count_or_nan(const gk_printer *p, gk_value v)
{
    const gk_node *choice = gk_at(p->graph, v), *count = gk_at(p->graph, choice->arg[1]);
    return choice->op == GK_OP_SELECT && choice->type == GK_TYPE_F64 && !choice->depth &&
           gk_is_const(p->graph, choice->arg[2]) && isnan(gk_at(p->graph, choice->arg[2])->number) &&
           count->op == GK_OP_SUB && !p->is_real[count->arg[0]] && !p->is_real[count->arg[1]];
}

/* Prints a comparison whose operand k is such a value as `test &` a comparison of the integer itself. */
static const char *compare_count(const gk_printer *p, gk_node comparison, int k)
{
    const gk_node *choice = gk_at(p->graph, comparison.arg[k]);
    comparison.arg[k] = choice->arg[1];
    return gk_format(p->task, "(bool)%s & (bool)gk_%s_f64(%s, %s)", gk_print_test(p, choice->arg[0]),
                     gk_ops[comparison.op].name, gk_operand(p, comparison.arg[0]),
                     gk_operand(p, comparison.arg[1]));
}

const char *gk_print_value(const gk_printer *p, const gk_node *node)
{
    gk_task *task = p->task;
    const gk_op_info *info = &gk_ops[node->op];
    const char *type = node->type == GK_TYPE_F32 ? "f32" : "f64";
    const char *a = gk_operand(p, node->arg[0]), *b = gk_operand(p, node->arg[1]),
               *c = gk_operand(p, node->arg[2]);
    unsigned index = (unsigned)node->index;
    if (info->width)
        return gk_format(task, "gk_slide%s_%s(%d /* %s */, args, at, %u, %s, %s, (int32_t)%s)",
                         node->in_when ? "_when" : "", type, node->op, info->name, index, a, b, c);
    /* A team's code may not have the operands of a SELECT at hand, if an earlier phase computed it. */
    const bool compares =
        node->op >= GK_OP_LT && node->op <= GK_OP_NE && node->type == GK_TYPE_F64 && !p->rising;
    for (int k = 0; compares && k < 2; k++)
        if (is_count_or_nan(p, node->arg[k])) return compare_count(p, *node, k);
    /* Printed as C operators rather than calls, these keep their values in predicate registers. */
    if (node->op == GK_OP_NOT) return gk_format(task, "!%s", gk_print_test(p, node->arg[0]));
    if (node->op == GK_OP_AND || node->op == GK_OP_OR)
        return gk_format(task, "(bool)%s %c (bool)%s", gk_print_test(p, node->arg[0]),
                         node->op == GK_OP_AND ? '&' : '|', gk_print_test(p, node->arg[1]));
    if (!node->logic && node->type == GK_TYPE_F64 &&
        !p->is_real[node->arg[node->op == GK_OP_SELECT ? 2 : 0]] && !p->is_real[node->arg[1]]) {
        if (node->op == GK_OP_SELECT)
            return gk_format(task, "%s ? (int32_t)%s : (int32_t)%s", gk_print_test(p, node->arg[0]), b, c);
        if (node->op == GK_OP_ADD || node->op == GK_OP_SUB)
            return gk_format(task, "(int32_t)%s %c (int32_t)%s", a, node->op == GK_OP_ADD ? '+' : '-', b);
    }
    if (p->sparse && node->op == GK_OP_DIV && node->type == GK_TYPE_F64)
        return gk_format(task, "gk_div_sparse(%s, %s)", a, b);
    const char series = gk_series_letter(p, node);
    /* These tell the compiler that all of a thread's lanes can share one address. */
    const bool rises = p->rising && p->rising[node->arg[0]] && !node->arg[1];
    if (rises && node->op == GK_OP_LOAD)
        return gk_format(task, "gk_load_%s(gk_cursor(%c%u, at.bar, (uint32_t)first%u), 0, k * THREADS)", type,
                         series, index, node->arg[0]);
    if (rises && node->op == GK_OP_BIT)
        return gk_format(task, "gk_load_near_bit(s%u, at.bar, (uint32_t)first%u, k * THREADS)", index,
                         node->arg[0]);
    switch (node->op) {
    case GK_OP_BIT:
        return p->keeps_words ? gk_format(task, "(w%u & mask) != 0", index)
                              : gk_format(task, "gk_load_bit(s%u, at.bar, (uint32_t)%s)", index, a);
    case GK_OP_PHI:
    case GK_OP_CELL: return gk_format(task, "*gk_row(args->cells, args, %u, at.lane)", index);
    case GK_OP_SAVE: return gk_format(task, "*gk_row(args->cells, args, %u, at.lane) = %s", index, a);
    case GK_OP_EXIT: return a;
    case GK_OP_SELECT: /* spelled like the test of an IF, so that the compiler can merge the two */
        return gk_format(task, "%s ? gk_copy_%s(%s) : gk_copy_%s(%s)", gk_print_test(p, node->arg[0]), type,
                         b, type, c);
    case GK_OP_BAR: return "at.bar";
    case GK_OP_COLUMN: return gk_format(task, "gk_load_%s(%c%u, at.bar, 0)", type, series, index);
    case GK_OP_LOAD:
        if (!node->arg[1])
            return gk_format(task, "gk_load_%s(%c%u, at.bar, (uint32_t)%s)", type, series, index, a);
        if (p->base && gk_is_const(p->graph, node->arg[1]))
            return gk_format(task, "gk_load_%s(gk_cursor(s%u, %s, (uint32_t)%s), %s - gk_lag_f64(%s), 0)",
                             type, index, p->base, a, p->offset, b);
        return gk_format(task, "gk_load_past_%s(s%u, at.bar - gk_lag_f64(%s), (uint32_t)%s)", type, index, b,
                         a);
    case GK_OP_STORE:
        return gk_format(task, "*gk_address_%s(s%u, %s) = %s", type, index,
                         node->arg[1] ? gk_format(task, "gk_in_array(at, %s)", b) : "at", a);
    case GK_OP_ENTRY: return gk_format(task, "gk_entry_%s(args, %u, %s, %s)", type, index, a, b);
    case GK_OP_BIN_ADD: return gk_format(task, "gk_bin_add(args, at.lane, %u, %s, %s, %s)", index, a, b, c);
    case GK_OP_FAIL:
        return gk_format(task, "gk_fail_if(args, at.bar, %u, %s)", index, gk_print_test(p, node->arg[0]));
    case GK_OP_KEEP:
        return gk_format(task, "gk_keep_%s(args, %s, %u, %d, %s)", type, ring_coord(p, node->arg[1]), index,
                         node->ring_bits, a);
    case GK_OP_RECALL:
        return gk_format(task, "gk_recall_%s(args, %s, %u, %d, gk_lag_f64(%s))", type,
                         ring_coord(p, node->arg[2]), index, node->ring_bits, b);
    default:
        if (info->inputs == 2) return gk_format(task, "gk_%s_%s(%s, %s)", info->name, type, a, b);
        return gk_format(task, "gk_%s_%s(%s)", info->name, type, a);
    }
}

void gk_print_assignment(gk_printer *p, gk_value v, const char *value)
{
    if (p->declared[v])
        GK_LINE(p, "v%u = %s;", v, value);
    else
        GK_LINE(p, "%s v%u = %s;", gk_c_type(p, v), v, value);
    p->declared[v] = true;
}

/* Declares each series with constants for whatever the plan knows of it, such as its type and pitch. The
 * compiler can then drop the type tests and most of the address arithmetic. */
void gk_open_series(gk_printer *p)
{
    const gk_plan *plan = p->plan;
    bool *opened = GK_NEW(p->task, bool, plan->series.count);
    GK_EACH_NODE (v, p->graph) {
        const gk_node *node = gk_at(p->graph, v);
        unsigned index = (unsigned)node->index;
        if ((node->op != GK_OP_COLUMN && node->op != GK_OP_LOAD && node->op != GK_OP_BIT &&
             node->op != GK_OP_STORE) ||
            opened[index])
            continue;
        const gk_shape *shape = &plan->series.at[index];
        const char *series = gk_format(p->task, "args->series[%u]", index);
        GK_LINE(p, "const gk_series s%u = {%s.values, %s, %s.end, %s, %s};", index, series,
                index < plan->columns && !plan->streamed && shape->subset == GK_NO_PARAMS
                    ? "0"
                    : gk_format(p->task, "%s.first", series),
                series,
                shape->pitch                      ? gk_format(p->task, "%u", shape->pitch)
                : plan->subsets.at[shape->subset] ? gk_format(p->task, "%s.pitch", series)
                                                  : "1",
                shape->type == GK_TYPE_F32 ? "GK_TYPE_F32" : "GK_TYPE_F64");
        if (p->in_order && index < GK_ORIGINS)
            GK_LINE(p, "const gk_series o%u = gk_from_origin(args, s%u, %u);", index, index, index);
        opened[index] = true;
    }
}

void gk_open_block(gk_printer *p, const char *head)
{
    GK_LINE(p, "%s {", head);
    p->indent++;
}

void gk_print_frequency(gk_printer *p, double per_bar)
{
    if (p->tells_frequencies) GK_LINE(p, "GK_FREQUENCY(%.0f);", fmin(ceil(per_bar * GK_BAR_FREQUENCY), 1e9));
}

void gk_close_block(gk_printer *p)
{
    p->indent--;
    GK_LINE(p, "%s", "}");
}

/* Closes the block of an IF, which ends at `end`. The SELECTs on its test that follow become assignments in
 * that block and in an `else`, so a bar that skips the block copies nothing. Gives the last action that it
 * has printed. */
static const gk_action *close_branch(gk_printer *p, const gk_action *end, const gk_action *opening)
{
    const gk_action *last = end;
    while (last[1].kind == GK_DO && gk_at(p->graph, last[1].v)->op == GK_OP_SELECT &&
           gk_at(p->graph, last[1].v)->arg[0] == opening->v)
        last++;
    for (int skipped = 0; skipped < 2 && last > end; skipped++) {
        if (skipped) gk_print(p->task, &p->out, "%*s} else {\n", 4 * (p->indent - 1), "");
        for (const gk_action *action = end + 1; action <= last; action++) {
            const gk_node *node = gk_at(p->graph, action->v);
            gk_print_assignment(p, action->v, gk_operand(p, node->arg[opening->holds == skipped ? 2 : 1]));
        }
    }
    gk_close_block(p);
    return last;
}

void gk_print_actions(gk_printer *p, const gk_action *first, const gk_action *last, bool parallel)
{
    for (const gk_action *action = first; action < last; action++) {
        const gk_node *node = gk_at(p->graph, action->v);
        const char *guard =
            node->op == GK_OP_SAVE && parallel ? "if (at.bar - stride == args->end - 1) " : "";
        switch (action->kind) {
        case GK_DO:
            if (gk_ops[node->op].flags & GK_EFFECT)
                GK_LINE(p, "%s%s;", guard, gk_print_value(p, node));
            else if (node->op != GK_OP_CONST && !p->early[action->v])
                gk_print_assignment(p, action->v, gk_print_value(p, node));
            break;
        case GK_MOVE: gk_print_assignment(p, action->v, gk_operand(p, action->from)); break;
        case GK_WHILE: GK_LINE(p, "if (!%s) break;", gk_print_test(p, action->v)); break;
        case GK_IF:
            gk_open_block(
                p, gk_format(p->task, "if (%s%s)", action->holds ? "" : "!", gk_print_test(p, action->v)));
            break;
        case GK_LOOP: gk_open_block(p, "for (;;)"); break;
        case GK_END:
            if (p->actions[action->from].kind == GK_IF)
                action = close_branch(p, action, &p->actions[action->from]);
            else
                gk_close_block(p);
            break;
        case GK_BARS: break;
        }
        if (action->kind == GK_IF || action->kind == GK_LOOP) gk_print_frequency(p, action->per_bar);
    }
}

/* How many blocks of a routine a processor should hold at once, or 0 to leave that to the assembler. Left
 * alone, that gives a strategy all the registers that its rarest branch could use, and too few warps then fit
 * to hide each other's waits. A lane does well with 3.5 registers for each value that it saves, and a
 * strategy with many orders does well with 80, as much of its state is rarely used. */
static uint32_t blocks_wanted(const gk_routine *routine)
{
    enum {
        MANY_BRANCHES = 8,
        FEWEST_BLOCKS = 6,
        MOST_BLOCKS = 8,
        SLOTS_PER_SAVE = 5,
        MOST_SAVES = 40,
        FEW_TEAM_SAVES = 16
    };
    uint32_t saves = 0, branches = 0;
    for (const gk_insn *insn = routine->code; insn < routine->code + routine->count; insn++) {
        saves += insn->op == GK_OP_SAVE;
        branches += insn->op == GK_OP_SKIP;
    }
    if (routine->team) /* its threads have four lanes, and do well with 128 registers unless those are many */
        return routine->parallel || saves > FEW_TEAM_SAVES
                   ? 0
                   : GK_MOST_TEAM_THREADS / GK_TEAM_THREADS(routine->team);
    if (routine->parallel || branches < MANY_BRANCHES || routine->slots > SLOTS_PER_SAVE * saves ||
        saves > MOST_SAVES)
        return 0;
    const uint32_t blocks = (uint32_t)(65536.0 / GK_JIT_BLOCK / (3.5 * saves));
    return GK_MAX(GK_MIN(blocks, MOST_BLOCKS), FEWEST_BLOCKS);
}

static const char *print_program(gk_task *task, const gk_routine *routines, size_t count)
{
    const char *of_lane = "uint32_t lane, int32_t bar, int32_t end, int32_t stride";
    const char *of_teams =
        "gk_meeting *meeting, gk_lane_range range, uint32_t thread, int32_t bar, int32_t end";
    const uint32_t team = gk_team_of(routines, count);
    gk_text out = {0};
    for (size_t i = 0; i < count; i++)
        gk_print(task, &out, "GK_INLINE void gk_routine_%zu(const gk_launch_args *args, %s)\n{\n%s}\n\n", i,
                 routines[i].team ? of_teams : of_lane, routines[i].cuda);
    uint32_t blocks = UINT32_MAX;
    for (size_t i = 0; i < count; i++)
        blocks = GK_MIN(blocks, routines[i].team == team ? blocks_wanted(&routines[i]) : 0);
    if (team)
        gk_print(
            task, &out,
            "GK_KERNEL(%u, %u)\n{\n    GK_TAKE_TEAMS(%u)\n    switch (gk_item_range(args, own).routine) {\n",
            GK_TEAM_THREADS(team), blocks, team);
    else
        gk_print(task, &out, "GK_KERNEL(%d, %u)\n{\n    GK_TAKE_ITEM\n    switch (routine) {\n", GK_JIT_BLOCK,
                 blocks);
    for (size_t i = 0; i < count; i++)
        gk_print(task, &out,
                 routines[i].team ? "    case %zu: GK_RUN_TEAMS(gk_routine_%zu); break;\n"
                 : team           ? "    case %zu: GK_RUN_LANES(gk_routine_%zu); break;\n"
                                  : "    case %zu: gk_routine_%zu(args, lane, bar, end, stride); break;\n",
                 i, i);
    gk_print(task, &out, "    }\n}\n");
    return out.at;
}

/* A reader wants the program first, and a compiler needs it last, so it is a macro. A file that included
 * itself would do without the backslashes, but would not compile from a pipe or from another folder. */
const char *gk_print_cuda_file(gk_task *task, const gk_routine *routines, size_t count)
{
    gk_text out = {0};
    gk_print(task, &out,
             "/* Generated by gk. Compile it with --fmad=false. The program comes first, as a macro.\n"
             " * gk's own functions follow, and the last line expands it. */\n#define GK_PROGRAM");
    for (const char *line = print_program(task, routines, count); *line; line = strchr(line, '\n') + 1)
        gk_print(task, &out, " \\\n%.*s", (int)strcspn(line, "\n"), line);
    gk_print(task, &out, "\n\n%s\nGK_PROGRAM\n", gk_kernel_text);
    return out.at;
}
