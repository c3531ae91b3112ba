"""Sums Meson's JSON test logs into one line. A log that is missing or empty counts as a failure."""

import json
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

OUTCOMES = {"OK": "passed", "EXPECTEDFAIL": "passed", "SKIP": "skipped"}


def outcomes(log: Path) -> Iterator[tuple[str, str]]:
    lines = log.read_text().splitlines() if log.exists() else []
    folder = log.parents[1].name
    if not lines:
        yield "failed", f"{folder}: no test ran"
    for test in map(json.loads, lines):
        yield OUTCOMES.get(test["result"], "failed"), f"{folder}: {test['name']}"


def main(logs: list[str]) -> int:
    results = [result for log in logs for result in outcomes(Path(log))]
    for outcome, name in results:
        if outcome == "failed":
            print(f"FAILED {name}")
    counts = Counter(outcome for outcome, _ in results)
    print(", ".join(f"{counts[outcome]} {outcome}" for outcome in ("passed", "failed", "skipped")))
    return 1 if counts["failed"] else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
