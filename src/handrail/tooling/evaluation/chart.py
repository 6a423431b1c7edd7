"""A ROC curve as inline SVG."""

from collections.abc import Sequence

from handrail.tooling.evaluation.metrics import Metrics

_LEFT, _TOP, _SIDE = 48, 10, 240


def _place(x: float, y: float) -> tuple[float, float]:
    return round(_LEFT + x * _SIDE, 1), round(_TOP + (1 - y) * _SIDE, 1)


def _path(*points: tuple[float, float]) -> str:
    return "M" + " ".join("{},{}".format(*_place(*point)) for point in points)


def roc_figure(curve: Sequence[tuple[float, float]], metrics: Metrics) -> str:
    ticks = (0, 0.25, 0.5, 0.75, 1)
    grid = "".join(_path((t, 0), (t, 1)) + _path((0, t), (1, t)) for t in ticks)
    labels = "".join(
        f'<text x="{x}" y="266">{tick:.0%}</text><text class="tick" x="42" y="{y + 4}">{tick:.0%}</text>'
        for tick in ticks
        for x, y in [_place(tick, tick)]
    )
    x, y = _place(metrics["false_positive_rate"], metrics["recall"])
    area = f"AUC {metrics['roc_auc']:.3f}"
    return (
        f'<figure><svg viewBox="0 0 308 290" role="img" aria-label="ROC curve, {area}">'
        f'<path class="grid" d="{grid}"/><path class="chance" d="{_path((0, 0), (1, 1))}"/>'
        f'<path class="area" d="{_path(*curve, (1, 0))}"/><path class="curve" d="{_path(*curve)}"/>'
        f'<circle cx="{x}" cy="{y}" r="5"/>{labels}<text class="auc" x="228" y="226">{area}</text>'
        '<text x="168" y="284">False positive rate</text>'
        '<text transform="translate(9 130) rotate(-90)">Recall</text></svg>'
        "<figcaption>All rows. The dot is the policy as it is set.</figcaption></figure>"
    )
