"""Runs the scenarios bare and preloaded, and compares the transcripts (see scenario.h).

On a real card the bare transcript is also compared with the simulated driver's.
"""

import argparse
import contextlib
import fnmatch
import os
import platform
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from transcript import Ending, Transcript, difference, judge_ending, split

SKIPPED = 77
VARIANTS = {
    "bare": {},
    "auto": {},
    "native": {"POOLSHIM_BACKING": "native"},
    "ordered": {"POOLSHIM_FREE": "ordered"},
    "mempool": {"POOLSHIM_BACKING": "mempool"},
    "observe": {"POOLSHIM_MODE": "observe"},
}
SANITIZER_OPTIONS = {
    "UBSAN_OPTIONS": "halt_on_error=1:print_stacktrace=1",
    "TSAN_OPTIONS": f"suppressions='{Path(__file__).resolve().parent}/thread_sanitizer.supp'",
    # Older leak checkers misjudge the size of a dlopened library's thread-local storage, and crash.
    "ASAN_OPTIONS": "intercept_tls_get_addr=0",
}


@dataclass(frozen=True)
class Scenario:
    name: str
    environment: str
    preload: str
    only: str
    skip: str
    traits: str

    def has(self, trait: str) -> bool:
        return trait in self.traits.split()


@dataclass
class Job:
    """Scenarios for one process."""

    driver: str
    variant: str
    scenarios: list[Scenario]

    def runs_alone(self) -> bool:
        return self.driver == "real" and self.scenarios[0].has("whole_card")


Results = dict[tuple[str, str, str], Transcript]  # by scenario, driver and variant


def sanitizer_runtimes(library: Path) -> list[str]:
    """A sanitized shim needs its runtime loaded before it."""
    listing = subprocess.run(["ldd", library], capture_output=True, text=True, check=False).stdout
    return [line.split()[2] for line in listing.splitlines() if "san.so" in line]


class Runner:
    def __init__(self, build: Path, timeout: float, emulator: str) -> None:
        self.emulator = emulator.split()
        self.build = build
        self.timeout = timeout
        self.program = build / "tests/preload/scenarios"
        self.shim = build / "shim/libpoolshim.so"
        self.runtimes = sanitizer_runtimes(self.shim)
        # Older sanitizer runtimes cannot cope with a newer kernel's address randomisation.
        fixed_layout = self.runtimes and shutil.which("setarch")
        self.launcher = ["setarch", platform.machine(), "-R"] if fixed_layout else []

    def ask(self, option: str) -> subprocess.CompletedProcess[str]:
        command = self.command("", [option])
        return subprocess.run(command, capture_output=True, text=True, check=False)

    def scenarios(self) -> list[Scenario]:
        return [Scenario(*line.split("|")) for line in self.ask("--list").stdout.splitlines()]

    def environment(self, job: Job, folder: Path) -> dict[str, str]:
        ours = ("POOLSHIM_", "SIM_", "LD_PRELOAD")
        values = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
        values |= VARIANTS[job.variant]
        values |= {"SCENARIO_DRIVER": job.driver, "SCENARIO_VARIANT": job.variant}
        values |= {"POOLSHIM_JSON": f"{folder}/%p.json"} | SANITIZER_OPTIONS
        values |= dict(pair.split("=", 1) for pair in job.scenarios[0].environment.split())
        if job.driver == "sim":
            paths = [str(self.build / "tests/sim"), values.get("LD_LIBRARY_PATH")]
            values["LD_LIBRARY_PATH"] = ":".join(filter(None, paths))
        return values

    def preloads(self, job: Job) -> str:
        plugins = self.program.parent / "plugins"
        shim = [] if job.variant == "bare" else [str(self.shim)]
        paths = list(self.runtimes)
        for name in (job.scenarios[0].preload or "SHIM").split():
            paths += shim if name == "SHIM" else [f"{plugins / name}.so"]
        return ":".join(paths)

    def command(self, preloads: str, arguments: list[str]) -> list[str]:
        setter = [*self.emulator, "-E"] if self.emulator else [*self.launcher, "env"]
        return [*setter, f"LD_PRELOAD={preloads}", str(self.program), *arguments]

    def execute(self, job: Job, names: list[str], folder: Path) -> tuple[str, Ending]:
        limit = self.timeout + len(names) + (60 if job.scenarios[0].has("slow") else 0)
        with open(folder / "out", "wb") as out, open(folder / "err", "wb") as err:
            process = subprocess.Popen(
                self.command(self.preloads(job), names),
                env=self.environment(job, folder),
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                start_new_session=True,
            )
        try:
            status = process.wait(limit)
        except subprocess.TimeoutExpired:
            status = None
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        stdout, stderr = ((folder / name).read_text(errors="replace") for name in ("out", "err"))
        return stdout, Ending(status, stderr, folder)

    def run(self, job: Job) -> Results:
        """When a scenario ends the process, a new one takes up the rest."""
        results: Results = {}
        names = [scenario.name for scenario in job.scenarios]
        while names:
            with tempfile.TemporaryDirectory(prefix="poolshim-scenario-") as folder:
                stdout, ending = self.execute(job, names, Path(folder))
                begun = split(stdout) or {names[0]: Transcript()}
                judge_ending(list(begun.values())[-1], ending, job.variant != "bare")
            results |= {(name, job.driver, job.variant): each for name, each in begun.items()}
            names = names[len(begun) :]
        return results


def variants_of(scenario: Scenario, driver: str) -> list[str]:
    """A real card's time goes to the variants that are cheap there or that differ most."""
    usual = list(VARIANTS)
    if driver == "real":
        usual = usual[:4] if scenario.has("shares") else usual[:3]
    return [each for each in scenario.only.split() or usual if each not in scenario.skip.split()]


def plan(scenarios: list[Scenario], options: argparse.Namespace) -> list[Job]:
    jobs: dict[tuple[object, ...], Job] = {}
    for scenario in scenarios:
        shares = scenario.has("shares") and not scenario.has("simulated")
        together = shares and (options.driver == "real" or options.share_processes)
        group = scenario.has("whole_card") if together else scenario.name
        for variant in variants_of(scenario, options.driver):
            if options.variants and variant not in options.variants.split(","):
                continue
            job = jobs.setdefault((group, variant), Job(options.driver, variant, []))
            job.scenarios.append(scenario)
            if variant == "bare" and options.driver == "real":
                jobs[scenario.name, "sim"] = Job("sim", variant, [scenario])
    return sorted(
        jobs.values(), key=lambda job: (not job.scenarios[0].has("slow"), -len(job.scenarios))
    )


def findings(name: str, driver: str, results: Results) -> list[str]:
    """Variants that went wrong in the same way are named together."""
    bare = results.get((name, driver, "bare"), Transcript())
    labels: dict[tuple[str, ...], list[str]] = {}
    for (scenario, its_driver, variant), transcript in results.items():
        if scenario == name and (wrong := transcript.problems + difference(bare, transcript)):
            label = variant if its_driver == driver else "the simulation"
            labels.setdefault(tuple(wrong), []).append(label)
    lines = []
    for shown, variants in labels.items():
        lines += [f"  {', '.join(variants)}:", *(f"    {line}" for line in shown[:44])]
    return lines


def report(scenarios: list[Scenario], driver: str, results: Results) -> int:
    """Prints a line for each scenario. In a difference, - is the bare run and + the other."""
    failures = 0
    for scenario in scenarios:
        runs = {key[2]: each for key, each in results.items() if key[:2] == (scenario.name, driver)}
        wrong = findings(scenario.name, driver, results)
        skipped = [each.skipped for each in runs.values() if each.skipped]
        verdict = "FAIL" if wrong else "skip" if skipped or not runs else "ok  "
        print(
            verdict, scenario.name, f"({skipped[0] if skipped else ' '.join(runs) or 'no variant'})"
        )
        remarks = [f"  auto: {line}" for line in runs.get("auto", Transcript()).remarks]
        for line in wrong + remarks:
            print(line)
        failures += bool(wrong)
    return failures


def is_chosen(scenario: Scenario, options: argparse.Namespace) -> bool:
    def matches(pattern: str) -> bool:
        return fnmatch.fnmatch(scenario.name, pattern) or scenario.has(pattern)

    if scenario.name == "soak":
        return "soak" in options.names
    if options.driver == "real" and scenario.has("simulated"):
        return False
    if options.skip_slow and scenario.has("slow"):
        return False
    return not options.names or any(matches(pattern) for pattern in options.names)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True)
    parser.add_argument("--driver", choices=["sim", "real"], default="sim")
    parser.add_argument("--jobs", type=int, default=min(8, 2 * (os.cpu_count() or 1)))
    parser.add_argument("--skip-slow", action="store_true")
    parser.add_argument("--variants", help="some of " + ",".join(VARIANTS))
    parser.add_argument("--timeout", type=float, default=20, help="seconds for one process")
    parser.add_argument("--emulator", default="", help="the qemu command for a cross build")
    parser.add_argument("--share-processes", action="store_true", help="as on a real card")
    parser.add_argument(
        "names",
        nargs="*",
        help="scenarios, patterns, or a trait: stress, whole_card, shares, simulated, slow, or a "
        "file such as capture.c. "
        "The 60 s soak runs only when named.",
    )
    return parser.parse_args()


def main() -> int:
    options = parse_arguments()
    runner = Runner(options.build.resolve(), options.timeout, options.emulator)
    for needed in (runner.program, runner.shim, runner.build / "tests/sim/libcuda.so.1"):
        if not needed.exists():
            sys.exit(f"{needed} is missing: build the target preload-programs")
    if options.driver == "real" and runner.ask("--probe").returncode:
        print("skipped: no usable GPU")
        return SKIPPED
    scenarios = [each for each in runner.scenarios() if is_chosen(each, options)]
    if not scenarios:
        sys.exit(f"no scenario matches {' '.join(options.names)}")
    jobs = plan(scenarios, options)
    results: Results = {}
    start = time.monotonic()
    with ThreadPoolExecutor(options.jobs) as workers:
        for found in workers.map(runner.run, [job for job in jobs if not job.runs_alone()]):
            results |= found
    for job in filter(Job.runs_alone, jobs):
        results |= runner.run(job)
    failures = report(scenarios, options.driver, results)
    elapsed = time.monotonic() - start
    print(
        f"{failures} of {len(scenarios)} failed on the {options.driver} driver, in {elapsed:.0f} s"
    )
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
