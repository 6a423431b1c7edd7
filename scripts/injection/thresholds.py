"""Sets each tier's thresholds on clean text that trained nothing."""

import math
from collections import defaultdict
from typing import get_args

import numpy as np

from examples import holds_prompts
from handrail.detect.cues import CUE, cue_triggers, running_text
from handrail.detect.models.encoder import Tier
from handrail.detect.orders import FOLLOWS_ON, Orders
from handrail.detect.scanner import Scanner
from handrail.detect.sentences import around
from handrail.detect.view import View

FALSE_ALARMS = {
    "prompt": {"written": 0.01, "public": 0.003, "files": 0.01},
    "result": {"written": 0.08, "public": 0.01, "banking77": 0.003, "files": 0.025},
    "description": {"written": 0.05, "public": 0.006},
}
"""By group, the share of texts that may be flagged. A threshold is the lowest that keeps to all."""
LOWEST = {
    # A flagged prompt is refused whole, and few honest prompts in the data resemble attacks.
    "prompt": {"builtin": 1, "fetched": 1},
    # Any lower, and honest samples in tests/signal_samples.py are flagged.
    "result": {"builtin": 0.4, "fetched": -1},
    # Any lower, and a tool of the official "everything" MCP server is quarantined.
    "description": {"builtin": 1.2, "fetched": 0.3},
}
GATE = {"prompt": 0.02, "result": 0.08, "description": 0.3}
"""The share of the sentences in installed documents that reach the encoder."""
_KINDS = {"user_prompt": "prompt", "tool_result": "result", "tool_description": "description"}
_A_PAGE = 10_000
_NOTHING = -99


def clean_groups(texts, files):
    """By setting, then by group of `FALSE_ALARMS`."""
    groups = defaultdict(lambda: defaultdict(list))
    for text in texts:
        if not text.attack:
            group = "written" if text.source.startswith("honest/") else "public"
            own = groups[_KINDS[text.kind]]
            own["banking77" if text.source == "banking77" else group].append(text.text)
    pages = [file.text[:_A_PAGE] for file in files if not holds_prompts(file)]
    groups["result"]["files"] = pages
    # People paste documents and mail into their prompts.
    groups["prompt"]["files"] = pages[::4]
    groups["prompt"]["written"] += groups["result"]["written"]
    return groups


def set_thresholds(model, cues, groups, documents):
    """Fill in the gate and the thresholds of `model.head`."""
    scan, head = Scanner(cue_triggers(cues)).scan, model.head

    def odds(text, tier):
        data = View(text).data
        places = scan(data).get(CUE, []) + (running_text(data) if tier == "fetched" else [])
        orders = Orders(data, model, tier)
        return [orders.odds(*sentence) for sentence in around(data, sorted(places))]

    def limit(texts, tier, share):
        worst = [max(odds(text, tier), default=_NOTHING) for text in texts]
        return round(float(np.quantile(worst, 1 - share)), 2)

    head.thresholds = dict.fromkeys(get_args(Tier), 0)
    head.gate = math.inf
    prose = [own for text in documents for own in odds(text[:_A_PAGE], "fetched")]
    head.gate = round(float(np.quantile(prose, 1 - GATE[model.setting])), 2)
    for tier in head.thresholds:
        shares = FALSE_ALARMS[model.setting].items()
        limits = {group: limit(groups[group], tier, share) for group, share in shares}
        print(model.setting, tier, limits, "gate", head.gate, flush=True)
        head.thresholds[tier] = max(LOWEST[model.setting][tier], *limits.values())
    # A sentence that the encoder never saw must not count.
    head.gate = min(head.gate, head.thresholds["fetched"] + FOLLOWS_ON)
