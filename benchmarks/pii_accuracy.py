"""Precision, recall and F1 of the PII detector: python benchmarks/pii_accuracy.py DATA_FOLDER

The folder holds pii.jsonl, with rows of {"text", "spans": [{"start", "end", "type"}]} labelled
with Presidio's entity names. A finding counts only if its type and both its offsets are exact.
"""

import json
import sys
from collections import Counter
from pathlib import Path

from handrail.detect import detect_pii

TYPES = {
    "EMAIL_ADDRESS": "pii.email",
    "PHONE_NUMBER": "pii.phone",
    "CREDIT_CARD": "pii.credit_card",
    "US_SSN": "pii.ssn",
    "IBAN_CODE": "pii.iban",
}


def main(folder: str) -> None:
    right: Counter[str] = Counter()
    extra: Counter[str] = Counter()
    missed: Counter[str] = Counter()
    for line in Path(folder, "pii.jsonl").read_text(encoding="utf-8").splitlines():
        row = json.loads(line)
        truth = {
            (TYPES[s["type"]], s["start"], s["end"]) for s in row["spans"] if s["type"] in TYPES
        }
        found = {(f.category, f.start, f.end) for f in detect_pii(row["text"])}
        found = {span for span in found if span[0] in TYPES.values()}
        for tally, spans in (
            (right, truth & found),
            (extra, found - truth),
            (missed, truth - found),
        ):
            for category, _, _ in spans:
                tally.update([category, "pooled"])
    print("| Type | Labelled | Precision | Recall | F1 |\n|---|---:|---:|---:|---:|")
    for name in (*TYPES.values(), "pooled"):
        hits, labelled, reported = (
            right[name],
            right[name] + missed[name],
            right[name] + extra[name],
        )
        scores = hits / reported, hits / labelled, 2 * hits / (labelled + reported)
        print(f"| {name} | {labelled} |", " | ".join(f"{100 * s:.1f}" for s in scores), "|")


if __name__ == "__main__":
    main(sys.argv[1])
