/* A program that the build runs, to compile the prelude's account into C:  native_account FORMS.c STEPS.h
 *
 * Most of what a strategy does on a bar is the account's work, and an interpreter would spend a dispatch on
 * each operation of it. So the interpreters run that work as native code, and only the strategy's own lines
 * as bytecode. Code for every feature would be slow for most strategies, so there are a few forms, and the
 * planner takes the first that fits.
 *
 * FORMS.c describes the forms to the planner. STEPS.h has their code, in the macros that
 * kernels/ops/account.h explains. */
#include "compiler/codegen/codegen.h"
#include "lang/base/diag.h"

#include <assert.h>
#include <stdio.h>

static_assert((int)GK_OPTION_COUNT <= GK_MOST_OPTIONS, "the launch arguments have room for every option");

/* A form can do whatever its sample of orders can. A sample has to use each argument both in a market order
 * and in a resting one, if it has those, since they set different variables. */
#define ENTRIES(arguments)                                                                                   \
    "if x > 1 { long(x" arguments ") }; if x > 2 { short(x" arguments ") }; "                                \
    "if x > 3 { long(units = x" arguments ") }; if x > 4 { short(units = x" arguments ") };"
#define LEVELS ", sl = x, tp = x, trail = x"
#define FRACTIONS ", sl_frac = x, tp_frac = x, trail_frac = x"
#define MARKET "if x > 5 { flat() };" ENTRIES("")
#define WITH_LEVELS MARKET ENTRIES(LEVELS) "if x > 6 { exit(x, x, x) };"
#define WITH_TARGETS WITH_LEVELS ENTRIES(FRACTIONS) "if x > 7 { target(x, x) };"
#define WITH_STOPS WITH_LEVELS ENTRIES(", stop = x" LEVELS)
#define ALL_ORDERS                                                                                           \
    WITH_TARGETS ENTRIES(", stop = x, limit = x" LEVELS)                                                     \
        ENTRIES(", stop = x, limit = x" FRACTIONS) "if x > 8 { order(x) }; if x > 9 { order(x, x, x) }"

/* A plain form has no options but the fee and the slippage. */
static const struct {
    const char *orders;
    bool plain;
} samples[] = {
    {MARKET, true}, {WITH_TARGETS, true}, {WITH_STOPS, true}, {WITH_TARGETS, false}, {ALL_ORDERS, false}};

typedef struct {
    gk_task *task;
    gk_text *out;
    gk_account_form form;
    const gk_routine *routine;
    uint32_t *setter; /* for each slot, the last instruction that has set it */
    bool *is_number;  /* for each slot: it does not only hold truths */
    bool *shared,
        *saved; /* for each instruction: it is the same in all lanes; and something that is not reads it */
    uint32_t saved_count;
} printer;

/* ---- Compiling a form ---- */

static uint32_t fixed_options(bool plain)
{
    const uint32_t free = 1 << GK_OPTION_FEE | 1 << GK_OPTION_SLIPPAGE | 1 << GK_OPTION_CASH |
                          1 << GK_OPTION_MAX_LEVERAGE | ~0U << GK_OPTION_BARS_PER_YEAR;
    return plain ? ~free : 1 << GK_OPTION_FILL_CLOSE;
}

/* Binds a sample so that option i is cell i, and the prices are the first series. If the form has no
 * variables yet, the graph keeps what the results need. Otherwise it keeps what updates those variables. */
static gk_graph *bind(gk_task *task, const gk_module *module, const gk_account_form *form,
                      bool branches_alone)
{
    gk_node options[GK_OPTION_COUNT], *sinks = GK_NEW(task, gk_node, module->sinks.count);
    uint32_t *inputs = GK_NEW(task, uint32_t, module->inputs.count);
    for (uint32_t i = 0; i < GK_OPTION_COUNT; i++)
        options[i] = form->fixed >> i & 1 || i == GK_OPTION_LAST_BAR
                         ? (gk_node){.op = GK_OP_CONST, .number = gk_option_defaults[i]}
                         : (gk_node){.op = GK_OP_CELL, .index = i};
    for (size_t i = 0; i < module->inputs.count; i++) inputs[i] = gk_price_number(module->inputs.at[i].name);
    for (size_t i = 0; i < module->sinks.count; i++) {
        const gk_sink *sink = &module->sinks.at[i];
        const bool wanted = !form->variables && sink->kind != GK_SINK_TRADE &&
                            sink->kind != GK_SINK_INTERNAL && (form->has_costs || !gk_is_cost(sink->name));
        sinks[i].op = wanted ? GK_OP_SAVE : GK_OP_END;
    }
    return gk_bind(task, module,
                   &(gk_bindings){.optimize = true,
                                  .options = options,
                                  .inputs = inputs,
                                  .sinks = sinks,
                                  .account = form,
                                  .keeps_books = true,
                                  .branches_alone = branches_alone});
}

static const gk_module *lower(gk_task *task, const gk_prelude *prelude, const char *orders,
                              const char *statement)
{
    const char *text = gk_format(task, "fn place() { %s }\nout seen = position + entry_price + bars_held\n%s",
                                 orders, statement);
    return gk_lower(task, prelude,
                    &(gk_source){.name = "sample", .text = text, .length = (uint32_t)strlen(text)});
}

/* The form's variables are those that the optimizer leaves when the sample's orders are placed. */
static void find_variables(gk_task *task, const gk_module *module, gk_account_form *form)
{
    const gk_graph *whole = bind(task, module, form, false);
    const char **names = GK_NEW(task, const char *, whole->nodes.count);
    GK_EACH_NODE (v, whole)
        if (gk_at(whole, v)->op == GK_OP_PHI)
            names[form->variable_count++] = module->call_sites.at[gk_at(whole, v)->site - 1].name;
    form->variables = names;
    form->orders = module->orders;
    if (form->variable_count > 64)
        gk_fail(task, GK_FAULT_MACHINE, "a form has more variables than `written` has bits");
}

/* The form's code is the account of a program that has the sample's orders in its text, but never places
 * them. */
static gk_routine compile(gk_task *task, const gk_module *module, gk_account_form *form, bool branches_alone)
{
    gk_account_form any_written = *form;
    any_written.written = UINT64_MAX;
    const gk_order order = gk_schedule(bind(task, module, &any_written, branches_alone));
    const gk_routine routine = gk_encode(&order, NULL, form);
    for (const gk_insn *insn = routine.code; insn->op != GK_OP_END; insn++)
        if (insn->op != GK_OP_CELL && insn->dst - 1U < form->variable_count)
            form->written |= UINT64_C(1) << (insn->dst - 1);
    return routine;
}

/* ---- Printing its bytecode as C ---- */

static bool is_variable(const printer *p, uint32_t slot)
{
    return slot && slot <= p->form.variable_count;
}

static bool gives_truth(gk_insn insn)
{
    return gk_ops[insn.op].flags & GK_LOGIC;
}

static const char *operand(printer *p, uint32_t slot, bool as_truth)
{
    const gk_insn insn = p->routine->code[p->setter[slot]];
    const char *text = gk_format(p->task, "s%u", slot);
    if (is_variable(p, slot))
        text = gk_format(p->task, "GK_GET(%u)", slot);
    else if (insn.op == GK_OP_CONST)
        text = gk_format(p->task, "GK_ALL(%s)",
                         isnan(insn.number)   ? "GK_NAN"
                         : isinf(insn.number) ? (insn.number > 0 ? "GK_INF" : "-GK_INF")
                                              : gk_format(p->task, "%a", insn.number));
    else if (insn.op == GK_OP_CELL)
        text = gk_format(p->task, "GK_ALL(options[%u])", insn.index), p->form.read |= 1U << insn.index;
    if (as_truth != p->is_number[slot]) return text;
    return gk_format(p->task, as_truth ? "GK_ne(%s, GK_ALL(0))" : "GK_select(%s, GK_ALL(1), GK_ALL(0))",
                     text);
}

static const char *expression(printer *p, gk_insn insn)
{
    if (insn.op == GK_OP_COLUMN) return gk_format(p->task, "prices[%u]", insn.index);
    if (insn.op == GK_OP_BAR) return "GK_ALL(bar)";
    const bool on_truths = insn.op == GK_OP_AND || insn.op == GK_OP_OR || insn.op == GK_OP_NOT;
    const uint16_t slots[] = {insn.a, insn.b, insn.c};
    gk_text text = {0};
    for (int k = 0; k < GK_MIN(gk_ops[insn.op].inputs, 3); k++)
        gk_print(p->task, &text, "%s%s", k ? ", " : "",
                 operand(p, slots[k], on_truths || (insn.op == GK_OP_SELECT && !k)));
    return gk_format(p->task, "GK_%s(%s)", gk_ops[insn.op].name, text.at);
}

static void start_routine(printer *p, const gk_routine *routine)
{
    p->routine = routine;
    p->setter = GK_NEW(p->task, uint32_t, routine->slots);
    p->is_number = GK_NEW(p->task, bool, routine->slots);
    p->shared = GK_NEW(p->task, bool, routine->count);
    p->saved = GK_NEW(p->task, bool, routine->count);
    p->saved_count = 0;
    for (uint32_t at = 0; at < p->routine->count; at++) {
        const gk_insn insn = p->routine->code[at];
        const uint16_t slots[] = {insn.a, insn.b, insn.c};
        const int count = insn.op == GK_OP_SKIP ? 1 : GK_MIN(gk_ops[insn.op].inputs, 3);
        p->shared[at] = insn.dst != GK_NO_SLOT && !is_variable(p, insn.dst);
        for (int k = 0; k < count; k++) p->shared[at] &= p->shared[p->setter[slots[k]]];
        for (int k = 0; k < count; k++) p->saved[p->setter[slots[k]]] |= !p->shared[at];
        if (insn.dst != GK_NO_SLOT) p->setter[insn.dst] = at, p->is_number[insn.dst] |= !gives_truth(insn);
    }
}

static double cost_of(const gk_insn *first, const gk_insn *end)
{
    double cost = 0;
    for (; first < end; first++) cost += gk_ops[first->op].cost;
    return cost;
}

/* Prints the whole step, or else a function that only computes what the lanes share. */
static void print_function(printer *p, const gk_routine *routine, bool whole)
{
    start_routine(p, routine);
    const gk_insn *code = p->routine->code;
    uint32_t *ends = GK_NEW(p->task, uint32_t, p->routine->count);
    double *frequencies = GK_NEW(p->task, double, routine->count);
    int depth = 0;
    frequencies[0] = GK_BAR_FREQUENCY;
    gk_print(p->task, p->out, "%s(%u)\n{\n", whole ? "GK_STEP" : "GK_SHARE", p->form.number);
    for (uint32_t slot = 0; slot < p->routine->slots; slot++)
        if (!is_variable(p, slot))
            gk_print(p->task, p->out, "    __attribute__((unused)) GK_%s s%u GK_UNSET;\n",
                     p->is_number[slot] ? "NUMBER" : "BOOL", slot);
    for (uint32_t at = 0; at < p->routine->count; at++) {
        const gk_insn insn = code[at];
        while (depth && ends[depth - 1] == at) gk_print(p->task, p->out, "%*s}\n", 4 * depth--, "");
        const int indent = 4 * depth + 4;
        if (insn.op == GK_OP_SKIP && whole) {
            gk_print(p->task, p->out,
                     insn.wanted_truth ? "%*sif (GK_ANY(%s)) {\n" : "%*sif (GK_ANY(GK_fails(%s))) {\n",
                     indent, "", operand(p, insn.a, true));
            ends[depth++] = insn.index;
            frequencies[depth] =
                frequencies[depth - 1] * gk_branch_odds(cost_of(&code[at], &code[insn.index]));
            gk_print(p->task, p->out, "%*sGK_FREQUENCY(%.0f);\n", indent + 4, "", ceil(frequencies[depth]));
        } else if (whole && insn.op == GK_OP_SELECT && is_variable(p, insn.dst) &&
                   (insn.b == insn.dst || insn.c == insn.dst)) {
            gk_print(p->task, p->out, "%*sGK_SET_%s(%s, %u, %s);\n", indent, "",
                     insn.c == insn.dst ? "IF" : "UNLESS", operand(p, insn.a, true), insn.dst,
                     operand(p, insn.c == insn.dst ? insn.b : insn.c, false));
        } else if (insn.dst != GK_NO_SLOT && insn.op != GK_OP_CONST && insn.op != GK_OP_CELL &&
                   (whole || p->shared[at])) {
            const char *value = expression(p, insn);
            if (p->shared[at] && p->saved[at])
                value = gk_format(p->task, "GK_SHARED(%s, %u, %s)", gives_truth(insn) ? "truth" : "number",
                                  p->saved_count++, value);
            if (gives_truth(insn) && p->is_number[insn.dst])
                value = gk_format(p->task, "GK_select(%s, GK_ALL(1), GK_ALL(0))", value);
            gk_print(p->task, p->out, is_variable(p, insn.dst) ? "%*sGK_SET(%u, %s);\n" : "%*ss%u = %s;\n",
                     indent, "", insn.dst, value);
        }
        if (insn.dst != GK_NO_SLOT) p->setter[insn.dst] = at;
    }
    gk_print(p->task, p->out, "    (void)prices, (void)options, (void)bar;\n}\n\n");
}

static void print_form(gk_task *task, gk_text *out, const gk_account_form *form)
{
    gk_print(task, out, "    {%u, %#llx, %#llx, %#x, %#x, %d, %u, (const char *const[]){", form->number,
             (unsigned long long)form->orders, (unsigned long long)form->written, form->fixed, form->read,
             form->has_costs, form->variable_count);
    for (uint32_t i = 0; i < form->variable_count; i++) gk_print(task, out, "\"%s\", ", form->variables[i]);
    gk_print(task, out, "}, %.1f},\n", form->cost);
}

static void write_file(gk_task *task, const char *path, const char *text)
{
    FILE *file = fopen(path, "w");
    if (!file || fprintf(file, "/* Written by compiler/native/account.c. */\n%s", text) < 0 || fclose(file))
        gk_fail(task, GK_FAULT_MACHINE, "cannot write %s", path);
}

static void write_all(gk_task *task, void *arg)
{
    char **paths = arg;
    const gk_prelude *prelude = gk_load_prelude(task);
    gk_text forms = {0}, steps = {0}, list = {0};
    uint32_t most_shared = 0;
    for (uint32_t i = 0; i < GK_COUNT(samples); i++) {
        printer p = {task, &steps,
                     .form = {i, .fixed = fixed_options(samples[i].plain), .has_costs = !samples[i].plain}};
        find_variables(task, lower(task, prelude, samples[i].orders, "place()"), &p.form);
        const gk_module *module = lower(task, prelude, samples[i].orders, "");
        const gk_routine alone = compile(task, module, &p.form, true),
                         in_vectors = compile(task, module, &p.form, false);
        p.form.cost = in_vectors.cost / 4; /* an operation costs far less than a dispatch */
        gk_print(task, &steps, "#if !defined(GK_IN_VECTORS)\n");
        print_function(&p, &alone, true);
        gk_print(task, &steps, "#elif defined(GK_SHARE)\n");
        print_function(&p, &in_vectors, false);
        gk_print(task, &steps, "#else\n");
        print_function(&p, &in_vectors, true);
        gk_print(task, &steps, "#endif\n");
        print_form(task, &forms, &p.form);
        gk_print(task, &list, " X(%u)", i);
        most_shared = GK_MAX(most_shared, p.saved_count);
    }
    write_file(task, paths[1],
               gk_format(task,
                         "#include \"compiler/passes/passes.h\"\n\nconst gk_account_form gk_account_forms[] "
                         "= {\n%s    {0}};\n",
                         forms.at));
    write_file(task, paths[2],
               gk_format(task, "#define GK_FORMS(X)%s\n#define GK_MOST_SHARED %u\n\n%s", list.at, most_shared,
                         steps.at));
}

int main(int count, char **arguments)
{
    gk_task task = {0};
    const gk_fault fault = count == 3 ? gk_try(&task, write_all, arguments) : GK_FAULT_USAGE;
    if (fault) fprintf(stderr, "%s\n", count == 3 ? task.message : "usage: native_account FORMS.c STEPS.h");
    gk_arena_free(&task.arena);
    return fault != 0;
}
