"""Long-lived processes, one a side, that take turns on command (see worker/main.cpp)."""

import contextlib
import importlib.util
import json
import select
import subprocess
import sys
import tempfile
from pathlib import Path

from card import bare_environment, shim_in
from rows import PRELOADED

START_TIMEOUT, REPLY_TIMEOUT, EXIT_TIMEOUT = 90, 30, 15


class WorkerError(Exception):
    pass


class Worker:
    def __init__(self, command, environment):
        self.log = tempfile.TemporaryFile()  # noqa: SIM115 (lives as long as the worker)
        self.process = subprocess.Popen(
            command,
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.log,
            bufsize=0,
        )
        self.greeting = None

    def wait_until_ready(self):
        if self.greeting is None:
            self.greeting = self.reply(START_TIMEOUT)
        return self.greeting

    def ask(self, *words, timeout=REPLY_TIMEOUT):
        self.wait_until_ready()
        with contextlib.suppress(BrokenPipeError):  # reply() says why it ended
            self.process.stdin.write(" ".join(map(str, words)).encode() + b"\n")
        return self.reply(timeout)

    def reply(self, timeout):
        if not select.select([self.process.stdout], [], [], timeout)[0]:
            self.process.kill()
            self.process.wait()
            raise WorkerError(f"no answer in {timeout} s")
        line = self.process.stdout.readline().decode(errors="replace").strip()
        if line.startswith("{"):
            return json.loads(line)
        raise WorkerError(line or self.last_words())

    def last_words(self):
        self.stop()
        self.log.seek(0)
        said = self.log.read().decode(errors="replace").strip()
        return f"ended with status {self.process.returncode}: {said[-600:]}"

    def alive(self):
        return self.process.poll() is None

    def stop(self):
        self.process.stdin.close()
        try:
            self.process.wait(EXIT_TIMEOUT)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()


def stop_all(workers):
    workers = list(workers)
    for worker in workers:
        worker.process.stdin.close()
    for worker in workers:
        worker.stop()


def torch_library():
    package = importlib.util.find_spec("torch")
    return Path(package.origin).parent / "lib/libtorch_cuda.so" if package else None


class Crew:
    """Starts workers, and keeps those that can serve several rows."""

    def __init__(self, build, settings):
        self.programs = build / "tests/bench"
        self.shim = shim_in(build)
        self.settings = settings
        self.libraries = {"rmm": self.programs / "rmm_plugin.so", "torch": torch_library()}
        self.kept = {}

    def has(self, side):
        if side not in self.libraries:
            return True
        return self.libraries[side] is not None and self.libraries[side].exists()

    def environment(self, side, **extra):
        if side not in PRELOADED:
            return bare_environment()
        shim = {"LD_PRELOAD": str(self.shim), **self.settings, **PRELOADED[side], **extra}
        return bare_environment() | shim

    def fresh(self, side, **extra):
        library = [self.libraries[side]] if side in self.libraries else []
        return Worker([self.programs / "worker", *library], self.environment(side, **extra))

    def framework(self, side, name):
        pool = "on" if side == "own" else "off"
        script = Path(__file__).with_name("frameworks.py")
        return Worker([sys.executable, script, name, pool], self.environment(side))

    def worker(self, side):
        if side not in self.kept or not self.kept[side].alive():
            self.kept[side] = self.fresh(side)
        return self.kept[side]

    def dismiss(self, sides):
        stop_all(self.kept.pop(side) for side in list(sides) if side in self.kept)
