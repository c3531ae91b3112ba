"""A trace replayed with its run's own settings gives that run's hit count.

With --gpu after the build folder, on the real driver; otherwise on the simulated one.
"""

import random
import sys
import unittest

from acting import ActorCase, pairs
from support import GIB, MIB, PROGRAMS, run

SETTINGS = [
    {},
    {"MAX_CACHED": "64M", "PINNED_MAX_CACHED": "4M"},
    {"MAX_CACHED": "2%", "MAX_WASTE": "100%", "PINNED_MAX_WASTE": "0%"},
    {"MAX_BLOCKS_PER_BUCKET": 1, "MIN_SIZE": "4K", "MAX_SIZE": "16M", "PINNED_MAX_SIZE": "1M"},
    {"MAX_TOTAL_WASTE": "1M", "PINNED_MAX_TOTAL_WASTE": "64K", "BACKING": "native"},
    {"INITIAL_SIZE": "256M", "PINNED_INITIAL_SIZE": "16M", "FILL": "zero", "BACKING": "mempool"},
    {"HARD_LIMIT": "2G", "PINNED_HARD_LIMIT": "256M"},
    {"MODE": "observe"},
]


def churn(kind, steps, largest, seed=1, first_slot=0, frees=("free",)):
    """Up to 48 live blocks, replaced at random with log-uniform sizes."""
    chance, live, script = random.Random(seed), set(), []
    for _ in range(steps):
        slot = first_slot + chance.randrange(48)
        if slot in live:
            script.append(f"{chance.choice(frees)} {slot}")
        live.add(slot)
        size = int(256 * (largest / 256) ** chance.random())
        script.append(f"{kind} {slot} {size} {chance.choice((0, 0, 0, 1))}")
    return script


class Replay(ActorCase):
    def assert_replay_matches(self, script, settings, **others):
        settings = {f"POOLSHIM_{name}": value for name, value in settings.items()}
        trace = self.folder / "trace.csv"
        trace.unlink(missing_ok=True)
        sites = self.act(script, POOLSHIM_TRACE=trace, **settings, **others).sites
        for row in self.tuned(trace, "--current", **settings):
            reported = sum(site["hits"] for site in sites if site["kind"] == row["kind"])
            print(f"{row['kind']}: {reported} hits, {row['hits']} replayed, of {row['calls']}")
            self.assertEqual([int(row["hits"]), int(row["recorded_hits"])], [reported] * 2)
            self.assertTrue(0 < reported < int(row["calls"]))

    def test_under_each_setting(self):
        script = churn("device", 2000, 64 * MIB) + churn("pinned", 400, 4 * MIB, first_slot=100)
        for settings in SETTINGS:
            with self.subTest(**settings):
                self.assert_replay_matches(script, settings)

    def test_sizes_that_never_repeat(self):
        chance = random.Random(2)
        script = pairs("device", *(chance.randrange(1, 256 * MIB) for _ in range(500)))
        self.assert_replay_matches(script + pairs("pinned", *range(MIB, 24 * MIB, 300_000)), {})

    def test_blocks_that_expire(self):
        script = [*pairs("device", MIB, 8 * MIB, MIB), *pairs("pinned", MIB, MIB), "sleep 400"] * 2
        self.assert_replay_matches(script, {"IDLE_TIME": "200ms", "PINNED_IDLE_TIME": "200ms"})

    def test_frees_in_stream_order(self):
        self.assert_replay_matches(churn("device", 1000, 8 * MIB, frees=("free", "free_async")), {})

    def test_a_reset(self):
        part = churn("device", 300, 8 * MIB) + churn("pinned", 100, MIB, first_slot=100)
        self.assert_replay_matches([*part, "reset 0", "use 0", *part], {})

    def test_running_out_of_memory(self):
        part = pairs("device", MIB, 8 * MIB, MIB)
        self.assert_replay_matches([*part, f"device 1 {4096 * GIB}", *part], {})

    def test_a_card_that_keeps_filling_up(self):
        if not self.driver:
            self.skipTest("needs a small card")
        self.assert_replay_matches(churn("device", 2000, 64 * MIB), {}, SIM_MEMORY_MIB=500)
        self.assertIn(",flush,", (self.folder / "trace.csv").read_text())

    def test_two_devices(self):
        if not self.driver:
            self.skipTest("needs two devices")
        script = [*churn("device", 500, 8 * MIB), "use 1", *churn("device", 500, MIB, 2, 100)]
        script += [f"free {slot}" for slot in range(48)] + ["use 0", *churn("device", 200, MIB, 3)]
        self.assert_replay_matches(script, {"MAX_CACHED": "8M"}, SIM_DEVICES=2)


if __name__ == "__main__":
    if "--gpu" in sys.argv:
        sys.argv.remove("--gpu")
        Replay.driver = {}
        if run(PROGRAMS / "actor", stdin="").returncode == 77:
            print("skipped: no GPU")
            sys.exit(77)
    unittest.main()
