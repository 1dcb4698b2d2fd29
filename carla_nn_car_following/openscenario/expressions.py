"""OpenSCENARIO's `${...}`: parsed into a tree of known operations, and never run as code."""

import ast
import math
import operator
import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

from ..support.errors import InputError, unknown

Value = float | bool | str

_MAX_LENGTH, _MAX_DEPTH = 1000, 50

_OPERATIONS: dict[object, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Mod: math.fmod,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Not: operator.not_,
    ast.And: lambda *values: all(values),
    ast.Or: lambda *values: any(values),
    **{name: getattr(math, name) for name in ("sqrt", "pow", "floor", "ceil", "sin", "cos", "tan")},
    **{"asin": math.asin, "acos": math.acos, "atan": math.atan, "abs": abs, "min": min, "max": max},
    "round": lambda x: math.copysign(math.floor(abs(x) + 0.5), x),
    "sign": lambda x: (x > 0) - (x < 0),
}
_CONSTANTS = {"pi": math.pi, "true": 1.0, "false": 0.0}
_TOKEN = re.compile(r"\$?[A-Za-z_]\w*|(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?|\S", re.ASCII)
_PREFIX = "parameter_"  # replaces the `$`, which Python's parser does not accept


def parameter(name: str, scope: Mapping[str, Value]) -> Value:
    if name not in scope:
        raise unknown("parameter", name, scope) if scope else InputError(f"{name[:60]!r} is not declared.")
    return scope[name]


def evaluate_expression(text: str, scope: Mapping[str, Value]) -> float:
    """`text` is the part between `${` and `}`. True gives 1."""
    if len(text) > _MAX_LENGTH:
        raise InputError(f"an expression is over the limit of {_MAX_LENGTH} characters.")
    try:
        return _value(_parsed(text), scope, 0)
    except (SyntaxError, TypeError, RecursionError, MemoryError):
        raise InputError(f"{text[:60]!r} is not an expression that OpenSCENARIO allows.") from None
    except (ArithmeticError, ValueError) as error:
        raise InputError(f"{text[:60]!r} has no value: {error}.") from None


@lru_cache(maxsize=1024)
def _parsed(text: str) -> ast.expr:
    def as_python(token: str) -> str:
        if token[0] == "$":
            return _PREFIX + token[1:]
        if token[0] in "0123456789.":
            return repr(float(token))
        if not re.fullmatch(r"\w+|[-+*/%(),]", token, re.ASCII):
            raise SyntaxError
        return token

    return ast.parse(" ".join(map(as_python, _TOKEN.findall(text))), mode="eval").body


def _value(node: ast.expr, scope: Mapping[str, Value], depth: int) -> float:
    if depth > _MAX_DEPTH:
        raise InputError(f"an expression nests deeper than the limit of {_MAX_DEPTH} levels.")
    key: object
    match node:
        case ast.Constant(value=float(number)):
            return number
        case ast.Name(id=name) if name.startswith(_PREFIX):
            return float(parameter(name.removeprefix(_PREFIX), scope))
        case ast.Name(id=name) if name in _CONSTANTS:
            return _CONSTANTS[name]
        case ast.BinOp(left, operation, right):
            key, operands = type(operation), [left, right]
        case ast.UnaryOp(sign, operand):
            key, operands = type(sign), [operand]
        case ast.BoolOp(joint, operands):
            key = type(joint)
        case ast.Call(ast.Name(id=key), operands, []):
            pass
        case _:
            raise SyntaxError
    if key not in _OPERATIONS:
        raise SyntaxError
    result = float(_OPERATIONS[key](*(_value(each, scope, depth + 1) for each in operands)))
    if not math.isfinite(result):
        raise OverflowError("it is too large")
    return result
