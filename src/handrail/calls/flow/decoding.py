"""A result out of its wrappings: MCP content, JSON text, and values as Python prints them."""

import ast
from contextlib import suppress
from typing import Any

import msgspec

from handrail.detect import lazy

_LONGEST_LITERAL = 1 << 18
_LITERAL = lazy.pattern(r"""[\[({]{1,2}['"]|\[\(\d|\[?[A-Z]\w*\(\w+=|\{\d""")
_ENUM = lazy.pattern(r"<[\w.]++: ('[\w -]*+'|\d++)>")
_TEXT_BLOCK_KEYS = frozenset({"type", "text", "annotations", "meta", "_meta", "id"})
_STRUCTURED = ("structuredContent", "structured_content")
_json_lines = msgspec.json.Decoder().decode_lines


def parts_of(result: Any) -> list[Any]:
    """An MCP result's texts, and what else it has."""
    blocks = result.get("content") if type(result) is dict else result
    if not (type(blocks) is list and any(map(_is_text_block, blocks))):
        return [_unwrapped(result)]
    parts = [block["text"] if _is_text_block(block) else block for block in blocks]
    if type(result) is dict:
        structured = (_unwrapped(result[key]) for key in _STRUCTURED if result.get(key))
        parts += [own for own in structured if not _repeats(own, parts)]
        parts.append({k: v for k, v in result.items() if k != "content" and k not in _STRUCTURED})
    return parts


def _repeats(structured: Any, texts: list[Any]) -> bool:
    """Some servers give their text again, under a key of their choice."""
    is_wrapped = type(structured) is dict and len(structured) == 1
    return (next(iter(structured.values())) if is_wrapped else structured) in texts


def _is_text_block(block: Any) -> bool:
    """A chat message has a type and a text too, and its author wrote that text."""
    return (
        type(block) is dict
        and block.get("type") == "text"
        and "text" in block
        and _TEXT_BLOCK_KEYS.issuperset(block)
    )


def _unwrapped(value: Any) -> Any:
    """Where a result must be an object, frameworks put any other value under this key."""
    return (
        value["result"] if type(value) is dict and len(value) == 1 and "result" in value else value
    )


def decoded(part: Any) -> Any:
    """The value that a text spells as JSON or as Python prints it, or else `part` itself."""
    if type(part) is not str:
        return part
    if part.lstrip()[:1] in ("{", "["):
        for decode in (msgspec.json.decode, _json_lines):
            with suppress(ValueError, RecursionError):
                return _unwrapped(decode(part))
    if len(part) <= _LONGEST_LITERAL and _LITERAL.match(part):
        with suppress(ValueError, SyntaxError, RecursionError, MemoryError):
            tree = ast.parse(_ENUM.sub(r"\1", part), mode="eval")
            return _unwrapped(_value(tree.body))
    return part


def _value(node: ast.expr | None) -> Any:
    """Nothing is evaluated. `Mail(id=1)` is read as a dict, and `date(2027, 1, 4)` as a list."""
    match node:
        case ast.Constant(value) | ast.UnaryOp(operand=ast.Constant(value)):
            return value
        case ast.List(items) | ast.Tuple(items) | ast.Set(items):
            return list(map(_value, items))
        case ast.Dict(keys, items):
            return {str(_value(key)): _value(item) for key, item in zip(keys, items, strict=True)}
        case ast.Call(args=items, keywords=keywords):
            texts = [own for own in map(_value, items) if type(own) is not int]
            named = {str(own.arg): _value(own.value) for own in keywords}
            return named | {"args": texts} if named else texts[0] if len(texts) == 1 else texts
        case ast.Attribute():
            return None
    raise ValueError("Not a printed value.")
