"""Times unmodified CUDA programs bare and preloaded, beside pools that need a source change.

Each figure is the median of the rounds, with the fastest and slowest in brackets. The exit status
is 1 if a side failed to run, and 77 without a card; a missed target is printed, but is no failure.
"""

import argparse
import fnmatch
import sys
import time
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "gpu"))

import measure
from card import has_card
from rows import ROWS, SIDES
from table import print_result, print_summary
from workers import Crew, WorkerError


def chooser(names):
    def choose(text):
        patterns = text.split(",")
        for pattern in patterns:
            if not fnmatch.filter(names, pattern):
                raise argparse.ArgumentTypeError(f"'{pattern}' is none of {', '.join(names)}")
        return [name for name in names if any(fnmatch.fnmatch(name, each) for each in patterns)]

    return choose


def setting(text):
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"'{text}' is not NAME=VALUE")
    return name, value


def parse_arguments():
    names = [row.name for row in ROWS]
    parser = argparse.ArgumentParser(description=__doc__, epilog="rows: " + " ".join(names))
    add = parser.add_argument
    add("--build", type=Path, default=Path("build"), metavar="DIR", help="the build folder")
    add("--only", type=chooser(names), default=names, metavar="ROWS", help="as in pair,growing*")
    add("--sides", type=chooser(SIDES), default=SIDES, help="any of " + ",".join(SIDES))
    add("--rounds", type=int, default=5, metavar="N", help="turns that each side takes (5)")
    add("--scale", type=float, default=1, metavar="X", help="multiplies every time box (1)")
    add("--set", type=setting, action="append", default=[], help="NAME=VALUE, when preloaded")
    options = parser.parse_args()
    if options.rounds < 1 or not options.scale > 0:
        parser.error("--rounds and --scale must be positive")
    return options


def describe_machine(crew, options):
    greeting = crew.worker("bare").wait_until_ready()
    version = Path("/sys/module/nvidia/version")
    driver = version.read_text().strip() if version.exists() else "of unknown version"
    print(f"{greeting['card']}, driver {driver} (CUDA {greeting['cuda']}), {options.rounds} rounds")
    print("settings:", " ".join(map("=".join, options.set)) or "default")
    for side in options.sides:
        if not crew.has(side):
            print(f"{side} is not installed, and is left out")


def run_row(row, crew, options):
    start, result = time.monotonic(), measure.Result(row)
    sides = [side for side in row.sides if side in options.sides and crew.has(side)]
    if sides:
        getattr(measure, row.method)(result, crew, sides, options)
    print_result(result, time.monotonic() - start)
    return result


def main():
    options = parse_arguments()
    sys.stdout.reconfigure(line_buffering=True)
    if not has_card():
        print("The benchmark needs an NVIDIA card and its driver; none was found.")
        return 77
    crew = Crew(options.build.resolve(), dict(options.set))
    for needed in (crew.shim, crew.programs / "worker", crew.programs / "once"):
        if not needed.exists():
            sys.exit(f"{needed} is missing: run `ninja -C {options.build} bench-programs`")
    try:
        describe_machine(crew, options)
        results = [run_row(row, crew, options) for row in ROWS if row.name in options.only]
    except WorkerError as error:
        sys.exit(f"The worker cannot start: {error}")
    finally:
        crew.dismiss(SIDES)
    print_summary(results)
    return 1 if any(result.errors for result in results) else 0


if __name__ == "__main__":
    sys.exit(main())
