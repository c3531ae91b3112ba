"""How each sort of row is measured. A side that fails drops out, and the others go on."""

import importlib.util
import json
import statistics
import subprocess
import tempfile
import threading
import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from rows import PRELOADED, Row
from workers import REPLY_TIMEOUT, START_TIMEOUT, WorkerError, stop_all

ENDLESS = 1 << 60
CHURN_MEMORY_STEPS = 20000


@dataclass
class Result:
    row: Row
    samples: dict = field(default_factory=dict)  # side: [{"steps", "seconds"}], one a round
    memory: dict = field(default_factory=dict)  # side: {"steps", "held", "live", "account"?}
    answers: dict = field(default_factory=dict)  # side: what it computed
    errors: dict = field(default_factory=dict)
    notes: list = field(default_factory=list)

    def add(self, side, sample):
        if sample:
            self.samples.setdefault(side, []).append(sample)

    def times(self, side):
        return [sample["seconds"] / sample["steps"] for sample in self.samples[side]]

    def time(self, side):
        """The median round; but a sequence counts whole, so that its cold start is not dropped."""
        if self.row.method != "sequence":
            return statistics.median(self.times(side))
        samples = self.samples[side]
        return sum(each["seconds"] for each in samples) / sum(each["steps"] for each in samples)

    def ask(self, side, worker, *words, timeout=REPLY_TIMEOUT):
        if side in self.errors:
            return None
        try:
            return worker.ask(*words, timeout=timeout)
        except WorkerError as error:
            self.errors[side] = str(error)
            self.samples.pop(side, None)
            return None


def in_turn(sides, round_number):
    sides = list(sides)
    return sides[::-1] if round_number % 2 else sides


def open_all(result, workers):
    """Returns only once every worker has started, so that none disturbs another's turn."""
    for side, worker in workers.items():
        reply = result.ask(side, worker, "open", result.row.spec(side), timeout=START_TIMEOUT)
        if reply and "result" in reply:
            result.answers[side] = reply["result"]


def close_all(result, workers):
    for side, worker in workers.items():
        result.ask(side, worker, "close")


def take_turn(result, side, worker, seconds):
    result.ask(side, worker, "run", ENDLESS, seconds / 3)  # wakes the core and the card
    yield side, result.ask(side, worker, "run", ENDLESS, seconds)
    if side == "shim" and any(target.other == "floor" for target in result.row.targets):
        yield "floor", result.ask(side, worker, "floor", ENDLESS, seconds)


def take_round(result, workers, number, seconds):
    """In short slices, so that every side meets the same drift in the machine's speed."""
    totals = defaultdict(Counter)
    for turn in range(result.row.slices):
        for side in in_turn(workers, number + turn):
            for name, sample in take_turn(result, side, workers[side], seconds / result.row.slices):
                totals[name].update(sample)
    for name, sample in totals.items():
        if name not in result.errors:
            result.add(name, sample)


def take_turns(result, workers, options):
    open_all(result, workers)
    for side, worker in workers.items():
        result.ask(side, worker, "run", result.row.warm_steps, 2)
    for number in range(options.rounds):
        take_round(result, workers, number, result.row.seconds * options.scale)
    close_all(result, workers)


def steady(result, crew, sides, options):
    take_turns(result, {side: crew.worker(side) for side in sides}, options)


def replay_bare_turns(result, workers, options):
    """The first side's time box sets each round's length, and the rest serve the same requests."""
    row, left = result.row, result.row.length
    leader, *others = workers
    open_all(result, workers)
    for rounds_left in range(options.rounds, 0, -1):
        seconds = row.seconds * options.scale / options.rounds
        steps = max(left // rounds_left, 1)
        led = result.ask(leader, workers[leader], "run", steps, seconds, timeout=30 + seconds)
        if not led:
            break
        result.add(leader, led)
        left -= led["steps"]
        for side in others:
            result.add(side, result.ask(side, workers[side], "run", led["steps"], 1e9))
    result.notes.append(f"the same {row.length - left} requests on every side")
    close_all(result, workers)
    return row.length - left


def read_account(path, kind):
    try:
        accounts = json.loads(path.read_text())["accounts"]
    except (OSError, ValueError):
        return None
    return next((account for account in accounts if account["kind"] == kind), None)


def from_cold(result, crew, sides, options, timed):
    """Times a row in new preloaded processes, then runs it again for memory, one side at a time.

    Reading the card's memory is slow and sees every process, so it cannot share the timed run.
    """
    row = result.row
    crew.dismiss(PRELOADED)
    with tempfile.TemporaryDirectory() as folder:
        reports = {side: Path(folder, f"{side}.json") for side in sides if side in PRELOADED}
        metered = {
            side: crew.fresh(side, POOLSHIM_JSON=str(reports[side]))
            for side in row.memory_sides
            if side in reports
        }
        try:
            workers = {side: crew.worker(side) for side in sides}
            for side, worker in metered.items():
                result.ask(side, worker, "close")
            steps = timed(result, workers, options) or CHURN_MEMORY_STEPS
            crew.dismiss(PRELOADED)
            for side in row.memory_sides:
                if side in workers and side not in result.errors:
                    worker = metered.get(side, workers[side])
                    read_memory(result, side, worker, steps, options, reports.get(side))
        finally:
            stop_all(metered.values())


def read_memory(result, side, worker, steps, options, report):
    row = result.row
    seconds = (row.seconds if row.pinned else 0.7) * options.scale
    try:
        memory = worker.ask("memory", row.spec(side), steps, seconds, timeout=30 + seconds)
    except WorkerError as error:
        result.errors[f"{side}'s memory"] = str(error)
        return
    if report:
        worker.stop()
        memory["account"] = read_account(report, "pinned" if row.pinned else "device")
    result.memory[side] = memory
    if memory["held"] < memory["live"] / 2:
        result.errors[f"{side}'s memory"] = "the meter shows less than was live"


def churn(result, crew, sides, options):
    from_cold(result, crew, sides, options, take_turns)


def sequence(result, crew, sides, options):
    from_cold(result, crew, sides, options, replay_bare_turns)


def framework(result, crew, sides, options):
    name = result.row.workload
    if not importlib.util.find_spec(name):
        result.notes.append(f"skipped: {name} is not installed")
        return
    workers = {side: crew.framework(side, name) for side in sides}
    try:
        take_turns(result, workers, options)
    finally:
        stop_all(workers.values())


def run_once(command, environment):
    """The time limit is a timer: subprocess's own polls for the exit, up to 50 ms apart."""
    start = time.perf_counter()
    with subprocess.Popen(
        command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        time_limit = threading.Timer(30, process.kill)
        time_limit.start()
        output, errors = process.communicate()
        seconds = time.perf_counter() - start
        time_limit.cancel()
    if process.returncode != 0:
        raise WorkerError(f"ended with status {process.returncode}: {errors[-600:]}")
    return {"steps": 1, "seconds": seconds, **json.loads(output)}


def once(result, crew, sides, options):
    command = [crew.programs / "once", *result.row.workload.split()]
    for number in range(options.rounds):
        for side in in_turn(sides, number):
            try:
                result.add(side, run_once(command, crew.environment(side)))
            except WorkerError as error:
                result.errors[side] = str(error)
                return
    for side, samples in result.samples.items():
        start = statistics.median(each["start"] for each in samples)
        work = statistics.median(each["work"] for each in samples)
        rest = statistics.median(each["seconds"] - each["start"] - each["work"] for each in samples)
        result.notes.append(
            f"{side}: starting CUDA {start * 1e3:.1f} ms, own work {work * 1e3:.1f} ms, "
            f"loading and exit {rest * 1e3:.1f} ms"
        )
