"""What `poolshim tune` shows and recommends."""

import contextlib
import os
import pty
import random
import re
import subprocess
import unittest

from support import COMMAND, FIXTURES, MIB, TestCase, environment, poolshim


def log(events, seconds_apart=0):
    """An RMM log of (action, block, size) events."""
    lines = ["Thread,Time,Action,Pointer,Size,Stream\n"]
    for index, (action, block, size) in enumerate(events):
        minutes, seconds = divmod(index * seconds_apart, 60)
        time = f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}.000000"
        lines.append(f"1,{time},{action},{block + 1:#x}00,{size},0x0\n")
    return "".join(lines)


def one_at_a_time(sizes):
    return [(action, 0, size) for size in sizes for action in ("allocate", "free")]


def churn(count, live=32):
    chance, sizes = random.Random(5), {}
    for _ in range(count):
        block = chance.randrange(live)
        if block in sizes:
            yield "free", block, sizes[block]
        sizes[block] = int(2 ** chance.uniform(10, 26))
        yield "allocate", block, sizes[block]


def exports(result):
    return dict(re.findall(r"^export (\w+)=(\S+)$", result.stdout, re.M))


def recommended(rows):
    (row,) = (row for row in rows if row["recommended"] == "1")
    return row


class Tune(TestCase):
    def test_the_environment_gives_the_current_settings(self):
        trace = self.write("t.csv", log(one_at_a_time([4 * MIB] * 10), seconds_apart=1))
        for variables, hits in [
            ({}, "9"),
            ({"POOLSHIM_MAX_CACHED": "3M"}, "0"),
            ({"POOLSHIM_MAX_CACHED": "4M"}, "9"),
            ({"POOLSHIM_PINNED_MAX_CACHED": "0"}, "9"),
            ({"POOLSHIM_IDLE_TIME": "500ms"}, "0"),
            ({"POOLSHIM_MAX_SIZE": "1M"}, "0"),
            ({"POOLSHIM_DEVICES": "1"}, "0"),
        ]:
            (row,) = self.tuned(trace, "--current", **variables)
            self.assertEqual(row["hits"], hits, variables)

    def test_capacity_gives_shares_their_meaning(self):
        trace = self.write("t.csv", log(one_at_a_time([4 * MIB] * 10)))
        for capacity, hits in [("300M", "0"), ("500M", "9")]:
            (row,) = self.tuned(
                trace, "--current", "--capacity", capacity, POOLSHIM_MAX_CACHED="1%"
            )
            self.assertEqual(row["hits"], hits)

    def test_the_exports_give_what_was_promised_within_the_budget(self):
        trace = self.write("t.csv", log(churn(3000)))
        least = min(int(row["peak_held_bytes"]) for row in self.tuned(trace))
        hits = []
        for budget in (least, least + 40 * MIB, least + 400 * MIB):
            promised = recommended(self.tuned(trace, "--budget", budget))
            chosen = exports(poolshim("tune", trace, f"--budget={budget}"))
            (got,) = self.tuned(trace, "--current", **chosen)
            self.assertEqual(got["hits"], promised["hits"])
            self.assertLessEqual(int(got["peak_held_bytes"]), budget)
            hits.append(int(got["hits"]))
        self.assertTrue(hits[0] < hits[1] < hits[2], hits)

    def test_a_tight_budget_gets_less_waste(self):
        trace = self.write("t.csv", log(churn(10000, live=256)))
        least = min(int(row["peak_held_bytes"]) for row in self.tuned(trace))
        chosen = recommended(self.tuned(trace, "--budget", least + 250 * MIB))
        self.assertEqual(chosen["max_waste"], "25%")

    def test_good_defaults_are_left_alone(self):
        result = poolshim("tune", "-", stdin=log(one_at_a_time([4 * MIB] * 100)))
        self.assertEqual(set(exports(result).values()), {"auto", "10s"})
        self.assertRegex(result.stdout, r"99\.0% +1 +4\.0 MiB +current +<- recommended")

    def test_a_slow_loop_gets_a_longer_idle_time(self):
        result = poolshim("tune", "-", stdin=log(one_at_a_time([4 * MIB] * 20), seconds_apart=30))
        self.assertEqual(exports(result)["POOLSHIM_IDLE_TIME"], "unlimited")

    def test_phases_that_thrash_the_default_get_a_larger_cap(self):
        trace = self.write("t.csv", log(one_at_a_time([600 * MIB, 1000 * MIB, 1600 * MIB] * 50)))
        rows = self.tuned(trace)
        self.assertLess(int(rows[0]["hits"]), 140)
        self.assertEqual(recommended(rows)["hits"], "147")

    def test_a_cache_that_is_off_is_turned_on(self):
        result = poolshim("tune", FIXTURES / "trace-v1.csv", POOLSHIM_PINNED_CACHE="off")
        self.assertEqual(exports(result)["POOLSHIM_PINNED_CACHE"], "on")
        self.assertIn("hits: 0 replayed with the current settings, 1 recorded", result.stdout)

    def test_a_budget_that_the_program_exceeds(self):
        result = poolshim("tune", "--pinned-budget", "64K", FIXTURES / "trace-v1.csv")
        self.assertEqual(result.returncode, 1)
        self.assertRegex(result.stderr, "pinned budget of 64.0 KiB: the program needs 128 KiB")
        self.assertIn("POOLSHIM_MAX_CACHED", exports(result))
        self.assertNotIn("POOLSHIM_PINNED_MAX_CACHED", exports(result))

    def test_bad_usage(self):
        for arguments, message in [
            ([], "takes one trace"),
            (["a", "b"], "takes one trace"),
            (["--fast", "a"], "unknown option --fast"),
            (["a", "--budget"], "--budget needs a value"),
            (["--budget", "1,500", "a"], "--budget: '1,500' is ambiguous"),
            (["--capacity", "50%", "a"], "not a share"),
        ]:
            result = poolshim("tune", *arguments)
            self.assertEqual(result.returncode, 2)
            self.assertIn(message, result.stderr)

    def test_progress_is_shown_on_a_terminal_alone(self):
        trace = self.write("t.csv", log(one_at_a_time([4096] * 70000)))
        self.assertEqual(self.tuned(trace, "--current")[0]["hits"], "69999")
        screen, terminal = pty.openpty()
        command = [COMMAND, "tune", "--current", trace]
        subprocess.run(command, env=environment({}), stdout=subprocess.DEVNULL, stderr=terminal)
        os.close(terminal)
        shown = b""
        with contextlib.suppress(OSError):
            while piece := os.read(screen, 4096):
                shown += piece
        os.close(screen)
        self.assertRegex(shown, rb"131072 events, \d+%\r\033\[K$")


if __name__ == "__main__":
    unittest.main()
