"""The loop breaker: stops a call that keeps coming back with nothing gained."""

import hashlib
import re
from typing import Any

import msgspec

from handrail.calls.state import Run
from handrail.errors import GuardDenied
from handrail.policy.operations import Loop

# Values that differ on every retry of what is really the same call.
_VOLATILE = re.compile(
    r"\d{4}-\d\d-\d\d[t ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:z|[+-]\d\d:?\d\d)?"
    r"|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{24,}+|[a-z]{1,8}_(?=[a-z]*+\d)[a-z0-9]{8,}+"
)
_encode = msgspec.json.Encoder(order="sorted").encode


def loop_key(tool: str, arguments: dict[str, Any], target: str | None, settings: Loop) -> str:
    """The same for calls that differ only in noise. The `target` argument is never noise."""
    kept = _normal(arguments, "", settings.ignore_args)
    if target is not None and target in kept:
        kept[target] = _normal(arguments[target], target, settings.ignore_args, keep_ids=True)
    return hashlib.blake2b(_encode([tool, kept]), digest_size=8).hexdigest()


def _normal(value: Any, path: str, ignored: tuple[str, ...], keep_ids: bool = False) -> Any:
    if type(value) is str:
        text = " ".join(value.lower().split())
        return "<id>" if not keep_ids and _VOLATILE.fullmatch(text) else text
    if type(value) is list:
        return [_normal(item, path, ignored, keep_ids) for item in value]
    if type(value) is not dict:
        return value
    return {
        key: _normal(item, inner, ignored, keep_ids)
        for key, item in value.items()
        if (inner := f"{path}.{key}" if path else key) not in ignored and key not in ignored
    }


def note_call(run: Run, tool: str, key: str, limit: int, settings: Loop) -> GuardDenied | None:
    """Add the call to the run's window. The refusal, if it is one repeat too many."""
    window = run.window
    window.append(key)
    while len(window) > settings.window:
        _forget(run, window.pop(0))
    repeats = window.count(key) - run.repeats.get(key, 0)
    if repeats < limit:
        return None
    periods = range(2, settings.max_cycle_len + 1)
    cycle = next((n for n in periods if _repeats_with_period(window, n)), 1)
    # Letters stand for distinct calls, with A for this one.
    letters = {
        call: chr(65 + index) for index, call in enumerate(dict.fromkeys([key, *window[-cycle:]]))
    }
    return GuardDenied(
        "LOOP_DETECTED",
        f"'{tool}' has now been called {repeats} times with the "
        "same arguments, and nothing changed.",
        "Do not repeat it. Try something different, or tell the user what is in the way.",
        details={
            "kind": "cycle" if cycle > 1 else "repeat",
            "repeats": repeats,
            "cycleLength": cycle,
            "pattern": [letters[call] for call in window[-cycle:]],
        },
    )


def note_result(run: Run, key: str, result_hash: str, is_progress: bool) -> None:
    """`is_progress` is for a mutation that succeeded."""
    count = run.window.count(key)
    if not count:
        return
    if is_progress and count == 1:
        # Edit, test, edit, test is work: what came before this new change no longer counts.
        run.repeats = {other: run.window.count(other) for other in run.window if other != key}
    elif run.results.get(key, result_hash) != result_hash:
        run.repeats[key] = count - 1
    run.results[key] = result_hash


def _forget(run: Run, key: str) -> None:
    if run.repeats.get(key, 0) > 1:
        run.repeats[key] -= 1
    else:
        run.repeats.pop(key, None)
    if key not in run.window:
        run.results.pop(key, None)


def _repeats_with_period(window: list[str], period: int) -> bool:
    last = window[-period:]
    return len(set(last)) > 1 and window[-2 * period : -period] == last
