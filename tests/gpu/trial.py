"""Runs one case's programs, bare and preloaded, and reads what the shim reported."""

import contextlib
import importlib.util
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import zip_longest
from pathlib import Path

from card import bare_environment, shim_in

SOURCES = Path(__file__).resolve().parent / "programs"


class Skipped(Exception):
    pass


class Failed(Exception):
    pass


def expect(got, wanted, what):
    if got != wanted:
        raise Failed(f"{what}: got {got!r}, wanted {wanted!r}")


def expect_at_least(got, least, what):
    if got < least:
        raise Failed(f"{what}: got {got!r}, wanted at least {least!r}")


def total(records, counter):
    return sum(record[counter] for record in records)


def marked_line(source, mark):
    lines = (SOURCES / source).read_text().splitlines()
    return next(n for n, line in enumerate(lines, 1) if f"/* site: {mark} */" in line)


def sites_at(sites, source, mark):
    """The sites on the line of `source` that carries the comment `site: MARK`."""
    line = marked_line(source, mark)
    found = [each for each in sites if place(each) == f"{source}:{line}"]
    if not found:
        known = sorted({f"{each['function']} {place(each)}" for each in sites})
        raise Failed(f"no site at {source}:{line} ({mark}), only {known[:12]}")
    return found


def place(site):
    return f"{Path(site.get('file') or '?').name}:{site.get('line')}"


@dataclass
class Run:
    status: int
    stdout: str
    stderr: str
    report_paths: list = field(default_factory=list)

    @property
    def results(self):
        return [line for line in self.stdout.splitlines() if not line.startswith("time:")]

    @property
    def reports(self):
        return [json.loads(path.read_text()) for path in self.report_paths]

    @property
    def report(self):
        expect(len(self.report_paths), 1, "JSON reports")
        return self.reports[0]

    def count(self, kind, counter="calls"):
        return total((each for each in self.report["accounts"] if each["kind"] == kind), counter)

    def sites(self, source, mark):
        return sites_at(self.report["sites"], source, mark)

    def notices(self, word):
        lines = self.stderr.splitlines()
        return [each for each in lines if each.startswith("poolshim:") and word in each.lower()]


def expect_same_results(bare, preloaded):
    expect_at_least(len(bare.results), 1, "lines printed")
    for number, (wanted, got) in enumerate(zip_longest(bare.results, preloaded.results), 1):
        expect(got, wanted, f"line {number} of the preloaded output")


def wheel_library_folders():
    """Where pip's NVIDIA wheels keep cuFFT and cuBLAS, for a machine whose toolkit lacks them."""
    package = importlib.util.find_spec("nvidia")
    roots = package.submodule_search_locations if package else []
    return [str(folder) for root in roots for folder in Path(root).glob("*/lib")]


class Trial:
    def __init__(self, name, build, folder, timeout):
        self.name, self.build, self.folder = name, build, folder
        self.deadline = time.monotonic() + timeout
        self.environment = bare_environment()
        self.last_stderr = ""

    def built(self, path):
        if not (self.build / path).exists():
            raise Skipped(f"{path} is not built")
        return self.build / path

    def program(self, name, *arguments):
        return [self.built(f"tests/gpu/{name}"), *arguments]

    def python(self, script, function, needs=()):
        for package in needs:
            if not importlib.util.find_spec(package):
                raise Skipped(f"{package} is not installed")
        return [sys.executable, SOURCES / script, function]

    def tool(self, name):
        folders = [self.environment.get("PATH", ""), "/usr/local/cuda/bin"]
        folders += map(str, Path("/opt/nvidia/nsight-compute").glob("*"))
        if not (found := shutil.which(name, path=":".join(folders))):
            raise Skipped(f"{name} is not installed")
        return found

    def add_wheel_libraries(self):
        folders = [self.environment.get("LD_LIBRARY_PATH"), *wheel_library_folders()]
        self.environment["LD_LIBRARY_PATH"] = ":".join(filter(None, folders))

    def run(self, command, label, status=0, **variables):
        """Keeps the output in files, which a straggling child cannot hold open as it can a pipe."""
        out, err = (self.folder / f"{self.name}.{label}.{stream}" for stream in ("out", "err"))
        with out.open("w") as stdout, err.open("w") as stderr:
            process = subprocess.Popen(
                command,
                env=self.environment | variables,
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
            )
        ended = self.wait(process)
        run = Run(ended, out.read_text(errors="replace"), err.read_text(errors="replace"))
        if label != "bare":
            self.last_stderr = run.stderr
        if ended == 77:
            raise Skipped(run.stderr.strip()[-200:] or "the program cannot run here")
        if status is not None and ended != status:
            said = f"{run.stdout[-400:]}\n{run.stderr[-1200:] if label == 'bare' else ''}"
            raise Failed(f"the {label} run ended with status {ended}\n{said.strip()}")
        return run

    def wait(self, process):
        try:
            return process.wait(max(self.deadline - time.monotonic(), 0))
        except subprocess.TimeoutExpired:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            return "'timed out'"

    def preloaded(self, command, label="shim", status=0, launcher=(), each="%p", **settings):
        """Only `command` is preloaded, not its `launcher`. `each` tells the reports apart."""
        pattern = f"{self.name}.{label}.*.json"
        for stale in self.folder.glob(pattern):
            stale.unlink()
        settings["LD_PRELOAD"] = shim_in(self.build)
        settings["POOLSHIM_JSON"] = self.folder / pattern.replace("*", each)
        assignments = [f"{name}={value}" for name, value in settings.items()]
        run = self.run([*launcher, "env", *assignments, *command], label, status)
        run.report_paths = sorted(self.folder.glob(pattern))
        return run

    def compare(self, command, reports=1, launcher=(), **settings):
        """Checks that both runs succeed and print the same. Returns the preloaded one."""
        with ThreadPoolExecutor(1) as beside:
            bare = beside.submit(self.run, [*launcher, *command], "bare")
            try:
                preloaded = self.preloaded(command, launcher=launcher, **settings)
            finally:
                bare = bare.result()  # its failure is the one to tell
        expect_same_results(bare, preloaded)
        expect(preloaded.stderr.count("poolshim report"), reports, "text reports")
        expect(len(preloaded.report_paths), reports, "JSON reports")
        return preloaded
