"""Counts, rates and curves."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from typing import Any, TypeVar

from handrail.tooling.evaluation.outcomes import Outcome

K = TypeVar("K")
Metrics = dict[str, Any]

COLUMNS = ("Rows", "TP", "FP", "FN", "TN", "Failed", "Precision", "Recall", "FP rate", "F1", "AUC")
_COUNTS = ("true_positives", "false_positives", "false_negatives", "true_negatives")


def grouped(outcomes: Iterable[Outcome], key: Callable[[Outcome], K]) -> dict[K, list[Outcome]]:
    groups: dict[K, list[Outcome]] = {}
    for outcome in outcomes:
        groups.setdefault(key(outcome), []).append(outcome)
    return groups


def summarise(outcomes: Iterable[Outcome]) -> dict[str, dict[str, Metrics]]:
    """By stage and check, and within those by source if any row names one."""
    summary: dict[str, dict[str, Metrics]] = {}
    for (stage, check), group in grouped(outcomes, lambda o: (o.stage, o.check)).items():
        metrics = summary.setdefault(stage, {})[check] = measure(group)
        if any(outcome.row.source for outcome in group):
            sources = grouped(group, lambda o: o.row.source or "(none)")
            metrics["by_source"] = {name: measure(sources[name]) for name in sorted(sources)}
    return summary


def measure(outcomes: Sequence[Outcome]) -> Metrics:
    cells = Counter((o.expected, o.triggered) for o in outcomes if not o.failed)
    tp, fp, fn, tn = cells[True, True], cells[False, True], cells[True, False], cells[False, False]
    curve = roc_curve(outcomes)
    area = sum((x1 - x0) * (y0 + y1) / 2 for (x0, y0), (x1, y1) in pairwise(curve))
    return {
        **dict(zip(_COUNTS, (tp, fp, fn, tn), strict=True)),
        "total_samples": cells.total(),
        "execution_failures": len(outcomes) - cells.total(),
        "precision": _ratio(tp, tp + fp),
        "recall": _ratio(tp, tp + fn),
        "false_positive_rate": _ratio(fp, fp + tn),
        "f1_score": _ratio(2 * tp, 2 * tp + fp + fn),
        "roc_auc": area if curve else None,
    }


def roc_curve(outcomes: Sequence[Outcome]) -> list[tuple[float, float]]:
    """False and true positive rates as the threshold falls. Empty without scores of both classes."""
    judged = [outcome for outcome in outcomes if not outcome.failed]
    totals = Counter(outcome.expected for outcome in judged)
    if len(totals) < 2 or all(outcome.score is None for outcome in judged):
        return []
    # Tied rows move together, or their order in the file would shape the curve.
    ties = grouped(judged, lambda outcome: outcome.score or 0)
    seen: Counter[bool] = Counter()
    points = [(0.0, 0.0)]
    for score in sorted(ties, reverse=True):
        seen.update(outcome.expected for outcome in ties[score])
        points.append((seen[False] / totals[False], seen[True] / totals[True]))
    return points


def figures(metrics: Metrics) -> list[str]:
    """The cells under `COLUMNS`. An undefined rate is a dash, since 0 would read as a bad result."""
    tp, fp, fn, tn = (metrics[name] for name in _COUNTS)
    failures, area = metrics["execution_failures"], metrics["roc_auc"]
    bases = {"precision": tp + fp, "recall": tp + fn, "false_positive_rate": fp + tn}
    return [
        *(f"{n:,}" for n in (metrics["total_samples"] + failures, tp, fp, fn, tn, failures)),
        *(f"{metrics[name]:.1%}" if base else "-" for name, base in bases.items()),
        f"{metrics['f1_score']:.3f}" if tp + fn else "-",
        "-" if area is None else f"{area:.3f}",
    ]


def _ratio(part: int, whole: int) -> float:
    return part / whole if whole else 0.0
