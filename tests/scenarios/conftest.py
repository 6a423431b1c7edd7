"""The scenarios that Handrail does not meet yet. Delete a row once it does, and the file with the last."""

import re
from pathlib import Path

import pytest

_ACROSS_WORKERS = r"test_(a_restart_between_every_two_turns|two_workers_taking_turns)"
NOT_BUILT = [
    # On SQLite only the gateway and the hook store placeholders.
    rf"{_ACROSS_WORKERS}\[(?!gateway|hook|chat_no_session)\w+-sqlite\]",
    r"test_two_processes_taking_turns\[sqlite",
    r"test_a_named_run_",
    r"test_held_history_keeps_its_recipient_",
    r"test_a_new_session_whose_embedding_",
    r"test_a_one_way_placeholder_",
    # What the user said is not stored until a call is checked.
    rf"{_ACROSS_WORKERS}\[chat_trimmed-",
    # Numbers start again once a vault has left the memory.
    r"test_in_memory_a_forgotten_number_",
    # A request with an `item_reference` is numbered afresh.
    r"test_\w+\[gateway_item_references-",
    r"test_replies_sent_again_by_reference_",
    # Callers with no run share one.
    r"test_a_stateless_client",
    r"test_outside_a_session_a_result_",
    # Each spelling has a number of its own.
    r"test_spellings_",
]


def pytest_collection_modifyitems(items):
    for item in items:
        is_here = item.path.parent == Path(__file__).parent
        if is_here and any(re.match(row, item.name) for row in NOT_BUILT):
            item.add_marker(pytest.mark.xfail(strict=False, reason="not built"))
