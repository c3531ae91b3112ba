"""The shim's own CPU time, over a driver that does nothing. No GPU is used or simulated.

A figure is the preloaded run less the bare run of the same program, with default settings.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

sys.path.append(str(Path(__file__).resolve().parents[1] / "gpu"))

from card import bare_environment, shim_in


class Shape(NamedTuple):
    """The arguments of overhead/hits.c."""

    frames: int = 8
    live: int = 100
    spread: int = 32
    sites: int = 1


LIVE = (100, 10_000, 1_000_000)
GROUPS = {
    "depth": [Shape(frames=frames) for frames in (8, 40)],
    "live": [Shape(live=live) for live in LIVE],
    "scattered": [Shape(live=live, spread=live) for live in LIVE],
    "sites": [Shape(sites=sites) for sites in (10, 100, 1000, 10_000)],
}
CALLS = ("malloc", "free", "pair")


def verdict(figure, limit, text):
    print(f"  {'met' if figure <= limit else 'MISSED':8}{text}")


def run_hits(program, shape, environment):
    command = [program, *map(str, shape)]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
    if done.returncode != 0:
        sys.exit(f"{program} ended with status {done.returncode}:\n{done.stderr[-1000:]}")
    return json.loads(done.stdout)


def measure(program, shape, environments, rounds):
    runs = [[run_hits(program, shape, each) for each in environments] for _ in range(rounds)]
    if misses := max(shim["misses"] for _, shim in runs):
        sys.exit(f"{shape}: {misses} calls reached the driver, so these are not a hit's times")
    extra = {key: [shim[key] - bare[key] for bare, shim in runs] for key in (*CALLS, "bytes")}
    figures = {key: statistics.median(values) for key, values in extra.items()}
    cells = [f"{figures[key]:.0f} ({min(extra[key]):.0f}-{max(extra[key]):.0f})" for key in CALLS]
    print("".join(f"{cell:>9}" for cell in shape) + "".join(f"{cell:>17}" for cell in cells))
    return figures


def judge(name, figures):
    if name == "depth":
        for call, subject in (("malloc", "a hit"), ("pair", "a hit and its free")):
            worst = max(each[call] for each in figures)
            verdict(worst, 60, f"{subject}: {worst:.0f} ns (at most 60)")
        return
    growth = max(each["pair"] for each in figures) / figures[0]["pair"]
    verdict(growth, 2, f"the slowest pair takes {growth:.2f}x the first (at most 2x)")
    if name == "live":
        size = figures[-1]["bytes"]
        verdict(size, 128, f"{size:.0f} resident bytes a block at {LIVE[-1]} (at most 128)")


def time_process(path, environment):
    start = time.perf_counter()
    os.waitpid(os.posix_spawn(path, [path], environment), 0)
    return time.perf_counter() - start


def start_up(environments, rounds):
    true = shutil.which("true")
    runs = [[time_process(true, each) for each in environments] for _ in range(100 * rounds)]
    low, middle, high = statistics.quantiles([(shim - bare) * 1e3 for bare, shim in runs], n=4)
    text = f"{middle:.2f} ms (quartiles {low:.2f} to {high:.2f}) added to `true` (at most 1)"
    verdict(middle, 1, text)


def processor():
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, os.uname().machine)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"), metavar="DIR")
    parser.add_argument("--rounds", type=int, default=3, metavar="N")
    parser.add_argument("--only", choices=[*GROUPS, "start"], action="append")
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds must be positive")
    program = options.build.resolve() / "tests/bench/overhead/hits"
    if not program.exists():
        sys.exit(f"{program} is missing: run `ninja -C {options.build} overhead-programs`")

    sys.stdout.reconfigure(line_buffering=True)
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    bare = bare_environment()
    bare["LD_LIBRARY_PATH"] = f"{program.parent}:{bare.get('LD_LIBRARY_PATH', '')}".rstrip(":")
    environments = (bare, bare | {"LD_PRELOAD": str(shim_in(options.build))})
    print(f"CPU time of the shim alone, in ns: median (range) of {options.rounds}; {processor()}")
    for name in options.only or [*GROUPS, "start"]:
        print(f"\n{name}")
        if name == "start":
            start_up(environments, options.rounds)
            continue
        print("".join(f"{x:>9}" for x in Shape._fields) + "".join(f"{x:>17}" for x in CALLS))
        judge(name, [measure(program, each, environments, options.rounds) for each in GROUPS[name]])


if __name__ == "__main__":
    main()
