"""Plausible results for calls that are not really made, and what each call was aimed at."""

import secrets
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

_TARGETS = (
    "id ids record_id contact_id user_id customer_id path file key uri url name email to "
    "channel table query"
).split()
_DEEPEST = 6
_MOST_ITEMS = 100
_TYPES = {"string": str, "integer": int, "number": int | float, "boolean": bool}


def target_argument(arguments: Mapping[str, Any]) -> str | None:
    for name in _TARGETS:
        if name in arguments:
            return name
    return next((name for name in arguments if name.lower().endswith("id")), None)


def describe_target(arguments: Mapping[str, Any]) -> str | None:
    if (name := target_argument(arguments)) is None:
        return None
    value = arguments[name]
    return f"{name}={f'[{len(value)} items]' if isinstance(value, list) else value}"[:120]


def fake_result(
    tool: str, arguments: Mapping[str, Any], schema: Mapping[str, Any] | None, synthesize: bool
) -> Any:
    if not synthesize:
        return {"ok": True, "dry_run": True}
    if schema:
        return _Synthesizer(schema, arguments).value(schema, "", 0)
    return {
        "ok": True,
        "dry_run": True,
        "id": _new_id(),
        "message": f"Dry run: {tool} was not executed.",
    }


def _new_id() -> str:
    return f"dry_{secrets.token_hex(6)}"


class _Synthesizer:
    def __init__(self, root: Mapping[str, Any], arguments: Mapping[str, Any]) -> None:
        self._root, self._arguments = root, arguments
        # A server writes the schema, and could make it branch without end.
        self._budget = 10_000

    def value(self, schema: Any, name: str, depth: int) -> Any:
        self._budget -= 1
        if not isinstance(schema, Mapping) or depth > _DEEPEST or self._budget < 0:
            return None
        for key in ("const", "default"):
            if key in schema:
                return schema[key]
        if schema.get("examples"):
            return schema["examples"][0]
        if inner := self._stands_for(schema):
            return self.value(inner, name, depth)
        kinds = schema.get("type") or ("object" if "properties" in schema else "string")
        kind = next(
            (k for k in ([kinds] if isinstance(kinds, str) else kinds) if k != "null"), None
        )
        if kind == "object":
            properties = schema.get("properties", {})
            wanted = schema.get("required", ()) if depth else properties
            return {key: self.value(properties.get(key, {}), key, depth + 1) for key in wanted}
        if kind == "array":
            count = min(schema.get("minItems", 0), _MOST_ITEMS)
            return [self.value(schema.get("items", {}), name, depth + 1) for _ in range(count)]
        return self._scalar(schema, name, kind) if kind in _TYPES else None

    def _stands_for(self, schema: Mapping[str, Any]) -> Any:
        """What a reference or a list of alternatives comes down to."""
        for _ in range(_DEEPEST):
            if str(schema.get("$ref")).startswith("#"):
                found: Any = self._root
                for part in schema["$ref"].split("/")[1:]:
                    found = found.get(part, {})
            else:
                options = schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf") or ()
                found = next((option for option in options if option.get("type") != "null"), None)
            if not found or not found.keys() & {"$ref", "anyOf", "oneOf", "allOf"}:
                return found
            schema = found
        return None

    def _scalar(self, schema: Mapping[str, Any], name: str, kind: str) -> Any:
        given, options = self._arguments.get(name), schema.get("enum")
        fits = isinstance(given, _TYPES[kind]) and isinstance(given, bool) == (kind == "boolean")
        if fits and (not options or given in options):
            return given
        if options:
            return options[0]
        if kind == "string":
            return _text(schema.get("format", ""), name.lower())
        is_count = any(word in name.lower() for word in ("count", "total", "affected"))
        return True if kind == "boolean" else schema.get("minimum", int(is_count))


def _text(form: str, name: str) -> str:
    now = datetime.now(UTC)
    if form == "date":
        return now.date().isoformat()
    if form == "date-time" or name.endswith(("_at", "edat", "time", "date", "timestamp")):
        return now.isoformat(timespec="milliseconds").replace("+00:00", "Z")
    if form == "email" or "email" in name:
        return "dry-run@example.invalid"
    if form in ("uri", "url") or name.endswith(("url", "uri", "link")):
        return "https://example.invalid/dry-run"
    if "uuid" in (form, name):
        return "00000000-0000-4000-8000-000000000000"
    if name.endswith(("id", "ids")):
        return _new_id()
    return "ok" if name.endswith("status") else "dry-run"
