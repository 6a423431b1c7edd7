from pathlib import Path

import pytest

from handrail import Guard

POLICY = """
caps: {per_day: {writes: 9}}
dry_run: {tools: ["delete_*"]}
tools: {shell: {capability: shell.execute}}
rules:
  - {tools: [refund], effect: ask}
  - {tools: ["*"], effect: allow}
"""


@pytest.fixture
def guard():
    Path("handrail.yaml").write_text(POLICY)
    return Guard("handrail.yaml")
