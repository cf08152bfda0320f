"""The naive reference interpreter. It walks the tree for each lane and bar, and keeps every past value.

A value is a NumPy scalar whose type is its precision. Nothing here comes from gk's sources.
"""

import functools
import itertools
import math
import operator
import re

import numpy as np
from tree import (
    Assign,
    Call,
    Entry,
    For,
    Function,
    History,
    If,
    Indexed,
    Op,
    Program,
    Report,
    Return,
    Var,
    When,
    assigned,
    walk,
)

NAN = np.float64("nan")
RETURNED = "return"  # reserved, so no program has a name like it


def true(x):
    return x != 0 and not math.isnan(x)


def ordered(x):
    return x, math.copysign(1, x)


def pick(choose, drop_nan):
    def function(a, b):
        if math.isnan(a) or math.isnan(b):
            return (b if math.isnan(a) else a) if drop_nan else NAN
        return choose(a, b, key=ordered)

    return function


def in_f64(function):
    return lambda *args: function(*map(np.float64, args))


def power(a, b):
    if b == 2:
        return a * a
    try:
        return math.pow(a, b)
    except (OverflowError, ValueError):
        return np.power(np.float64(a), np.float64(b))


least, greatest = pick(min, drop_nan=False), pick(max, drop_nan=False)

FUNCTIONS = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "%": lambda a, b: float(a) % float(b) if b != 0 else NAN,
    "**": power,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": lambda a, b: a < b or a > b,
    "and": lambda a, b: true(a) and true(b),
    "or": lambda a, b: true(a) or true(b),
    "not": lambda a: not true(a),
    "neg": operator.neg,
    "?": lambda condition, a, b: a if true(condition) else b,
    "abs": abs,
    "sign": lambda a: 0 if a == 0 else np.sign(a),
    "min": least,
    "max": greatest,
    "fmin": pick(min, drop_nan=True),
    "fmax": pick(max, drop_nan=True),
    "clamp": lambda x, low, high: least(greatest(x, low), high),
    "floor": np.floor,
    "ceil": np.ceil,
    "round": np.rint,
    "sqrt": np.sqrt,
    "isnan": math.isnan,
    "nz": lambda x, y=0: y if math.isnan(x) else x,
    "pow": power,
    "atan": in_f64(np.arctan),
    **{name: in_f64(getattr(np, name)) for name in ["exp", "log", "log10", "sin", "cos", "tan", "tanh"]},
}


def apply(name, *args):
    kinds = set(map(type, args))
    kind = np.float32 if np.float32 in kinds else np.float64
    return kind(FUNCTIONS[name](*(args if len(kinds) == 1 else map(kind, args))))


def entry(table, index):
    return type(index)(table[int(index)] if float(index) in range(len(table)) else NAN)


def interpolate(table, x, start, step):
    place = apply("/", apply("-", x, start), step)
    place = type(place)(0 if place < 0 else min(place, len(table) - 1))
    below, above = entry(table, np.floor(place)), entry(table, np.ceil(place))
    return below + (place - np.floor(place)) * (above - below)


def passes(low, high, step):
    """Counts a loop's passes. A fractional counter reaches an end that it misses by 1e-9 steps."""
    margin = 0 if low % 1 == 0 and step % 1 == 0 else 1e-9
    steps = (high - low) / step + margin
    return 0 if math.isnan(steps) else math.floor(steps) + 1


@functools.cache
def written(node):
    """The names that a program, a function, an `if`, a `when` or a loop assigns, in any of its parts."""
    return set(assigned(node.body if isinstance(node, Program | Function) else node))


class Frame:
    """The top level, or one call of a function: its names now, and as each earlier bar left them."""

    def __init__(self, owner, path):
        self.path = path
        self.own = set(written(owner))
        self.state = {}
        self.names = {}
        self.bar = None
        self.past = {}  # bar -> names
        self.series = {}  # expression -> bar -> value
        self.calls = {}
        self.clocks = {}  # `when` -> the bars on which it has held

    def start_bar(self, bar):
        if self.bar not in (None, bar):
            self.past[self.bar] = self.names
            self.state = {name: self.names[name] for name in self.state}
        self.bar = bar
        self.names = dict(self.state)


class Lane:
    """Runs the program for one parameter tuple.

    The precision of some values depends on later statements: the history of a name, and a name that a loop or
    a `when` assigns. `f32_sites` holds those that are f32. A rehearsal finds them, by running the first bar
    with every loop and `when` entered exactly once.
    """

    def __init__(self, program, columns, params, f32_sites, rehearsal=False):
        self.real = np.float32 if program.single else np.float64
        self.columns, self.params, self.f32_sites, self.rehearsal = columns, params, f32_sites, rehearsal
        self.body, self.tables = program.body, program.tables
        self.bar = 0
        self.clock = []  # the bars so far, or those of the innermost `when`
        self.frame = self.top = Frame(program, ())
        self.buffers = buffers(program)
        self.top.state = {name: self.real(0) for name in self.buffers if name in self.top.own}
        self.declare(program.body)

    def declare(self, body, arguments=()):
        for node in declarations(tuple(body), tuple(arguments)):
            self.frame.state[node.name] = self.real(self.value(node.value))

    def run_bar(self, bar):
        self.bar = bar
        self.clock.append(bar)
        self.top.start_bar(bar)
        self.run(self.body)
        self.note_precisions()
        return self.top.names

    def note_precisions(self):
        if self.rehearsal:
            for name, value in self.frame.names.items():
                self.settled(name, value)

    def settled(self, site, value):
        """Returns `value` in the precision that `site` has on every bar and pass."""
        if self.rehearsal and type(value) is np.float32:
            self.f32_sites.add((self.frame.path, site))
        return np.float32(value) if (self.frame.path, site) in self.f32_sites else value

    def outer(self, name, bar):
        """Returns the value of a name that the frame does not assign."""
        if name in self.tables:
            return self.tables[name]
        if name in self.params:
            return np.float64(self.params[name] if bar >= 0 else NAN)
        if name in ("bar", "nan"):
            return np.float64(bar if name == "bar" and bar >= 0 else NAN)
        return self.real(self.columns[name][bar] if bar >= 0 else NAN)

    def record(self, node, value):
        series = self.frame.series.setdefault(node, {})
        series[self.bar] = value
        return series

    def bar_before(self, back):
        return self.clock[-1 - back] if back < len(self.clock) else -1

    def history(self, node):
        back = int(self.value(node.back))
        then = self.bar_before(back)
        if not isinstance(node.value, str):
            now = self.value(node.value)
            return type(now)(self.record(node, now).get(then, NAN))
        name = node.value
        if name not in self.frame.own:
            return self.outer(name, then)
        if back == 0:
            now = self.frame.names[name]
            return now if node.back == 0.0 else self.settled(name, now)
        return self.settled(name, self.frame.past[then].get(name, NAN) if then >= 0 else NAN)

    def average(self, node):
        series = self.record(node, self.real(self.value(node.args[0])))
        length = int(self.value(node.args[1]))
        return self.real(math.fsum(series.get(self.bar_before(back), NAN) for back in range(length)) / length)

    def ahead(self, node, bars):
        """Evaluates an expression without state on a later bar."""
        now = self.bar
        if now + bars >= len(self.columns["close"]):
            return NAN
        self.bar += bars
        value = self.value(node)
        self.bar = now
        return value

    def filtered(self, node):
        x, taps, center = [*map(self.value, node.args), 0][:3]
        series, kind, total = self.record(node, x), type(x), -0.0
        for back, tap in enumerate(taps, -int(center)):
            value = self.ahead(node.args[0], -back) if back < 0 else series.get(self.bar_before(back), NAN)
            total = kind(total) + kind(tap) * kind(value)
        return total

    def buffer_name(self, node):
        index = self.value(node.index)
        return f"buf{int(index)}" if float(index) in range(len(self.buffers)) else None

    def call(self, node):
        function, caller = node.function, self.frame
        given = {**function.defaults, **dict(zip(function.arguments, node.args, strict=False)), **node.named}
        arguments = {name: self.value(value) for name, value in given.items()}
        first = node not in caller.calls
        if first:
            caller.calls[node] = Frame(function, (*caller.path, node))
        self.frame = caller.calls[node]
        if first:
            self.frame.own |= set(arguments)
            self.frame.names = arguments
            self.declare(function.body, function.arguments)
        self.frame.start_bar(self.bar)
        self.frame.names.update(arguments)
        self.run(function.body)
        self.note_precisions()
        values = [self.frame.names[RETURNED, i] for i in range(function.returns)]
        self.frame = caller
        return values

    def value(self, node):
        match node:
            case str():
                return self.frame.names[node] if node in self.frame.names else self.outer(node, self.bar)
            case float():
                return np.float64(node)
            case Op("sma"):
                return self.average(node)
            case Op("fir"):
                return self.filtered(node)
            case Op("interp"):
                return interpolate(*map(self.value, node.args))
            case Op("len"):
                return np.float64(len(self.value(node.args[0])))
            case Op():
                return apply(node.name, *map(self.value, node.args))
            case Entry():
                return entry(self.value(node.table), self.value(node.index))
            case History():
                return self.history(node)
            case Indexed():
                return self.real(self.value(self.buffer_name(node) or "nan"))
            case Call():
                return self.call(node)[0]
        raise TypeError(node)

    def assign(self, node):
        values = self.call(node.value) if len(node.targets) > 1 else [self.value(node.value)]
        for target, value in zip(node.targets, values, strict=True):
            new = apply(node.operator, self.value(target), value) if node.operator else value
            name = self.buffer_name(target) if isinstance(target, Indexed) else target
            if name in self.frame.own:
                self.frame.names[name] = self.real(new) if name in self.frame.state else new

    def choose(self, node):
        """Both branches run, from the same names, and the condition picks what is kept."""
        condition, before = self.value(node.condition), self.frame.names
        branches = []
        for body in node.then, node.otherwise:
            self.frame.names = dict(before)
            self.run(body)
            branches.append(self.frame.names)
        then, otherwise = branches
        self.frame.names = dict(then if true(condition) else otherwise)
        for name in then.keys() | otherwise.keys():
            if name in written(node) or name not in before:
                self.frame.names[name] = apply("?", condition, then.get(name, NAN), otherwise.get(name, NAN))

    def during(self, node):
        """Runs a `when`. On bars where its condition fails, the block does not run at all."""
        condition, before, outer = self.value(node.condition), dict(self.frame.names), self.clock
        if true(condition) or self.rehearsal:
            self.clock = self.frame.clocks.setdefault(node, [])
            self.clock.append(self.bar)
            self.run(node.body)
            self.clock = outer
        names = self.frame.names
        for name in written(node):
            names[name] = self.settled((node, name), apply("?", condition, names[name], before[name]))

    def carry(self, loop):
        for name in written(loop):
            self.frame.names[name] = self.settled((loop, name), self.frame.names.get(name, NAN))

    def repeat(self, node):
        low, high, step = (np.float64(self.value(x)) for x in [node.low, node.high, node.step or 1.0])
        self.carry(node)
        for i in range(1 if self.rehearsal else passes(low, high, step)):
            self.frame.names[node.counter] = low + i * step
            self.run(node.body)
            self.carry(node)
        self.frame.names.pop(node.counter, None)

    def run(self, body):
        for node in body:
            match node:
                case Assign():
                    self.assign(node)
                case If():
                    self.choose(node)
                case When():
                    self.during(node)
                case For():
                    self.repeat(node)
                case Return():
                    self.frame.names.update({(RETURNED, i): self.value(v) for i, v in enumerate(node.values)})


@functools.cache
def declarations(body, arguments):
    """Returns the vars. A name that is first assigned in a `when` counts as one."""
    found, seen = [], set(arguments)
    for node in walk(list(body)):
        if isinstance(node, When):
            found += [Var(name, "nan") for name in written(node) - seen]
        if isinstance(node, Var):
            found.append(node)
        if isinstance(node, Assign | Var):
            seen.update(assigned(node))
    return found


@functools.cache
def buffers(program):
    """Returns the names from buf0 to the highest buffer that the program names."""
    named = [re.fullmatch(r"buf(\d+)", node) for node in walk(program.body) if isinstance(node, str)]
    return [f"buf{i}" for i in range(max((int(match[1]) + 1 for match in named if match), default=0))]


def reported(program, keyword):
    return [
        node.name if isinstance(node, Report) else node.targets[0]
        for node in program.body
        if isinstance(node, Assign | Report) and node.keyword == keyword
    ]


def grid(program):
    """Yields the parameter tuple of each lane."""
    names = [param.name for param in program.params]
    for values in itertools.product(*(param.values for param in program.params)):
        params = dict(zip(names, values, strict=True))
        if all(true(Lane(program, {}, params, set()).value(condition)) for condition in program.requires):
            yield params


def find_f32_sites(program, columns, params):
    f32_sites, known = set(), None
    while program.single and known != len(f32_sites):
        known = len(f32_sites)
        Lane(program, columns, params, f32_sites, rehearsal=True).run_bar(0)
    return f32_sites


@np.errstate(all="ignore")
def evaluate(program, columns, fields):
    """Returns ({out: a series per lane}, {parameter or result: a value per lane}), both empty with no lanes.

    `columns` are the data's, in order; `fields` are the calendar's.
    """
    outs, results = reported(program, "out"), reported(program, "result")
    if not outs and not results:
        outs = (assigned(program.body, declared=False) or assigned(program.body))[-1:]
    bars = len(columns["close"])
    columns = {**columns, **fields, **{f"buf{i}": values for i, values in enumerate(columns.values())}}
    lanes = list(grid(program))
    f32_sites = find_f32_sites(program, columns, lanes[0]) if lanes else set()

    @functools.cache
    def ends_of_bars(*params):
        lane = Lane(program, columns, dict(params), f32_sites)
        return [lane.run_bar(bar) for bar in range(bars)]

    series, table = {}, {}
    for params in lanes:
        ends = ends_of_bars(*params.items())
        for name in outs:
            series.setdefault(name, []).append([names[name] for names in ends])
        for name, value in [*params.items(), *((name, ends[-1][name]) for name in results)]:
            table.setdefault(name, []).append(value)
    return series, table
