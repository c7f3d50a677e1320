"""The conditions of `when`, a small part of Python: their grammar, and how a run tests them."""

import ast
import operator
import warnings
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Final
from unicodedata import normalize

from simpleeval import EvalWithCompoundTypes

MAX_CONDITION_LENGTH: Final = 1000
CONSTANTS: Final = {"true": True, "false": False, "null": None}

# A name in the state, then keys and indexes.
Path = tuple[str | int, ...]

_MAX_DEPTH = 30
_ALLOWED = "use comparisons, and, or, not, in, true, false, null, numbers, lists and quoted text"
_SLIPS = {
    "&&": 'write "and" for "&&"',
    "||": 'write "or" for "||"',
    "===": 'write "==" for "==="',
    "!==": 'write "!=" for "!=="',
    "{{": "write the condition without braces",
    **dict.fromkeys("“”‘’", "use straight quotes"),
    " = ": 'write "==" to compare',
}


class BadCondition(Exception):
    def __init__(self, reason: str, remedy: str = _ALLOWED) -> None:
        super().__init__(reason)
        self.remedy = remedy


def identifier(step: str) -> str:
    """How a condition spells a step's name. Python's parser reads names in NFKC."""
    return normalize("NFKC", step).replace("-", "_")


def parse_condition(text: str) -> ast.expr:
    """Raises `BadCondition`."""
    if len(text) > MAX_CONDITION_LENGTH:
        raise BadCondition(f"it is over {MAX_CONDITION_LENGTH} characters", "work it out in a `call` step")
    try:
        with warnings.catch_warnings(action="ignore"):
            # The brackets let it span lines.
            tree = ast.parse("(" + text.replace("\xa0", " ") + "\n)", mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        remedy = next((remedy for slip, remedy in _SLIPS.items() if slip in text), _ALLOWED)
        raise BadCondition("it is not a valid expression", remedy) from None
    if isinstance(tree, ast.Tuple | ast.List):
        # As in `amount > 100,000`. A list that is not empty would always be true.
        raise BadCondition("it is a list", 'write numbers without commas, and join conditions with "and"')
    _check(tree, 0)
    return tree


def path_of(node: ast.AST) -> Path | None:
    """What `node` reads from the state, if it is a name followed by keys and indexes."""
    match node:
        case ast.Name(id=name) if name not in CONSTANTS:
            return (name,)
        case (
            ast.Attribute(value=parent, attr=key)
            | ast.Subscript(value=parent, slice=ast.Constant(value=str(key) | int(key)))
        ):
            return (*start, key) if (start := path_of(parent)) else None
    return None


def paths_in(node: ast.AST) -> Iterator[Path]:
    if path := path_of(node):
        yield path
    else:
        for child in ast.iter_child_nodes(node):
            yield from paths_in(child)


def _is_text_or_number(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and type(node.value) in (str, int, float)


def _check(node: ast.expr, depth: int) -> None:
    if depth > _MAX_DEPTH:
        raise BadCondition("it is nested too deeply", "work it out in a `call` step")
    match node:
        case ast.Name() | ast.Constant(value=str() | int() | float() | None):
            inner: list[ast.expr] = []
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int() | float())):
            inner = []
        case ast.Attribute() | ast.Subscript() if path_of(node):
            inner = [node.value]
        case ast.UnaryOp(op=ast.Not(), operand=operand):
            inner = [operand]
        case ast.BoolOp(values=parts) if any(map(_is_text_or_number, parts)):
            remedy = 'compare on each side of "and" or "or", or write: topic in ["refund", "return"]'
            raise BadCondition("one of its parts is a fixed value, which tests nothing", remedy)
        case ast.BoolOp(values=inner) | ast.List(elts=inner) | ast.Tuple(elts=inner):
            pass
        case ast.Compare(left=left, ops=operators, comparators=others):
            if any(isinstance(operator, ast.Is | ast.IsNot) for operator in operators):
                raise BadCondition('it uses "is"', 'write "==" or "!="')
            inner = [left, *others]
        case ast.Call():
            raise BadCondition("it calls a function", "work the value out in a `call` step, and test that")
        case ast.BinOp(op=ast.Sub()):
            remedy = 'write a hyphen in a step\'s name as _, and a field with one as step["due-date"]'
            raise BadCondition("it has a minus sign, and conditions do no arithmetic", remedy)
        case _:
            raise BadCondition("it uses a part of Python that conditions lack")
    for child in inner:
        _check(child, depth + 1)


class UntestableCondition(Exception):
    """The condition is neither true nor false, and to guess would send the run down a wrong branch."""


def _false_on_null(compare: Callable[[Any, Any], bool]) -> Callable[[Any, Any], bool]:
    return lambda left, right: left is not None and right is not None and compare(left, right)


def _is_in(item: Any, collection: Any) -> bool:
    return (
        collection is not None and not (item is None and isinstance(collection, str)) and item in collection
    )


_OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: _false_on_null(operator.lt),
    ast.LtE: _false_on_null(operator.le),
    ast.Gt: _false_on_null(operator.gt),
    ast.GtE: _false_on_null(operator.ge),
    ast.In: _is_in,
    ast.NotIn: lambda item, collection: not _is_in(item, collection),
    ast.Not: operator.not_,
    ast.USub: operator.neg,
}


def holds(condition: str, state: Mapping[str, Any]) -> bool:
    names = {identifier(name): value for name, value in state.items()} | CONSTANTS

    def read(node: ast.AST) -> Any:
        """Only ever a key or an index, so a field called `items` is not taken for a method."""
        value: Any = names
        for key in path_of(node) or ():
            if isinstance(value, list) and isinstance(key, int):
                value = value[key] if key < len(value) else None
            else:
                value = value.get(key) if isinstance(value, dict) else None
        return value

    evaluator = EvalWithCompoundTypes(operators=_OPERATORS, names=lambda node: names.get(node.id))
    evaluator.nodes |= {ast.Attribute: read, ast.Subscript: read}
    try:
        # Parsed by our own grammar again, since a bundle may not have come from the compiler.
        return bool(evaluator.eval(condition, previously_parsed=parse_condition(condition)))
    except (BadCondition, TypeError) as problem:
        raise UntestableCondition(f'the condition "{condition}" cannot be tested: {problem}') from None
