"""What one scenario printed in one process, and whether that is what it should have."""

import difflib
import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass
class Transcript:
    lines: list[str] = field(default_factory=list)
    expectations: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    skipped: str = ""
    passed: bool = False


@dataclass
class Ending:
    status: int | None  # None: it timed out
    stderr: str
    folder: Path


def split(stdout: str) -> dict[str, Transcript]:
    """The transcripts of the scenarios that began, in order."""
    found: dict[str, Transcript] = {}
    current = Transcript()
    for line in stdout.splitlines():
        if line.startswith("> begin "):
            current = found[line.removeprefix("> begin ")] = Transcript()
        elif line == "> passed":
            current.passed = True
        elif line.startswith("# say "):
            current.remarks.append(line.removeprefix("# say "))
        elif line.startswith("# "):
            current.expectations.append(line[2:])
        elif line.startswith("! "):
            current.problems.append(line[2:])
        elif line.startswith("? "):
            current.skipped = line[2:]
        else:
            current.lines.append(line)
    return found


def pairs(text: str) -> dict[str, str]:
    return dict(pair.split("=", 1) for pair in text.split())


def matches(row: dict[str, Any], key: str, value: str) -> bool:
    if key == "through":
        return any(re.split("[ +]", frame)[0] == value for frame in row["stack"])
    return str(row[key]) == value


def check_rows(table: str, wanted: str, folder: Path) -> str | None:
    reports = list(folder.glob("*.json"))
    if len(reports) != 1:
        return f"{len(reports)} JSON reports"
    filters, totals = (pairs(half) for half in wanted.split(":"))
    rows = json.loads(reports[0].read_text())[table]
    rows = [row for row in rows if all(matches(row, *wish) for wish in filters.items())]
    found = {key: str(sum(1 if key == "rows" else row[key] for row in rows)) for key in totals}
    return None if found == totals else " ".join(f"{key}={value}" for key, value in found.items())


def check_expectation(expectation: str, ending: Ending) -> str | None:
    """What was found instead, or None."""
    subject, _, wanted = expectation.partition(" ")
    if subject in ("account", "sites"):
        return check_rows("accounts" if subject == "account" else subject, wanted, ending.folder)
    count, _, text = wanted.partition(" ")
    text = {"reports": "poolshim report", "stderr": text}[subject]
    lines = [line for line in ending.stderr.splitlines() if text in line]
    return None if len(lines) == int(count) else f"{len(lines)} such lines"


def judge_ending(transcript: Transcript, ending: Ending, preloaded: bool) -> None:
    """Adds to the last scenario of a process whatever was wrong with how the process ended."""
    if transcript.skipped or transcript.problems:
        return
    statuses = [each for each in transcript.expectations if each.startswith("status ")]
    wanted = int(statuses[0].split()[1]) if statuses else 0
    if ending.status != wanted or not transcript.passed:
        how = "timed out" if ending.status is None else f"ended with status {ending.status}"
        transcript.problems += [how, *transcript.lines[-2:], *ending.stderr.splitlines()[:40]]
        return
    for expectation in transcript.expectations:
        if preloaded and expectation not in statuses:
            found = check_expectation(expectation, ending)
            if found:
                transcript.problems.append(f"expected {expectation}; found {found}")


def difference(reference: Transcript, other: Transcript) -> list[str]:
    """Empty if either broke off, since that is reported in its own right."""
    if not (reference.passed and other.passed):
        return []
    changes = difflib.unified_diff(reference.lines, other.lines, n=0, lineterm="")
    distinct = dict.fromkeys(line for line in changes if not line.startswith(("---", "+++", "@@")))
    return [line for sign in "-+" for line in [each for each in distinct if each[0] == sign][:8]]
