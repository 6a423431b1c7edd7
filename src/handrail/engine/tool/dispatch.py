"""From what a caller passes to a `Call`, and from there through the pipeline, sync or async."""

import contextvars
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby
from threading import Lock
from typing import Any
from weakref import WeakValueDictionary

from handrail.audit.entries import masked
from handrail.calls.tool import Tool, describe_tool
from handrail.detect.tool_text import tool_fields
from handrail.engine.scope import Scope
from handrail.engine.tool.call import Call, CallResult, Gate
from handrail.engine.tool.pipeline import guard_call
from handrail.engine.tool.registry import Registered
from handrail.engine.turns import HELD
from handrail.errors import GuardError
from handrail.steps import arun, run

CallSpec = tuple[str, Mapping[str, Any]] | Mapping[str, Any]
"""A tool's name and arguments, as a pair or as a mapping with `name` and `arguments`."""

_MOST_THREADS = 16
# The event loop keeps only weak references to tasks.
_orphans: set[Any] = set()


class Dispatcher:
    def __init__(self, gate: Gate) -> None:
        self.gate = gate
        self.registry: dict[str, Registered] = {}
        self._named_scopes: WeakValueDictionary[tuple[str, str], Scope] = WeakValueDictionary()
        self._default_scopes: dict[str, Scope] = {}
        self._lock = Lock()

    def scope(self, agent: str, run_id: str | None) -> Scope:
        """Sessions for one run share a scope, and so a vault and a queue, while any is alive."""
        scope = Scope(agent, run_id)
        with self._lock:
            return (
                scope if run_id is None else self._named_scopes.setdefault((agent, run_id), scope)
            )

    def default_scope(self, agent: str) -> Scope:
        known = self._default_scopes.get(agent)
        return known or self._default_scopes.setdefault(agent, Scope(agent, None, is_default=True))

    def named(
        self, scope: Scope, name: str, arguments: Any, instance: tuple[Any, ...] = ()
    ) -> Call:
        registered = self.registry.get(name) if isinstance(name, str) else None
        if registered and registered.signature.takes_self and not instance:
            raise GuardError(
                "INTERNAL",
                f"'{name}' is a method, and this call has no object.",
                "Register `obj.method` instead.",
            )
        tool = registered.tool if registered else self.gate.runtime.describe(masked(str(name), 128))
        given = {} if arguments is None else arguments
        return Call(self.gate, scope, tool, given, registered, instance=instance)

    def described(
        self,
        scope: Scope,
        tool: Any,
        arguments: Any,
        execute: Callable[..., Any] | None,
        upstream: str | None,
    ) -> Call:
        """With no `execute`, somebody else will run the call once it is permitted."""
        registered = self.registry.get(tool) if isinstance(tool, str) else None
        known, given = self.describe(tool), {} if arguments is None else arguments
        call = Call(self.gate, scope, known, given, registered, execute, upstream=upstream)
        call.is_handed_over = execute is None
        return call

    def batches(self, scope: Scope, specs: Iterable[CallSpec]) -> Iterator[list[Call]]:
        """Reads that follow one another go together; a mutation goes alone."""
        calls = [self.named(scope, *_name_and_arguments(spec)) for spec in specs]
        for is_mutation, group in groupby(calls, key=lambda call: call.is_mutation):
            neighbours = list(group)
            yield from ([call] for call in neighbours) if is_mutation else [neighbours]

    def describe(self, tool: Any) -> Tool:
        """`tool` is a name, a definition, or what this returned earlier, which is quickest."""
        if isinstance(tool, Tool):
            return tool
        if isinstance(tool, str):
            registered = self.registry.get(tool)
            return registered.tool if registered else self.gate.runtime.describe(tool)
        try:
            fields = tool_fields(tool)
        except TypeError:
            fields = {}
        if not (isinstance(fields.get("name"), str) and fields["name"]):
            raise GuardError(
                "INVALID_ARGUMENTS",
                "The tool has no name.",
                "Pass its name, or a definition with `name` at the top level.",
            )
        hints = dict(fields.get("annotations") or {})
        for snake, camel in (
            ("read_only_hint", "readOnlyHint"),
            ("destructive_hint", "destructiveHint"),
        ):
            hints.setdefault(camel, hints.get(snake))
        schema = fields.get("outputSchema") or fields.get("output_schema")
        inputs = fields.get("inputSchema") or fields.get("input_schema") or fields.get("parameters")
        return describe_tool(
            fields["name"],
            self.gate.runtime.policy,
            annotations=hints,
            output_schema=schema,
            input_schema=inputs if isinstance(inputs, Mapping) else None,
        )


def _name_and_arguments(spec: Any) -> tuple[str, Any]:
    if isinstance(spec, Mapping) and "name" in spec:
        return spec["name"], spec.get("arguments")
    if isinstance(spec, tuple | list) and len(spec) == 2:
        return spec[0], spec[1]
    raise GuardError(
        "INVALID_ARGUMENTS",
        "One of the calls does not give a tool's name and arguments, so none was run.",
        "Give each as (name, arguments), or as a mapping with `name` and `arguments`.",
    )


def finish(call: Call) -> CallResult:
    if call.is_coroutine:
        raise GuardError(
            "INTERNAL", f"'{call.tool.name}' is async, and this call is not.", "Use acall or arun."
        )
    return run(guard_call(call))


async def afinish(call: Call) -> CallResult:
    """If the caller is cancelled, a tool that has started runs on, and its entry is written."""
    import asyncio

    task = asyncio.create_task(arun(guard_call(call), lambda: bool(call.turn or HELD.get())))
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        call.is_abandoned = True
        _orphans.add(task)
        task.add_done_callback(_orphans.discard)
        raise


def finish_together(calls: list[Call]) -> list[CallResult]:
    if len(calls) == 1:
        return [finish(calls[0])]
    with ThreadPoolExecutor(min(len(calls), _MOST_THREADS)) as pool:
        futures = [pool.submit(contextvars.copy_context().run, finish, call) for call in calls]
        return [future.result() for future in futures]


async def afinish_together(calls: list[Call]) -> list[CallResult]:
    import asyncio

    return await asyncio.gather(*map(afinish, calls))
