"""What the detectors find in installed source code: python benchmarks/false_alarms.py [--list]

It reads the standard library and this environment's packages. Authors' addresses and test fixtures
are real findings, so the list is for reading, not for counting.
"""

import sys
import sysconfig
from collections import defaultdict
from pathlib import Path

from handrail.detect import detect_pii, detect_secrets

SUFFIXES = {".py", ".pyi", ".json", ".lock", ".toml", ".cfg", ".js", ".c", ".h"}


def main(*flags):
    found, size = defaultdict(dict), 0
    roots = {Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib")}
    for path in {path for root in roots for path in root.rglob("*")}:
        if path.is_file() and (path.suffix in SUFFIXES or path.name == "RECORD"):
            text = path.read_text(encoding="utf-8", errors="replace")
            size += len(text)
            for finding in detect_pii(text) + detect_secrets(text):
                around = text[max(finding.start - 40, 0) : finding.end + 10][:160]
                found[finding.category][finding.value] = f"{path.name}: {around!r}"
    print(f"Distinct values in {size / 1e6:.0f} MB")
    for category, values in sorted(found.items()):
        print(f"{category}: {len(values)}")
        for line in sorted(values.values()) if "--list" in flags else ():
            print(f"    {line}")


if __name__ == "__main__":
    main(*sys.argv[1:])
