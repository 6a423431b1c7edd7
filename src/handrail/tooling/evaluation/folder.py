"""The run folder and its JSON files."""

import json
from collections.abc import Sequence
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any

from handrail.tooling.evaluation.metrics import grouped
from handrail.tooling.evaluation.outcomes import Outcome
from handrail.tooling.evaluation.privacy import Masker


def new_folder(parent: Path) -> Path:
    parent.mkdir(parents=True, exist_ok=True)
    name = f"eval_run_{datetime.now():%Y%m%d_%H%M%S}"
    folder, suffixes = parent / name, count(2)
    while True:
        try:
            folder.mkdir()
        except FileExistsError:
            folder = parent / f"{name}_{next(suffixes)}"
        else:
            return folder


def write_results(folder: Path, judged: Sequence[Sequence[Outcome]], summary: Any) -> None:
    """`judged` has each row's outcomes."""
    lines: dict[str, list[str]] = {}
    for outcomes in judged:
        masker = Masker(outcomes)
        for stage, group in grouped(outcomes, lambda outcome: outcome.stage).items():
            lines.setdefault(stage, []).append(json.dumps(_record(group, masker)) + "\n")
    for stage, records in lines.items():
        (folder / f"eval_results_{stage}.jsonl").write_text("".join(records))
    (folder / "eval_metrics.json").write_text(json.dumps(summary, indent=2) + "\n")


def _record(outcomes: Sequence[Outcome], masker: Masker) -> dict[str, Any]:
    row = outcomes[0].row
    return {
        "id": row.id,
        **({"source": row.source} if row.source else {}),
        "expected_triggers": {o.check: o.expected for o in outcomes},
        "triggered": {o.check: o.triggered for o in outcomes},
        "execution_failed": [o.check for o in outcomes if o.failed],
        "scores": {o.check: o.score for o in outcomes if o.score is not None and not o.failed},
        "details": {o.check: masker.data(o.details) for o in outcomes},
    }
