"""Random programs that are valid, and whose every bit the language specifies.

The language leaves the rounding of some functions open. Such a value is only compared with a threshold, or
gets inputs that make it exact, or is output directly and listed as inexact.
"""

import math
from dataclasses import dataclass, field, replace
from decimal import Decimal

from tree import (
    COMPARISONS,
    Assign,
    Call,
    Entry,
    For,
    Function,
    History,
    If,
    Indexed,
    Op,
    Param,
    Program,
    Report,
    Return,
    Var,
    When,
    assigned,
    number,
)

COLUMNS = ["open", "high", "low", "close", "volume", "flag"]  # volume is whole and positive, flag an index
CALENDAR = ["year", "month", "day", "weekday", "hour", "minute"]
LITERALS = [0.0, 1.0, 1.0, 2.0, 2.0, 3.0, 4.0, 0.5, 0.25, 0.1, 0.7, 1.5, 7.0, 10.0]
RARE_LITERALS = ["nan", 1e-40, 1e-310, 1e30, 1e300, 16777217.0, Op("neg", [0.0]), Op("/", [1.0, 0.0])]
ARITHMETIC = [(name, 2) for name in "++++----****//%"] + [("neg", 1)] * 2
EXACT = [(name, 1) for name in ["abs", "sign", "floor", "ceil", "round", "sqrt", "nz"]]
EXACT += [(name, 2) for name in ["min", "max", "fmin", "fmax", "nz"]] + [("clamp", 3)]
INEXACT = [(name, 1) for name in ["exp", "log", "log10", "sin", "cos", "tan", "atan", "tanh"]]
INEXACT += [("pow", 2), ("**", 2)]


@dataclass
class Scope:
    """The names and constructs that are valid at one point of a program."""

    known: list  # names of this function, or of the top level, that surely have a value here
    locals: list  # all the names that it may assign
    wholes: list  # names of small whole numbers that do not depend on the bar
    seen: list = field(default_factory=list)  # names that it assigns somewhere
    counters: list = field(default_factory=list)
    data_counters: list = field(default_factory=list)  # of loops whose bounds come from the data
    tables: list = field(default_factory=list)
    may_read_ahead: bool = False
    buffers: int = 0  # how many buf[i] reaches
    timeless: bool = False  # no state, history or windows

    @property
    def timed(self):
        """Whether state can advance here."""
        return not (self.timeless or self.counters or self.data_counters)

    def branch(self):
        return replace(self, known=list(self.known))


class Author:
    """Writes one program of about `size` statements, whose parameters make about `lanes` lanes."""

    has_data_loops = True

    def __init__(self, rng, size, lanes, stateless, calendar):
        self.rng, self.size, self.lanes, self.stateless = rng, size, lanes, stateless
        self.program = Program(single=self.chance(0.5))
        self.inputs = COLUMNS + ["close", "close", "bar"] + (CALENDAR if calendar else [])
        self.wholes, self.lengths, self.reals = [], [], []
        self.kept = 0  # how many names have been made for a `when` to keep
        self.made = []  # expressions to repeat, for the optimizer to find

    def chance(self, probability):
        return self.rng.random() < probability

    def one_of(self, **weights):
        return self.rng.choices(list(weights), list(weights.values()))[0]

    def small(self, low, high):
        return float(self.rng.randint(low, high))

    # Parameters.

    def whole_param(self, name, count):
        """Values from 0 to 4, so that they can index buffers."""
        self.wholes.append(name)
        if self.chance(0.5):
            low = self.rng.randint(0, 5 - count)
            return Param(name, f"{low}..{low + count - 1}", list(range(low, low + count)))
        return self.listed_param(name, self.rng.sample(range(5), count))

    def listed_param(self, name, values):
        text = ", ".join(map(number, values))
        return Param(name, f"[{text}]" if len(values) > 1 else text, values)

    def real_param(self, name, count):
        self.reals.append(name)
        low = Decimal(self.rng.randint(-20, 20)) / 10
        step = Decimal(self.rng.choice(["0.1", "0.25", "0.3", "1"]))
        values = [low + i * step for i in range(count)]
        return Param(name, f"{low}..{values[-1]} step {step}", [float(value) for value in values])

    def params(self):
        params, left = self.program.params, self.lanes
        while left > 1 or self.chance(0.3):
            name, count = f"p{len(params)}", min(left, self.rng.randint(2, 5))
            kind = self.one_of(whole=3, length=1, real=2)
            if kind == "whole":
                params.append(self.whole_param(name, count))
            elif kind == "length":
                self.lengths.append(name)
                params.append(self.listed_param(name, self.rng.sample([1, 2, 4, 8, 16], count)))
            else:
                count = min(left, self.rng.randint(2, 20))
                params.append(self.real_param(name, count))
            left //= count
        if self.lanes > 1 and self.chance(0.3):
            sides = [self.rng.choice(params).name, self.fixed(1)]
            self.program.requires.append(Op(self.rng.choice(["<", "<=", ">", ">=", "!="]), sides))

    def tables(self):
        for name in ["y0", "y1"][: self.rng.choice([0, 0, 1, 2])]:
            values = [*LITERALS, -1.0, -2.3, -0.0, 16777217.0, math.nan]
            self.program.tables[name] = self.rng.choices(values, k=self.rng.randint(1, 5))
            if self.chance(0.3):
                self.program.from_job.add(name)

    # Expressions that do not depend on the bar.

    def literal(self):
        return self.rng.choice(RARE_LITERALS if self.chance(0.04) else LITERALS)

    def fixed(self, depth):
        if depth > 0 and self.chance(0.5):
            name, count = self.rng.choice(ARITHMETIC + EXACT)
            return Op(name, [self.fixed(depth - 1) for _ in range(count)])
        params = self.program.params
        return self.rng.choice(params).name if params and self.chance(0.6) else self.literal()

    def whole(self, scope):
        """A small whole number, at least 0."""
        names = scope.wholes + scope.counters * 3
        if not names or self.chance(0.35):
            return self.small(0, 3)
        name = self.rng.choice(names)
        if self.chance(0.7):
            return name
        return Op(self.rng.choice(["+", "*", "min", "max"]), [name, self.whole(scope)])

    # Expressions.

    def leaf(self, scope):
        if scope.data_counters and self.chance(0.25):
            return self.rng.choice(scope.data_counters)
        kind = self.one_of(
            own=5 * bool(scope.known), input=4, fixed=3, whole=bool(scope.wholes + scope.counters)
        )
        if kind == "fixed":
            return self.fixed(0)
        names = {"own": scope.known, "input": self.inputs, "whole": scope.wholes + scope.counters * 3}
        return self.rng.choice(names[kind])

    def condition(self, scope, depth):
        kind = self.one_of(
            compare=7, logic=2 * (depth > 0), negate=depth > 0, missing=0.5, number=1, inexact=1
        )
        if kind == "compare":
            return Op(self.rng.choice(COMPARISONS), [self.value(scope, depth - 1) for _ in range(2)])
        if kind == "logic":
            return Op(self.rng.choice(["and", "or"]), [self.condition(scope, depth - 1) for _ in range(2)])
        if kind == "negate":
            return Op("not", [self.condition(scope, depth - 1)])
        if kind == "inexact":
            return Op(">", [self.inexact(scope, depth), 0.3719])
        value = self.value(scope, depth - 1)
        return Op("isnan", [value]) if kind == "missing" else value

    def inexact(self, scope, depth):
        name, count = self.rng.choice(INEXACT)
        return Op(name, [self.value(scope, depth - 1) for _ in range(count)])

    def history(self, scope, depth):
        back = self.whole(scope) if self.chance(0.6) else 1.0
        kind = self.one_of(
            known=3 * bool(scope.known),
            early=2 * bool(scope.seen),
            input=3,
            expression=2 * (not scope.data_counters),
        )
        if kind == "early":
            past = History(self.rng.choice(scope.seen), self.small(1, 3))
        elif kind == "expression":
            invariant = replace(scope, known=[], seen=[], counters=[], buffers=0, timeless=True)
            past = History(self.value(invariant if scope.counters else scope, depth - 1), back)
        else:
            past = History(self.rng.choice(scope.known if kind == "known" else self.inputs), back)
        return Op("nz", [past, self.leaf(scope)]) if self.chance(0.6) else past

    def average(self, scope, depth, length):
        """An sma of small whole numbers, whose sum is exact in any order."""
        if self.chance(0.5):
            return Op("sma", ["volume", length])
        bounded = Op("clamp", [Op("*", [self.value(scope, depth - 1), 4.0]), Op("neg", [20.0]), 20.0])
        return Op("sma", [Op("+", [Op("floor", [bounded]), 21.0]), length])

    def of_table(self, scope, depth):
        table = self.rng.choice(scope.tables)
        kind = self.one_of(
            entry=4, len=1, interp=3, fir=2 * scope.timed, centered=scope.timed and scope.may_read_ahead
        )
        if kind == "entry":
            index = self.rng.choice([self.whole(scope), "flag", self.leaf(scope), Op("%", ["bar", 3.0])])
            return Entry(table, Op("floor", [self.value(scope, depth - 1)]) if self.chance(0.3) else index)
        if kind == "interp":
            step = self.rng.choice([1.0, 0.3, Op("neg", [0.5]), Op("+", [self.whole(scope), 1.0])])
            return Op("interp", [table, self.value(scope, depth - 1), self.leaf(scope), step])
        if kind == "centered":
            x = self.operation(Scope([], [], scope.wholes), 1, ARITHMETIC)
            return Op("fir", [x, table, self.whole(scope)])
        return Op("fir", [self.value(scope, depth - 1), table]) if kind == "fir" else Op("len", [table])

    def indexed(self, scope, reading):
        """Returns buf[i]. If some buffers are columns, a write takes its index from the data."""
        fixed = reading or all(f"buf{i}" in scope.locals for i in range(scope.buffers))
        param, counter = fixed and bool(self.wholes), fixed and bool(scope.counters)
        kind = self.one_of(param=6 * param, counter=4 * counter, literal=fixed, flag=2, data=2)
        if kind == "param":
            return Indexed(self.rng.choice(self.wholes))
        if kind == "counter":
            return Indexed(Op("%", [self.rng.choice(scope.counters), float(scope.buffers)]))
        if kind == "data":
            wrapped = Op("%", [Op("+", [self.leaf(scope), "volume"]), float(scope.buffers + 1)])
            return Indexed(Op("floor", [wrapped]) if self.chance(0.8) else wrapped)
        return Indexed("flag" if kind == "flag" else self.small(0, scope.buffers - 1))

    def callable(self, scope, returns):
        return [f for f in self.program.functions if f.returns == returns and (scope.timed or not f.stateful)]

    def call(self, scope, function, depth):
        def argument(name):
            if name == "q":
                return self.rng.choice(scope.tables)
            return self.whole(scope) if name == "n" else self.value(scope, depth - 1)

        given = {name: argument(name) for name in function.arguments}
        by_place = self.rng.randint(1, len(given))
        named = [
            name
            for name in function.arguments[by_place:]
            if name not in function.defaults or self.chance(0.5)
        ]
        self.rng.shuffle(named)
        return Call(function, list(given.values())[:by_place], {name: given[name] for name in named})

    def repeatable(self, scope):
        """Earlier expressions that are valid here too."""
        visible = set(scope.known + self.inputs + self.wholes + self.reals + self.lengths)
        return [node for node, names in self.made if names <= visible]

    def operation(self, scope, depth, table):
        name, count = self.rng.choice(table)
        node = Op(name, [self.value(scope, depth - 1) for _ in range(count)])
        if not any(isinstance(arg, Op | History | Indexed | Entry | Call) for arg in node.args):
            self.made.append((node, {arg for arg in node.args if isinstance(arg, str)}))
        return node

    def value(self, scope, depth):
        if depth <= 0:
            return self.leaf(scope)
        functions, repeatable = self.callable(scope, 1), self.repeatable(scope)
        kind = self.one_of(
            leaf=3,
            arithmetic=10,
            exact=4,
            square=0.7,
            condition=1,
            choice=2,
            repeat=bool(repeatable),
            history=3 * (not scope.timeless),
            average=scope.timed,
            table=3 * bool(scope.tables),
            indexed=3 * bool(scope.buffers),
            call=3 * bool(functions),
        )
        match kind:
            case "arithmetic" | "exact":
                return self.operation(scope, depth, ARITHMETIC if kind == "arithmetic" else EXACT)
            case "square":
                two = 2.0 if self.chance(0.8) else Op("+", [1.0, 1.0])
                return Op(self.rng.choice(["**", "**", "pow"]), [self.value(scope, depth - 1), two])
            case "condition":
                return self.condition(scope, depth)
            case "choice":
                return Op(
                    "?", [self.condition(scope, depth - 1), *(self.value(scope, depth - 1) for _ in range(2))]
                )
            case "repeat":
                return self.rng.choice(repeatable)
            case "history":
                return self.history(scope, depth)
            case "average":
                return self.average(scope, depth, self.rng.choice([1.0, 2.0, 2.0, 4.0, *self.lengths * 3]))
            case "table":
                return self.of_table(scope, depth)
            case "indexed":
                return self.indexed(scope, reading=True)
            case "call":
                return self.call(scope, self.rng.choice(functions), depth)
        return self.leaf(scope)

    # Statements.

    def learn(self, scope, names):
        scope.known += [name for name in names if name not in scope.known]
        scope.seen += [name for name in names if name not in scope.seen]

    def assignment(self, scope):
        value = self.value(scope, self.rng.randint(1, 3))
        operator = (
            self.rng.choice("+++--*/")
            if self.chance(0.5 if scope.counters + scope.data_counters else 0.25)
            else ""
        )
        if scope.buffers and not scope.timeless and self.chance(0.25):
            return Assign([self.indexed(scope, reading=False)], value, operator)
        writable = [name for name in scope.known if name in scope.locals]
        name = self.rng.choice(writable if writable and (operator or self.chance(0.3)) else scope.locals)
        operator = operator if name in scope.known else ""
        self.learn(scope, [name])
        return Assign([name], value, operator)

    def choice(self, scope, depth):
        condition, first, second = self.condition(scope, 2), scope.branch(), scope.branch()
        then = self.block(first, self.rng.randint(1, 2), depth - 1)
        kind = self.one_of(none=3, plain=3, chained=1)
        if kind == "chained":
            otherwise = [self.choice(second, depth - 1)]
        else:
            otherwise = self.block(second, self.rng.randint(1, 2) * (kind == "plain"), depth - 1)
        self.learn(scope, [name for name in first.known if name in second.known])
        return If(condition, then, otherwise)

    def loop(self, scope, depth):
        counter, inner = f"j{len(scope.counters)}", scope.branch()
        low = self.small(0, 1) if self.chance(0.7) else self.whole(scope)
        high = (
            Op("min", [self.whole(scope), 4.0])
            if self.chance(0.3)
            else self.rng.choice([2.0, 3.0, *scope.wholes, *scope.counters])
        )
        step = self.rng.choice([None, None, None, 2.0, Op("neg", [1.0]), Op("+", [self.whole(scope), 1.0])])
        if isinstance(step, Op) and step.name == "neg":
            low, high = high, low
        inner.counters = [*scope.counters, counter]
        return For(counter, low, high, step, self.block(inner, self.rng.randint(1, 3), depth - 1))

    def data_loop(self, scope, depth):
        """A loop with bounds from the data, which may be fractions or NaN, and may differ between lanes."""

        def bound():
            x = Op(self.rng.choice("+-*"), [self.rng.choice(COLUMNS), self.value(scope, 1)])
            x = Op("clamp", [self.rng.choice([x, x, "flag", "close"]), Op("neg", [1.0]), 3.0])
            return Op("floor", [x]) if self.chance(0.6) else x

        counter = f"k{len(scope.data_counters)}"
        inner = replace(scope.branch(), data_counters=[*scope.data_counters, counter])
        ends = [bound(), bound() if self.chance(0.3) else self.small(0, 2)]
        self.rng.shuffle(ends)
        step = self.rng.choice([None, None, None, 2.0, 0.75, Op("neg", [1.0]), "volume"])
        return For(counter, *ends, step, self.block(inner, self.rng.randint(1, 3), depth - 1))

    def tick(self, depth):
        """A condition for a `when`, which depends on the data alone."""
        column = self.rng.choice(self.inputs)
        kind = self.one_of(level=3, change=3, every=3, mean=1, number=1, constant=0.3, logic=2 * (depth > 0))
        match kind:
            case "level":
                return Op(self.rng.choice([">", "!="]), [column, self.small(0, 2)])
            case "change":
                return Op(self.rng.choice(["<", ">=", "!="]), [column, History(column, self.small(1, 2))])
            case "every":
                return Op(self.rng.choice(["==", "!="]), [Op("%", ["bar", self.small(2, 4)]), 1.0])
            case "mean":
                return Op(">=", ["volume", Op("sma", ["volume", 2.0])])
            case "logic":
                return Op(self.rng.choice(["and", "or", "or"]), [self.tick(depth - 1) for _ in range(2)])
        return column if kind == "number" else self.small(0, 1)

    def during(self, scope, depth):
        """A `when`. It assigns names that surely have a value, and new ones that last from bar to bar."""
        kept, other = f"w{self.kept}", f"w{self.kept + 1}"
        self.kept += 2
        inner = replace(
            scope.branch(),
            locals=[name for name in scope.locals if name in scope.known],
            may_read_ahead=False,
        )
        body = self.declarations(inner, [other]) if self.chance(0.3) else []
        inner.locals += [name for name in (kept, other) if name not in inner.locals]
        if self.chance(0.3):
            inner.known.append(kept)
        body += self.block(inner, self.rng.randint(0, 3), depth - 1)
        body.append(Assign([kept], self.history(inner, 2) if self.chance(0.4) else self.value(inner, 2)))
        new = [name for name in (kept, other) if name in assigned(body)]
        self.learn(scope, new)
        scope.locals += new
        return When(self.tick(1), body)

    def block(self, scope, count, depth):
        body = []
        for _ in range(count):
            pairs = self.callable(scope, 2)
            nests, timed = depth > 0, scope.timed and not self.stateless
            kind = self.one_of(
                assign=7,
                choice=2 * nests,
                loop=1.2 * nests,
                data_loop=0.6 * nests * self.has_data_loops,
                during=2 * nests * timed,
                pair=2 * bool(pairs),
            )
            if kind == "pair":
                body.append(
                    Assign(self.rng.sample(scope.locals, 2), self.call(scope, self.rng.choice(pairs), 2))
                )
                self.learn(scope, body[-1].targets)
            elif kind == "assign":
                body.append(self.assignment(scope))
            else:
                body.append(getattr(self, kind)(scope, depth))
        return body

    def declarations(self, scope, names):
        scope.locals += names
        self.learn(scope, names)
        return [Var(name, self.fixed(1)) for name in names]

    def frame(self, scope, count, depth):
        """The body of a function or program. It may read the history of a name that it assigns last."""
        late = scope.locals[0]
        scope.seen.append(late)
        body = self.block(scope, count, depth)
        body.append(Assign([late], self.value(scope, 2)))
        self.learn(scope, [late])
        return body

    def returning(self, scope, count, depth):
        if depth > 0 and self.chance(0.3):
            condition = self.condition(scope, 1)
            return If(condition, *([self.returning(scope, count, depth - 1)] for _ in range(2)))
        return Return([self.value(scope, 2) for _ in range(count)])

    def function(self):
        stateful = not self.stateless and self.chance(0.65)
        arguments = self.rng.choice([["a"], ["a", "b"], ["a", "n"], ["a", "b", "n"]])
        values = [name for name in arguments if name != "n"]
        tables = list(self.program.tables)
        if tables and self.chance(0.5):
            arguments = ["q", *arguments]
            tables += ["q", "q"]
        wholes = self.wholes + ["n", "n"] * ("n" in arguments)
        scope = Scope(list(values), ["x0", "t", *values], wholes, tables=tables, timeless=not stateful)
        body = self.declarations(scope, ["s0"] if stateful and self.chance(0.7) else [])
        returns = 2 if self.chance(0.3) else 1
        body += [*self.frame(scope, self.rng.randint(0, 2), 1), self.returning(scope, returns, 2)]
        defaults = {arguments[-1]: self.small(0, 3)} if len(arguments) > 1 and self.chance(0.6) else {}
        return Function(f"f{len(self.program.functions)}", arguments, defaults, body, returns, stateful)

    def buffers(self, scope):
        """Names buffers up to buf4 or beyond. Those left unassigned are columns."""
        scope.buffers = self.rng.randint(5, len(COLUMNS) + 1)
        column_share = self.rng.choice([0, 0.4])
        body = [Assign(["x1"], f"buf{scope.buffers - 1}")]
        for i in range(scope.buffers):
            name = f"buf{i}"
            if i < len(COLUMNS) and self.chance(column_share):
                scope.known.append(name)
            elif not self.stateless and self.chance(0.4):
                body = self.declarations(scope, [name]) + body
            else:
                body.append(
                    Assign(
                        [name],
                        self.rng.choice(self.inputs)
                        if self.stateless or self.chance(0.5)
                        else Op("+", [name, self.leaf(scope)]),
                    )
                )
                scope.locals.append(name)
                self.learn(scope, [name])
        self.learn(scope, ["x1"])
        return body

    def reports(self, scope):
        """Adds outs and results, or leaves the last name assigned to be the out."""
        if self.chance(0.05):
            return
        body = self.program.body
        keywords = self.rng.choice(
            [["out"], ["out", "out", "result"], ["result"]]
            if self.lanes > 1
            else [["out"], ["out", "out", "result"]]
        )
        names = [name for name in scope.known if name in assigned(body)]
        for name in self.rng.sample(names, min(len(names), self.rng.randint(1, 4))):
            after = max((i + 1 for i, node in enumerate(body) if name in assigned(node)), default=0)
            body.insert(self.rng.randint(after, len(body)), Report(self.rng.choice(keywords), name))
        body.append(Assign(["y"], self.value(scope, 3), keyword=self.rng.choice(keywords)))
        if self.chance(0.5):
            if not scope.timeless and self.chance(0.3):
                value = self.average(scope, 2, Op("+", [self.whole(scope), self.small(1, 5)]))
            else:
                value = self.inexact(scope, 2)
            body.append(Assign(["z"], value, keyword=self.rng.choice(keywords)))
            self.program.inexact.add("z")

    def write(self):
        self.params()
        self.tables()
        for _ in range(self.rng.choice([0, 0, 1, 1, 2, 3]) if self.size > 2 else 0):
            self.program.functions.append(self.function())
        timeless = self.stateless and self.chance(0.5)
        scope = Scope([], [f"x{i}" for i in range(self.size // 2 + 2)], self.wholes, timeless=timeless)
        scope.tables, scope.may_read_ahead = list(self.program.tables), True
        body = self.declarations(
            scope, [] if self.stateless else [f"s{i}" for i in range(self.rng.randint(0, 3))]
        )
        if self.chance(0.35):
            body += self.buffers(scope)
        self.program.body = body + self.frame(scope, self.size, 2)
        self.reports(scope)
        return self.program


class LineAuthor(Author):
    """Writes a line of a population. Every line has the outs `a` and `b`, and the result `r`."""

    has_data_loops = False  # gk refuses them in a line

    def __init__(self, rng, size, calendar):
        lanes = rng.choice([1, 1, 2, 3, 6])
        super().__init__(rng, size, lanes, stateless=rng.random() < 0.2, calendar=calendar)

    def tables(self):
        """A lookup from the job has a name of its own, since the job gives the same values to every line."""
        super().tables()
        tables, from_job = self.program.tables, self.program.from_job
        names = {name: f"{name}_{self.rng.getrandbits(32)}" if name in from_job else name for name in tables}
        self.program.tables = {names[name]: values for name, values in tables.items()}
        self.program.from_job = {names[name] for name in from_job}

    def reports(self, scope):
        names = [name for name in scope.known if name in assigned(self.program.body)]
        reports = [
            Assign(["a"], self.rng.choice(names), keyword="out"),
            Assign(["b"], self.value(scope, 3), keyword="out"),
            Assign(["r"], self.rng.choice(names), keyword="result"),
        ]
        self.program.body += self.rng.sample(reports, len(reports))
