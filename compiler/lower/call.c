/* Inlines calls, and provides the primitives that the prelude is built on:
 *
 *   _abs(x), _min(a, b), ...    a pure operation of ops.def
 *   _mean(x, n), _cov(x, y, n)  a window of ops.def, whose n is checked as by _length
 *   _xsum(x, group), ...        an operation across symbols, with a group only if the program gave one
 *   _symbol()                   the number of the lane's symbol
 *   _invariant(x)               refuses an x that can change from bar to bar
 *   _length(n)                  n, which must be a whole number from 1 to GK_MAX_LENGTH, known before the run
 *   _whole(n, least, most)      the same with other bounds
 *   _lacking(n, k)              refuses n = k, which is one of TA-Lib's choices that gk does not have
 *   _nonzero(step)              refuses a step of 0, or one that varies
 *   _len(table)                 the number of entries of a lookup
 *   _around(x, j, center)       x[j - center], which may be a later bar
 *   _between(lo, hi, step)      a new parameter with that range; see choice.c
 *   _given(name)                whether the program's call gave the argument of that name
 *   _either(a, b)               refuses a call that gave both
 *   _uses(name, ...)            whether the program's text has a call or a named argument of such a name
 *   _arbitrary()                a value that nothing depends on, which the optimizer may replace by any other
 *   _order()                    as the first statement, makes a function an order: it sees _account's names
 *   _program()                  in _account: the program's own statements
 *   _here()                     1 + bar * GK_MAX_SOURCE + the offset in the text of the program's call
 *   _note_fill(units, price, reason)    in _account: records a purchase or a sale; see gk_stream_fill
 *   _trade(...)                 in _account: records a closed trade; see gk_result_trades */
#include "compiler/lower/hints.h"
#include "compiler/lower/lower.h"

const gk_ast *gk_find_function(const gk_lowering *lo, const char *name, bool *in_prelude)
{
    bool from_prelude = lo->scope && lo->scope->in_prelude;
    uint32_t index = from_prelude ? 0 : gk_map_get(&lo->functions, name, strlen(name));
    *in_prelude = !index;
    if (index) return lo->own_functions.at[index - 1];
    index = from_prelude || name[0] != '_' ? gk_map_get(&lo->prelude->names, name, strlen(name)) : 0;
    return index ? lo->prelude->functions.at[index - 1] : NULL;
}

bool gk_is_order(const gk_ast *fn)
{
    const gk_ast *first = fn->c->a;
    return first && first->kind == GK_AST_CALL && !strcmp(first->a->text, "_order");
}

/* For an error message: names the argument of the program's call that v came from, as in "'fast' of macd". */
static const char *argument_name(gk_lowering *lo, gk_value v, const char *otherwise)
{
    bool in_prelude;
    const gk_ast *fn = lo->entry ? gk_find_function(lo, lo->entry->a->text, &in_prelude) : NULL;
    size_t i = 0;
    if (!fn) return otherwise;
    GK_EACH (formal, fn->b) {
        if (*formal->text == '*') continue;
        if (lo->entry_values[i++] == v && formal->text[1])
            otherwise = gk_format(lo->task, "'%s'", formal->text);
    }
    return gk_format(lo->task, "%s of %s", otherwise, fn->a->text);
}

static bool was_given(gk_lowering *lo, const char *name)
{
    bool in_prelude;
    size_t i = 0;
    GK_EACH (formal, gk_find_function(lo, lo->entry->a->text, &in_prelude)->b) {
        if (!strcmp(formal->text, name)) return lo->entry_arguments[i] != NULL;
        i += *formal->text != '*';
    }
    return false;
}

static gk_value whole(gk_lowering *lo, gk_value n, double least, double most, gk_span span, uint32_t *site)
{
    gk_sink check = {.name = argument_name(lo, n, "the length"), .span = span, .least = least, .most = most};
    return gk_checked(lo, n, check, site);
}

/* State advances once a bar, so a var or a window cannot be inside a loop. */
void gk_need_no_loop(gk_lowering *lo, gk_span span)
{
    if (lo->loops > lo->scope->loops_outside) gk_refuse(lo, span, "a 'var' cannot be declared inside a loop");
    if (lo->loops)
        gk_fail_at(lo->task, &lo->module->source, lo->looped ? lo->looped->span : gk_blame(lo, span),
                   "a call that holds state cannot stand inside a loop; call it before");
}

/* The operation that a primitive such as _abs(x) names, or END if there is none. */
static gk_op find_operation(const gk_ast *call)
{
    for (gk_op op = 0; op < GK_OP_COUNT && call->a->text[0] == '_'; op++)
        if (!strcmp(gk_ops[op].name, call->a->text + 1) &&
            call->b->count == gk_ops[op].inputs + (gk_ops[op].width ? 1U : 0U))
            return op;
    return GK_OP_END;
}

static gk_value operation(gk_lowering *lo, const gk_ast *call, const gk_value *arg)
{
    gk_node node = {.op = (uint8_t)find_operation(call)};
    const gk_op_info *info = &gk_ops[node.op];
    if (!info->inputs)
        gk_fail_at(lo->task, &lo->prelude->source, call->span, "no such function or primitive");
    memcpy(node.arg, arg, info->inputs * sizeof *arg);
    if (info->width) {
        gk_need_no_loop(lo, call->span);
        node.type = GK_TYPE_F32;
        node.arg[2] = whole(lo, arg[info->inputs], 1, GK_MAX_LENGTH, call->span, &node.site);
        lo->module->sinks.at[node.site].call_site = gk_add_call_site(lo, lo->scope, call->a->text, "()");
        node.in_when = lo->clock != 0;
        if (lo->clock) /* appended unsimplified, because saved_series.c takes this SELECT apart */
            node.arg[2] =
                gk_append(lo->graph, (gk_node){.op = GK_OP_SELECT,
                                               .exact = true,
                                               .arg = {lo->clock, node.arg[2], gk_const(lo->graph, 0)}});
    }
    return gk_emit_node(lo, node);
}

static bool uses(const gk_ast *ast, const gk_ast *names)
{
    for (; ast; ast = ast->next) {
        const char *text = ast->kind == GK_AST_CALL    ? ast->a->text
                           : ast->kind == GK_AST_NAMED ? ast->text
                                                       : NULL;
        GK_EACH (name, names)
            if (text && !strcmp(text, name->text)) return true;
        if (uses(ast->a, names) || uses(ast->b, names) || uses(ast->c, names)) return true;
    }
    return false;
}

static gk_returned primitive(gk_lowering *lo, const gk_ast *call)
{
    const char *name = call->a->text;
    gk_value arg[GK_TRADE_FIELDS] = {0};
    size_t count = 0;
    if (!strcmp(name, "_uses"))
        return (gk_returned){1, {gk_const(lo->graph, uses(lo->module->ast, call->b))}};
    if (!strcmp(name, "_len")) {
        if (!(arg[0] = gk_lookup_named(lo, call->b->a)))
            gk_refuse(lo, call->span, "%s needs a table, declared as in 'table y = [1, 2, 4]'",
                      lo->entry->a->text);
        return (gk_returned){1, {gk_op2(lo, GK_OP_COPY, arg[0], 0)}};
    }
    GK_EACH (item, call->b)
        if (count < GK_TRADE_FIELDS) arg[count++] = gk_expression(lo, item);
    if (!strcmp(name, "_between")) return (gk_returned){1, {gk_between(lo, arg)}};
    if (!strcmp(name, "_order")) return (gk_returned){0};
    if (!strcmp(name, "_arbitrary"))
        return (gk_returned){
            1, {gk_add(lo->graph, (gk_node){.op = GK_OP_CONST, .number = NAN, .arbitrary = true})}};
    if (!strcmp(name, "_given"))
        return (gk_returned){1, {gk_const(lo->graph, was_given(lo, call->b->a->text))}};
    if (!strcmp(name, "_either")) {
        const char *a = call->b->a->text, *b = call->b->last->text;
        if (was_given(lo, a) && was_given(lo, b))
            gk_refuse(lo, call->span, "give '%s' or '%s', not both", a, b);
        return (gk_returned){0};
    }
    if (!strcmp(name, "_lacking")) {
        double number = gk_at(lo->graph, arg[1])->number;
        gk_forbid(lo, arg[0], number, call->span,
                  gk_format(lo->task, "%s cannot be %g: gk lacks that one of TA-Lib's choices",
                            argument_name(lo, arg[0], "the choice"), number));
        return (gk_returned){0};
    }
    if (!strcmp(name, "_nonzero")) {
        const char *what = argument_name(lo, arg[0], "the step");
        gk_need_invariant(lo, arg[0], call->span, what);
        gk_forbid(lo, arg[0], 0, call->span, gk_format(lo->task, "%s cannot be 0", what));
        return (gk_returned){0};
    }
    if (!strcmp(name, "_invariant")) {
        gk_need_invariant(lo, arg[0], call->span, argument_name(lo, arg[0], "the argument"));
        return (gk_returned){0};
    }
    if (!strcmp(name, "_around"))
        return (gk_returned){1, {gk_look_around(lo, arg[0], arg[1], arg[2], call->span)}};
    if (!strcmp(name, "_program")) {
        gk_top_level(lo);
        return (gk_returned){0};
    }
    if (!strcmp(name, "_here")) {
        const gk_value bar = gk_add(lo->graph, (gk_node){.op = GK_OP_BAR});
        const gk_value before = gk_op2(lo, GK_OP_MUL, bar, gk_const(lo->graph, GK_MAX_SOURCE));
        return (gk_returned){
            1, {gk_op2(lo, GK_OP_ADD, before, gk_const(lo->graph, 1.0 + lo->entry->span.start))}};
    }
    if (!strcmp(name, "_note_fill")) {
        arg[0] = gk_emit_node(
            lo, (gk_node){.op = GK_OP_SELECT,
                          .arg = {gk_guard_of(lo, 0, GK_MAX_LOOPS), arg[0], gk_const(lo->graph, 0)}});
        for (size_t i = 0; i < count; i++)
            gk_add_sink(lo, (gk_sink){.kind = GK_SINK_INTERNAL, .name = "_fill"}, arg[i], NULL);
        return (gk_returned){0};
    }
    if (!strcmp(name, "_trade")) {
        for (size_t i = 0; i < GK_TRADE_FIELDS; i++)
            gk_add_sink(lo, (gk_sink){.kind = GK_SINK_TRADE, .name = "trade"},
                        i ? arg[i - 1] : gk_guard_of(lo, 0, GK_MAX_LOOPS), NULL);
        return (gk_returned){0};
    }
    if (!strcmp(name, "_length"))
        return (gk_returned){1, {whole(lo, arg[0], 1, GK_MAX_LENGTH, call->span, NULL)}};
    if (!strcmp(name, "_whole"))
        return (gk_returned){1,
                             {whole(lo, arg[0], gk_at(lo->graph, arg[1])->number,
                                    gk_at(lo->graph, arg[2])->number, call->span, NULL)}};
    const gk_value across = gk_across(lo, call, arg, name[1] == 'x' && count == 2 && was_given(lo, "group"));
    return (gk_returned){1, {across ? across : operation(lo, call, arg)}};
}

static bool always_returns(const gk_ast *statements)
{
    if (!statements) return false;
    GK_EACH (ast, statements)
        if (ast->kind == GK_AST_RETURN ||
            (ast->kind == GK_AST_IF && always_returns(ast->b) && always_returns(ast->c)))
            return true;
    return false;
}

/* Call gk_add_call_site first. `values` has one for each formal other than `*`, or 0 for its default. */
gk_returned gk_inline(gk_lowering *lo, const gk_ast *fn, bool in_prelude, const gk_value *values)
{
    gk_scope *scope = GK_NEW(lo->task, gk_scope, 1);
    *scope = (gk_scope){.caller = lo->scope, .fn = fn, .in_prelude = in_prelude};
    scope->call_site = (uint32_t)lo->module->call_sites.count;
    scope->on_account = in_prelude && (lo->scope->on_account || gk_is_order(fn));
    if (scope->on_account && !lo->account) lo->account = scope;
    if (!in_prelude) *gk_map_slot(lo->task, lo->called, fn->a->text, strlen(fn->a->text)) = 1;
    lo->scope = scope;
    GK_EACH (formal, fn->b) {
        if (*formal->text == '*') continue;
        gk_value v = *values ? *values : gk_expression(lo, formal->a);
        gk_declare(lo, formal->text, formal->span)->now = (gk_binding){v, GK_SET};
        values++;
    }
    gk_open_scope(lo, scope, fn->c);
    gk_statements(lo, fn->c->a);
    gk_returned result = {.count = scope->value_count};
    if (result.count && !always_returns(fn->c))
        gk_refuse(lo, fn->a->span, "'%s' can reach its end without a 'return'", fn->a->text);
    for (uint32_t i = 0; i < result.count; i++) result.at[i] = scope->returned[i]->now.value;
    gk_close_scope(lo);
    return result;
}

static const char *signature(gk_lowering *lo, const gk_ast *fn, bool in_prelude)
{
    const char *text = (in_prelude ? &lo->prelude->source : &lo->module->source)->text;
    return gk_format(lo->task, "%s(%.*s)", fn->a->text, (int)GK_MIN(fn->b->span.end - fn->b->span.start, 200),
                     text + fn->b->span.start);
}

/* Sets given[i] to the call's argument for formal i, and counts the formals. */
static size_t match(gk_lowering *lo, const gk_ast *call, const gk_ast *fn, bool in_prelude,
                    const gk_ast **given)
{
    const gk_ast *formals[GK_MAX_ARGUMENTS];
    size_t count = 0, positional = SIZE_MAX, next = 0;
    GK_EACH (formal, fn->b) {
        if (*formal->text == '*') positional = GK_MIN(positional, count);
        if (*formal->text != '*') formals[count++] = formal;
    }
    bool named = false;
    GK_EACH (argument, call->b) {
        size_t i = next++;
        if (argument->kind == GK_AST_NAMED) {
            gk_guess guess = {.wanted = argument->text};
            for (i = 0; i < count && strcmp(formals[i]->text, argument->text) != 0; i++)
                gk_consider(&guess, formals[i]->text);
            if (i == count)
                gk_refuse(lo, argument->span, "%s has no argument '%s'%s", signature(lo, fn, in_prelude),
                          argument->text, gk_suggestion(lo->task, &guess));
            if (given[i]) gk_refuse(lo, argument->span, "'%s' is given twice", argument->text);
            named = true;
        } else if (named) {
            gk_refuse(lo, argument->span, "an argument without a name cannot follow one with a name");
        } else if (i >= GK_MIN(count, positional)) {
            gk_refuse(lo, argument->span, "too many arguments for %s%s", signature(lo, fn, in_prelude),
                      i < count ? "; those after * are given by name" : "");
        }
        given[i] = argument->kind == GK_AST_NAMED ? argument->a : argument;
    }
    for (size_t i = 0; i < count; i++)
        if (!given[i] && !formals[i]->a)
            gk_refuse(lo, call->span, "%s needs its argument '%s'", signature(lo, fn, in_prelude),
                      formals[i]->text);
    return count;
}

static _Noreturn void unknown_function(gk_lowering *lo, const gk_ast *name)
{
    gk_guess guess = {.wanted = name->text};
    for (size_t i = 0; i < lo->own_functions.count; i++)
        gk_consider(&guess, lo->own_functions.at[i]->a->text);
    for (size_t i = 0; i < lo->prelude->listed.count; i++)
        gk_consider(&guess, lo->prelude->listed.at[i].fn->a->text);
    const char *hint = gk_hint_for_function(lo->task, lo->prelude, name->text);
    gk_refuse(lo, name->span, "unknown function '%s'%s", name->text,
              hint ? hint : gk_suggestion(lo->task, &guess));
}

/* Equal calls of a prelude function share one state. `values` has room for five more words of the key. */
static gk_returned inline_once(gk_lowering *lo, const gk_ast *fn, gk_value *values, size_t count)
{
    values[count] = fn->span.start;
    values[count + 1] = lo->invariant_guard;
    values[count + 2] = lo->loop;
    values[count + 3] = lo->clock;
    values[count + 4] = fn->b->last && !strcmp(fn->b->last->text, "group") && was_given(lo, "group");
    size_t size = (count + 5) * sizeof *values;
    uint32_t index = gk_map_get(&lo->calls, values, size);
    if (index) return lo->call_values.at[index - 1];
    gk_returned result = gk_inline(lo, fn, true, values);
    if (fn->c->count == 1) return result; /* a lone `return` holds no state of its own */
    GK_PUSH(lo->task, lo->call_values) = result;
    *gk_map_slot(lo->task, &lo->calls, values, size) = (uint32_t)lo->call_values.count;
    return result;
}

/* A shortcut for a function such as `abs`, which only passes its arguments to the pure operation of the same
 * name, and so needs no scope. Gives 0 for any other function. */
static gk_value forward_to_op(gk_lowering *lo, const gk_ast *fn, const gk_value *values)
{
    const gk_ast *body = fn->c->a, *call = body && body->kind == GK_AST_RETURN ? body->a->a : NULL;
    if (!call || call->kind != GK_AST_CALL || strcmp(call->a->text + 1, fn->a->text) != 0) return 0;
    gk_op op = find_operation(call);
    bool numbers =
        gk_at(lo->graph, values[0])->op != GK_OP_LOOKUP && gk_at(lo->graph, values[1])->op != GK_OP_LOOKUP;
    return gk_is_pure(op) && numbers ? gk_op2(lo, op, values[0], values[1]) : 0;
}

/* Sets the module's bits for a call of an order. In the prelude's sequence, each order has one bit for itself
 * and then one for each of its formals. */
static void note_order(gk_lowering *lo, const gk_ast *order, const gk_ast *const *given, size_t count)
{
    size_t bit = 0;
    for (const gk_ast *const *fn = lo->prelude->functions.at; *fn != order; fn++)
        if (gk_is_order(*fn)) bit += 1 + (*fn)->b->count;
    for (size_t i = 0; i <= count; i++) lo->module->orders |= (uint64_t)(!i || given[i - 1]) << (bit + i);
}

gk_returned gk_call(gk_lowering *lo, const gk_ast *call)
{
    bool in_prelude;
    const gk_ast *fn = gk_find_function(lo, call->a->text, &in_prelude);
    if (!fn && lo->scope->in_prelude) return primitive(lo, call);
    if (!fn) unknown_function(lo, call->a);
    if (in_prelude && !strcmp(fn->a->text, "choose")) return (gk_returned){1, {gk_choose(lo, call)}};
    for (const gk_scope *scope = lo->scope; scope; scope = scope->caller)
        if (scope->fn == fn)
            gk_refuse(lo, call->span, "'%s' calls itself, and gk has no recursion", fn->a->text);

    const gk_ast **given = GK_NEW(lo->task, const gk_ast *, fn->b->count);
    gk_value *values = GK_NEW(lo->task, gk_value, fn->b->count + 5);
    size_t count = match(lo, call, fn, in_prelude, given);
    for (size_t i = 0; i < count; i++)
        if (given[i] && !(values[i] = gk_lookup_named(lo, given[i]))) values[i] = gk_expression(lo, given[i]);
    if (in_prelude && !lo->scope->in_prelude) {
        lo->entry = call;
        lo->entry_values = values;
        lo->entry_arguments = given;
        lo->entry_count = count;
        if (gk_is_order(fn)) note_order(lo, fn, given, count);
    }
    const uint32_t site = gk_add_call_site(lo, lo->scope, fn->a->text, "()");
    lo->module->call_sites.at[site - 1].ast = call;
    gk_value value = in_prelude ? forward_to_op(lo, fn, values) : 0;
    if (value) return (gk_returned){1, {value}};
    const gk_ast *outer = lo->looped;
    if (!lo->scope->in_prelude && lo->loops > lo->scope->loops_outside) lo->looped = call;
    bool shared = in_prelude && !lo->scope->on_account && !gk_is_order(fn);
    gk_returned result = shared ? inline_once(lo, fn, values, count) : gk_inline(lo, fn, in_prelude, values);
    lo->looped = outer;
    return result;
}
