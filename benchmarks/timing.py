"""How every benchmark here takes its figures."""

import gc
import platform
import statistics
import time
from importlib.metadata import version


def race(contenders, rounds):
    """Median microseconds an input, for each contender.

    `rounds` yields lists of inputs. Contenders take turns on each list, so that all meet the same
    inputs and the same noise. The first list only warms them up.
    """
    times = {name: [] for name in contenders}
    for inputs in rounds:
        for name, work in contenders.items():
            gc.collect()
            started = time.perf_counter()
            for item in inputs:
                work(item)
            times[name].append((time.perf_counter() - started) / len(inputs) * 1e6)
    return {name: statistics.median(own[1:]) for name, own in times.items()}


def print_header(packages, columns):
    listed = ", ".join(f"{name} {version(name)}" for name in packages)
    print(f"Python {platform.python_version()} on {platform.machine()}; {listed}\n")
    print_row(columns)
    print("|---" * len(columns) + "|")


def print_row(cells):
    shown = (
        f"{cell:,.{0 if cell >= 100 else 1}f}" if isinstance(cell, float) else cell
        for cell in cells
    )
    print("|", " | ".join(map(str, shown)), "|", flush=True)
