"""Programs as trees, and their text with as few parentheses as the precedence allows."""

import re
from dataclasses import dataclass, field

# Expressions. A float stands for a literal and a str for a name.


@dataclass(eq=False)
class Op:
    """An operator or a built-in function. "neg" is unary minus and "?" is `c ? a : b`."""

    name: str
    args: list


@dataclass(eq=False)
class History:
    """value[back]"""

    value: object
    back: object


@dataclass(eq=False)
class Indexed:
    """buf[index]"""

    index: object


@dataclass(eq=False)
class Entry:
    """table[index]"""

    table: str
    index: object


@dataclass(eq=False)
class Call:
    function: "Function"
    args: list
    named: dict


# Statements.


@dataclass(eq=False)
class Assign:
    """`targets` are names, or one Indexed. `keyword` may be "out" or "result"."""

    targets: list
    value: object
    operator: str = ""
    keyword: str = ""


@dataclass(eq=False)
class Var:
    name: str
    value: object


@dataclass(eq=False)
class Report:
    """`out name` or `result name`."""

    keyword: str
    name: str


@dataclass(eq=False)
class If:
    condition: object
    then: list
    otherwise: list


@dataclass(eq=False)
class When:
    condition: object
    body: list


@dataclass(eq=False)
class For:
    counter: str
    low: object
    high: object
    step: object  # None for 1
    body: list


@dataclass(eq=False)
class Return:
    values: list


@dataclass(eq=False)
class Function:
    name: str
    arguments: list
    defaults: dict
    body: list
    returns: int
    stateful: bool


@dataclass(eq=False)
class Param:
    name: str
    text: str
    values: list


@dataclass(eq=False)
class Program:
    single: bool = False  # precision f32
    params: list = field(default_factory=list)
    requires: list = field(default_factory=list)
    tables: dict = field(default_factory=dict)  # name -> values
    from_job: set = field(
        default_factory=set
    )  # lookups whose values come from the job, and not from the text
    functions: list = field(default_factory=list)
    body: list = field(default_factory=list)
    inexact: set = field(default_factory=set)  # outs and results whose rounding is not specified


def walk(node):
    """Yields each node and name of a tree or list of trees, in order, but none of a called function."""
    pending = [node]
    while pending:
        node = pending.pop()
        if isinstance(node, list):
            pending += reversed(node)
        elif isinstance(node, dict):
            pending += reversed(node.values())
        elif not isinstance(node, Function):
            yield node
            if hasattr(node, "__dict__"):
                pending.append(vars(node))


def assigned(body, declared=True):
    """The names that statements declare or assign, in the order of the text."""
    names = []
    for node in walk(body):
        if isinstance(node, Assign):
            names += [target for target in node.targets if isinstance(target, str)]
        elif declared and isinstance(node, Var):
            names.append(node.name)
    return names


CHOICE, OR, AND, NOT, COMPARISON, SUM, PRODUCT, SIGN, POWER, ATOM = range(10)
COMPARISONS = ["<", "<=", ">", ">=", "==", "!="]

# How tightly each operator binds, and how tightly each of its operands must.
OPERATORS = {
    "?": ("{} ? {} : {}", CHOICE, [OR, CHOICE, CHOICE]),
    "or": ("{} or {}", OR, [OR, AND]),
    "and": ("{} and {}", AND, [AND, NOT]),
    "not": ("not {}", NOT, [NOT]),
    **{op: (f"{{}} {op} {{}}", COMPARISON, [SUM, SUM]) for op in COMPARISONS},
    **{op: (f"{{}} {op} {{}}", SUM, [SUM, PRODUCT]) for op in "+-"},
    **{op: (f"{{}} {op} {{}}", PRODUCT, [PRODUCT, SIGN]) for op in "*/%"},
    "neg": ("-{}", SIGN, [SIGN]),
    "**": ("{} ** {}", POWER, [ATOM, SIGN]),
}


def number(value):
    return repr(float(value)).removesuffix(".0")


def listed(nodes):
    return ", ".join(map(expression, nodes))


def expression(node, at_least=CHOICE):
    match node:
        case float():
            return number(node)
        case str():
            return node
        case Op(name, args) if name in OPERATORS:
            form, level, operands = OPERATORS[name]
            text = form.format(*map(expression, args, operands))
            return text if level >= at_least else f"({text})"
        case Op(name, args):
            return f"{name}({listed(args)})"
        case History(value, back):
            return f"{expression(value, ATOM)}[{expression(back)}]"
        case Indexed(index):
            return f"buf[{expression(index)}]"
        case Entry(table, index):
            return f"{table}[{expression(index)}]"
        case Call(function, args, named):
            by_name = [f"{name} = {expression(value)}" for name, value in named.items()]
            return f"{function.name}({listed(args + by_name)})"
    raise TypeError(node)


def block(body):
    inside = "; ".join(map(statement, body))
    if len(inside) < 60 and "\n" not in inside:
        return f"{{ {inside} }}"
    return "{\n    " + "\n".join(map(statement, body)).replace("\n", "\n    ") + "\n}"


def statement(node):
    match node:
        case Assign(targets, value, operator, keyword):
            return f"{keyword} {listed(targets)} {operator}= {expression(value)}".lstrip()
        case Var(name, value):
            return f"var {name} = {expression(value)}"
        case Report(keyword, name):
            return f"{keyword} {name}"
        case If(condition, then, []):
            return f"if {expression(condition)} {block(then)}"
        case If(condition, then, [If() as chained]):
            return f"if {expression(condition)} {block(then)}\nelse {statement(chained)}"
        case If(condition, then, otherwise):
            return f"if {expression(condition)} {block(then)} else {block(otherwise)}"
        case When(condition, body):
            return f"when {expression(condition)} {block(body)}"
        case For(counter, low, high, step, body):
            stride = "" if step is None else f" step {expression(step)}"
            return f"for {counter} in {expression(low)}..{expression(high)}{stride} {block(body)}"
        case Return(values):
            return f"return {listed(values)}"
        case Function(name, arguments, defaults, body):
            heads = [f"{a} = {expression(defaults[a])}" if a in defaults else a for a in arguments]
            return f"fn {name}({listed(heads)}) {block(body)}"
    raise TypeError(node)


def text(program):
    lines = ["precision f32"] if program.single else []
    lines += [f"param {param.name} = {param.text}" for param in program.params]
    lines += [f"require {expression(condition)}" for condition in program.requires]
    for name, values in program.tables.items():
        lines.append(f"table {name}" + ("" if name in program.from_job else f" = [{listed(values)}]"))
    return "\n".join(lines + [statement(node) for node in program.functions + program.body])


def one_line(source):
    """Joins a program's lines into one, as a population needs."""
    return re.sub(r"(?<=\{)\n *|\n *(?=\}|else )", " ", source).replace("\n", "; ")
