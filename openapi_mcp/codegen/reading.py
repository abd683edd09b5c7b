"""A generated module's catalogues, from its syntax tree. Nothing in it is run."""

import ast
from typing import Any

from openapi_mcp.catalogue import (
    Body,
    Catalogue,
    Endpoint,
    Operation,
    Parameter,
    Scheme,
    require_format,
)
from openapi_mcp.codegen.writing import MARK
from openapi_mcp.errors import DocumentError

_CLASSES = {one.__name__: one for one in (Body, Catalogue, Endpoint, Operation, Parameter, Scheme)}
_HEAD_LINES = 20


def is_generated(text: str) -> bool:
    """The mark may have a licence header above it."""
    return any(line.startswith(MARK) for line in text.split("\n", _HEAD_LINES)[:_HEAD_LINES])


def catalogues_in(text: str, name: str) -> list[Catalogue]:
    try:
        for statement in ast.parse(text).body if is_generated(text) else ():
            match statement:
                case ast.Expr(
                    ast.Call(ast.Attribute(attr="require_format"), [ast.Constant(number)])
                ):
                    require_format(number)
                case ast.Assign([ast.Name("CATALOGUES")], value):
                    return list(_value(value))
    except DocumentError as error:
        raise DocumentError(f"{name}: {error}") from error
    except (SyntaxError, ValueError, TypeError, RecursionError) as error:
        raise DocumentError(f"{name}: this module has been edited: {error}") from error
    raise DocumentError(f"{name}: this is not a module that `openapi-mcp generate` wrote")


def _value(node: ast.expr | None) -> Any:
    match node:
        case ast.Constant(value):
            return value
        case ast.Dict(keys, values):
            return dict(zip(map(_value, keys), map(_value, values), strict=True))
        case ast.List(items):
            return list(map(_value, items))
        case ast.Tuple(items):
            return tuple(map(_value, items))
        case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as number)):
            return -number
        case ast.Lambda(body=body):
            given = _value(body)
            return lambda: given
        case ast.Call(ast.Attribute(ast.Name("static"), kind), [], fields) if kind in _CLASSES:
            return _CLASSES[kind](**{str(field.arg): _value(field.value) for field in fields})
    raise ValueError(f"line {getattr(node, 'lineno', '?')} holds code where data belongs")
