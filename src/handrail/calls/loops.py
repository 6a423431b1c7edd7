"""The loop breaker: stops a call that keeps coming back with nothing gained."""

import hashlib
from typing import Any

import msgspec

from handrail.calls.names import fold_name
from handrail.calls.noise import NOISY_NAMES, is_noise, is_now, without_ids_and_times
from handrail.calls.state import Run
from handrail.calls.tool import Tool
from handrail.errors import GuardDenied
from handrail.policy.operations import Loop
from handrail.sealing import StateKey

_encode = msgspec.json.Encoder(order="sorted").encode


def loop_key(
    key: StateKey, tool: str, arguments: dict[str, Any], settings: Loop, turn: str = ""
) -> str:
    """The same for calls of one turn that differ only in noise."""
    kept = _normal(arguments, "", settings.ignore_args, tool)
    return _keyed(key, _encode([tool, kept]) + turn.encode())


def is_copy(tool: Tool, arguments: dict[str, Any], earlier_copies: int, settings: Loop) -> bool:
    """Whether it counts as one with the same calls before it in its reply, as three dice do."""
    return 0 < earlier_copies < settings.max_read_repeats and not _acts_anew(tool, arguments)


def _keyed(key: StateKey, data: bytes) -> str:
    return key.digest(hashlib.blake2b(data, digest_size=8).hexdigest())[:20]


def _normal(value: Any, path: str, ignored: tuple[str, ...], tool: str) -> Any:
    if type(value) is str:
        text = " ".join(value.lower().split())
        return "<now>" if text[13:14] == ":" and is_now(text) else text
    if type(value) is list:
        return [_normal(item, path, ignored, tool) for item in value]
    if type(value) is not dict:
        return value
    is_alone = not path and len(value) == 1
    return {
        key: _normal(item, inner, ignored, tool)
        for key, item in value.items()
        if (inner := f"{path}.{key}" if path else key) not in ignored
        and key not in ignored
        and not (fold_name(key) in NOISY_NAMES and is_noise(tool, key, item, is_alone))
    }


def result_key(key: StateKey, tool: Tool, arguments: dict[str, Any], result: Any) -> str:
    """Differs between two repeats of a call only if the second brought news."""
    if tool.kind == "read":
        text = ascii(result)
    elif _acts_anew(tool, arguments):
        return ""
    else:
        text = without_ids_and_times(ascii(result))
    return _keyed(key, text.encode())


def _acts_anew(tool: Tool, arguments: dict[str, Any]) -> bool:
    """Whether each repeat sends, spends or creates once more, so that it cannot be polling."""
    if tool.capability == "network.request" and tool.kind != "spend":
        return str(arguments.get("method") or "GET").upper() not in ("GET", "HEAD")
    return tool.classification.verb in ("send", "spend", "create")


def note_call(
    run: Run, tool: str, key: str, limit: int, settings: Loop, counts: bool = True
) -> GuardDenied | None:
    """Add the call to the run's window if it `counts`. The refusal, if it is one repeat too many."""
    window = run.window
    if counts:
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
