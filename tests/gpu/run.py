"""Runs ordinary CUDA programs bare and preloaded, and checks their results and the reports.

The exit status is 1 if a case failed, and 77 if all were skipped.
"""

import argparse
import fnmatch
import os
import sys
import tempfile
import textwrap
import time
import traceback
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from card import has_card, shim_in
from cases import ALONE, CASES
from trial import Failed, Skipped, Trial


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--build", type=Path, default=Path("build"), metavar="DIR", help="the build folder")
    add("--jobs", type=int, default=max(len(os.sched_getaffinity(0)) // 2, 1), metavar="N")
    add("--keep", type=Path, metavar="DIR", help="save every run's output and JSON report there")
    add("--timeout", type=float, default=120, metavar="SECONDS", help="for each case (120)")
    add("--list", action="store_true", help="print the cases' names")
    add("names", nargs="*", default=["*"], help="cases to run; wildcards work (all)")
    options = parser.parse_args()
    for pattern in options.names:
        if not fnmatch.filter(CASES, pattern):
            parser.error(f"no case is called '{pattern}'; see --list")
    if options.jobs < 1:
        parser.error("--jobs must be positive")
    return options


def judge(trial):
    try:
        CASES[trial.name](trial)
    except Skipped as reason:
        return "skipped", str(reason)
    except Failed as reason:
        return "failed", f"{reason}\n{trial.last_stderr[-1500:]}"
    except Exception:
        return "failed", traceback.format_exc(limit=-3)
    return "passed", ""


def run_case(name, options, folder):
    start = time.monotonic()
    outcome, detail = judge(Trial(name, options.build.resolve(), folder, options.timeout))
    heading = f"{outcome:8}{name} [{time.monotonic() - start:.1f} s]"
    sys.stdout.write(f"{heading}\n{textwrap.indent(detail.strip(), '    ')}".rstrip() + "\n")
    sys.stdout.flush()
    return outcome


def run_cases(names, options, folder):
    together = [name for name in names if name not in ALONE]
    with ThreadPoolExecutor(options.jobs) as pool:
        outcomes = list(pool.map(lambda name: run_case(name, options, folder), together))
    return Counter(outcomes + [run_case(name, options, folder) for name in names if name in ALONE])


def main():
    options = parse_arguments()
    names = [name for name in CASES if any(fnmatch.fnmatch(name, each) for each in options.names)]
    if options.list:
        print(*names, sep="\n")
        return 0
    if not has_card():
        print(f"skipped {', '.join(names)}: no NVIDIA card")
        return 77
    if not shim_in(options.build).exists():
        sys.exit(f"{shim_in(options.build)} is missing: run ninja, or pass --build")
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.keep or Path(scratch)).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        counts = run_cases(names, options, folder)
    print(", ".join(f"{counts[outcome]} {outcome}" for outcome in ("passed", "failed", "skipped")))
    return 1 if counts["failed"] else 0 if counts["passed"] else 77


if __name__ == "__main__":
    sys.exit(main())
