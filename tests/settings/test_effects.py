"""Each setting's effect, through the real shim over the simulated driver."""

import csv
import os
import re
import signal
import unittest
from pathlib import Path

from acting import ActorCase, pairs, together
from support import GIB, KIB, MIB, PROGRAMS, run, settings_table

OUT_OF_MEMORY = 2


class Twins:
    """Run once for each kind of memory. A setting of the other kind must change nothing."""

    def own(self, **settings):
        return {self.prefix + name: value for name, value in settings.items()}

    def assert_hits(self, script, usual, changed, **settings):
        others = {self.other_prefix + name: value for name, value in settings.items()}
        self.assertEqual(self.hits(script, **others), usual)
        self.assertEqual(self.hits(script, **self.own(**settings)), changed)

    def test_cache(self):
        script = pairs("device", *[MIB] * 3) + pairs("pinned", *[MIB] * 5)
        off = {f"POOLSHIM_{self.kind.upper()}_CACHE": "off"}
        self.assertEqual(self.hits(script, **off), {"device": 4, "pinned": 2}[self.kind])

    def test_max_cached(self):
        script = together(self.kind, *[4 * MIB] * 4) * 2
        self.assert_hits(script, 4, 2, MAX_CACHED="8M")
        self.assert_hits(script, 4, 0, MAX_CACHED="0%")
        self.assertEqual(self.hits(script, **self.own(MAX_CACHED="50%")), 4)

    def test_max_cached_replaces_the_bound_that_follows_the_peak(self):
        script = pairs(self.kind, 96 * MIB, 160 * MIB, 320 * MIB, 224 * MIB) * 2
        self.assertLess(self.hits(script, **self.own(MAX_WASTE="0%")), 4)
        self.assertEqual(self.hits(script, **self.own(MAX_WASTE="0%", MAX_CACHED="1G")), 4)

    def test_max_blocks_per_bucket(self):
        script = together(self.kind, MIB, MIB, MIB, 4 * KIB) * 2
        self.assert_hits(script, 4, 3, MAX_BLOCKS_PER_BUCKET=2)

    def test_min_size(self):
        script = pairs(self.kind, 4095, 4095, MIB, MIB, MIB)
        self.assert_hits(script, 3, 2, MIN_SIZE="4K")

    def test_max_size(self):
        script = pairs(self.kind, MIB, MIB, MIB, 4 * MIB, 4 * MIB)
        self.assert_hits(script, 3, 2, MAX_SIZE="1M")

    def test_max_waste(self):
        self.assert_hits(pairs(self.kind, 512 * KIB, 300 * KIB), 0, 1, MAX_WASTE="100%")
        self.assert_hits(pairs(self.kind, 512 * KIB, 480 * KIB), 1, 0, MAX_WASTE="5%")

    def test_max_total_waste(self):
        script = together(self.kind, *[512 * KIB] * 3) + together(self.kind, *[448 * KIB] * 3)
        self.assert_hits(script, 3, 2, MAX_TOTAL_WASTE="128K")

    def test_idle_time(self):
        script = [*pairs(self.kind, MIB), "sleep 300", *pairs(self.kind, MIB)]
        self.assert_hits(script, 1, 0, IDLE_TIME="50ms")

    def test_idle_time_needs_no_further_call(self):
        held = f"?{self.kind}_bytes"
        script = [*pairs(self.kind, 96 * MIB), held, "sleep 1500", held]
        before, after = self.act(script, **self.own(IDLE_TIME="300ms")).answers[held]
        self.assertGreaterEqual(before - after, 96 * MIB)

    def test_initial_size(self):
        held = f"?{self.kind}_bytes"
        script = [held, f"{self.kind} 9 4096", held, *together(self.kind, *[40 * MIB] * 4), held]
        start, first, last = self.act(script, **self.own(INITIAL_SIZE="256M")).answers[held]
        self.assertGreaterEqual(first - start, 256 * MIB)
        self.assertEqual(last, first)
        start, first, last = self.act(script).answers[held]
        self.assertLess(first - start, 64 * MIB)

    def test_initial_size_is_kept(self):
        held = f"?{self.kind}_bytes"
        script = [held, *pairs(self.kind, MIB), "sleep 500", held]
        start, end = self.act(script, **self.own(INITIAL_SIZE="64M", IDLE_TIME="20ms")).answers[
            held
        ]
        self.assertGreaterEqual(end - start, 64 * MIB)

    def test_soft_limit(self):
        limit = self.own(SOFT_LIMIT="2M")
        self.assertEqual(self.act(together(self.kind, MIB, MIB), **limit).stderr, "")
        outcome = self.act(together(self.kind, MIB, MIB, MIB, MIB) * 2, **limit)
        self.assertRegex(outcome.stderr, rf"\A.*{self.prefix}SOFT_LIMIT.*\n\Z")
        self.assertEqual(outcome.answers[f"{self.kind} 3 {MIB}"], [0, 0])

    def test_hard_limit(self):
        more = f"{self.kind} 2 1"
        script = [f"{self.kind} 0 {MIB}", f"{self.kind} 1 {MIB}", more, "free 0", more]
        outcome = self.act(script, **self.own(HARD_LIMIT="2M"))
        self.assertEqual(outcome.answers[script[1]], [0])
        self.assertEqual(outcome.answers[more], [OUT_OF_MEMORY, 0])
        others = {self.other_prefix + "HARD_LIMIT": "2M"}
        self.assertEqual(self.act(script, **others).answers[more], [0, 0])

    def test_fill(self):
        script = [f"{self.kind} 0 100001", "peek 0", "fill 0 7", "free 0"] * 2
        self.assertEqual(self.act(script).answers["peek 0"][1], 7)
        self.assertEqual(self.act(script, POOLSHIM_FILL="zero").answers["peek 0"], [0, 0])
        self.assertEqual(self.act(script, POOLSHIM_FILL="poison").answers["peek 0"], [255, 255])

    def test_fill_has_finished_when_the_block_is_handed_out(self):
        script = [f"{self.kind} 0 {MIB}", "?pending", "free 0"] * 2
        self.assertEqual(self.act(script, POOLSHIM_FILL="zero").answers["?pending"], [0, 0])


class Device(Twins, ActorCase):
    kind, prefix, other_prefix = "device", "POOLSHIM_", "POOLSHIM_PINNED_"

    def test_a_share_is_of_the_card(self):
        script = together("device", *[4 * MIB] * 4) * 2
        self.assertEqual(self.hits(script, POOLSHIM_MAX_CACHED="1%", SIM_MEMORY_MIB=1300), 3)

    def test_hard_limit_shows_in_memory_info(self):
        script = ["total", "available", f"device 0 {256 * MIB}", "available", "free 0", "available"]
        answers = self.act(script, POOLSHIM_HARD_LIMIT="12.5%").answers
        self.assertEqual(answers["total"], [GIB])
        self.assertEqual(answers["available"], [GIB, 768 * MIB, GIB])

    def test_hard_limit_is_for_each_device(self):
        script = [f"device 0 {MIB}", "use 1", f"device 1 {MIB}"]
        self.assertEqual(self.hits(script, POOLSHIM_HARD_LIMIT="1M", SIM_DEVICES=2), 0)

    def test_devices(self):
        script = [*pairs("device", MIB, MIB), "use 1", *pairs("device", MIB, MIB, MIB)]
        for devices, hits in [("all", 3), ("0", 1), ("1-7", 2), ("none", 0)]:
            self.assertEqual(self.hits(script, POOLSHIM_DEVICES=devices, SIM_DEVICES=2), hits)

    def test_backing(self):
        script = [f"device 0 {MIB}", f"device 1 {GIB}", "?pool_blocks"]
        for backing, pooled in [("auto", 1), ("mempool", 2), ("native", 0)]:
            answers = self.act(script, POOLSHIM_BACKING=backing).answers
            self.assertEqual(answers["?pool_blocks"], [pooled], backing)

    def test_release_threshold(self):
        script = ["?device_bytes", *together("device", *[32 * MIB] * 8), *pairs("device", 512)]
        script += ["sleep 100", "?device_bytes"]

        def kept(threshold):
            settings = self.own(RELEASE_THRESHOLD=threshold, MAX_CACHED="0", BACKING="mempool")
            start, end = self.act(script, **settings).answers["?device_bytes"]
            return end - start

        self.assertLessEqual(kept("0"), 32 * MIB)
        self.assertGreaterEqual(kept("1G"), 256 * MIB)

    def test_free(self):
        script = [f"device 0 {MIB}", "fill 0 1", "free 0", "?pending"]
        self.assertEqual(self.act(script, POOLSHIM_FREE="sync").answers["?pending"], [0])
        self.assertNotEqual(self.act(script, POOLSHIM_FREE="ordered").answers["?pending"], [0])


class Pinned(Twins, ActorCase):
    kind, prefix, other_prefix = "pinned", "POOLSHIM_PINNED_", "POOLSHIM_"


class Reporting(ActorCase):
    # Site 0 has the most bytes, 1 the most calls, 2 the highest peak and 3 the most never freed.
    SITES = [
        *[f"device 0 {8 * MIB} 0", "free 0"] * 10,
        *["device 0 512 1", "free 0"] * 50,
        *[f"device 0 {32 * MIB} 2", "free 0"],
        f"device 0 {MIB} 3",
    ]

    def top_sites(self, script=SITES, **variables):
        """Leaves out what follows the first table of sites."""
        text = self.act(script, POOLSHIM_REPORT="stderr", **variables).stderr
        table = re.search(r"(?m)(^.*site_\d.*\n)+", text)
        return [int(site) for site in re.findall(r"site_(\d)", table[0])]

    def test_mode(self):
        script = [*pairs("pinned", MIB, MIB, MIB), "?cuMemHostAlloc"]
        for mode, calls, hits in [("cache", 1, [2]), ("observe", 3, [2]), ("off", 3, None)]:
            outcome = self.act(script, POOLSHIM_MODE=mode)
            self.assertEqual(outcome.answers["?cuMemHostAlloc"], [calls], mode)
            self.assertEqual(outcome.sites and [site["hits"] for site in outcome.sites], hits)

    def test_stack_depth(self):
        def depth(frames):
            return len(
                self.act(pairs("device", MIB), POOLSHIM_STACK_DEPTH=frames).sites[0]["stack"]
            )

        self.assertEqual(depth(0), 0)
        self.assertEqual(depth(1), 1)
        self.assertGreater(depth(64), 2)

    def test_top_sites(self):
        self.assertEqual(self.top_sites(), [0, 2, 3, 1])
        self.assertEqual(self.top_sites(POOLSHIM_TOP_SITES=2), [0, 2])

    def test_sort(self):
        for order, first in [("bytes", 0), ("calls", 1), ("peak", 2), ("live", 3)]:
            self.assertEqual(self.top_sites(POOLSHIM_SORT=order)[0], first, order)

    def test_sort_by_time(self):
        """Site 1's free waits while the simulated device fills 64 MiB."""
        script = [f"device 0 {GIB} 0", f"device 1 {64 * MIB} 1", "fill 1 1", "free 1"]
        self.assertEqual(self.top_sites(script, POOLSHIM_SORT="time"), [1, 0])

    def test_log(self):
        """A bad value is an error, a soft limit a warning, and the choice of backing a note."""

        def lines(level):
            settings = {"POOLSHIM_SORT": "bad", "POOLSHIM_SOFT_LIMIT": 1, "POOLSHIM_LOG": level}
            return len(self.act(pairs("device", MIB), SIM_POOLS=0, **settings).stderr.splitlines())

        self.assertEqual([lines("off"), lines("error"), lines("warn")], [0, 1, 2])
        self.assertGreater(lines("info"), 2)
        self.assertGreaterEqual(lines("debug"), lines("info"))

    def test_report(self):
        script, path = pairs("device", MIB), self.folder / "report.txt"
        self.assertIn("site_0", self.act(script, POOLSHIM_REPORT="").stderr)
        self.assertEqual(self.act(script, POOLSHIM_REPORT="off").stderr, "")
        self.assertEqual(self.act(script, POOLSHIM_REPORT=path).stderr, "")
        self.assertIn("site_0", path.read_text())

    def test_report_interval(self):
        script = [*pairs("device", MIB), "sleep 1500", "die"]
        self.assertIsNone(self.act(script[:2] + script[3:], status=-signal.SIGKILL).sites)
        outcome = self.act(script, status=-signal.SIGKILL, POOLSHIM_REPORT_INTERVAL="100ms")
        self.assertEqual([site["calls"] for site in outcome.sites], [1])

    def test_json(self):
        self.assertEqual(self.act(pairs("device", 1000)).sites[0]["bytes"], 1000)
        self.assertIsNone(self.act(pairs("device", 1000), POOLSHIM_JSON="off").sites)

    def test_trace(self):
        path = self.folder / "trace.csv"
        self.act(pairs("device", 1000, 1000), POOLSHIM_TRACE=path)
        rows = list(csv.DictReader(path.read_text().splitlines()))
        self.assertEqual(
            [f"{row['Action']} {row['Size']} {row['Outcome']}" for row in rows[:3]],
            ["allocate 1000 miss", "free 1000 cached", "allocate 1000 hit"],
        )

    def test_cupti(self):
        """The shim looks for CUPTI, finds it unusable, says so and goes on."""
        (self.folder / "libcupti.so.13").symlink_to(PROGRAMS / "libbroken_driver.so")
        path = {"LD_LIBRARY_PATH": f"{self.folder}:{self.driver['LD_LIBRARY_PATH']}"}
        self.assertEqual(self.hits(pairs("device", MIB, MIB), **path), 1)
        outcome = self.act(pairs("device", MIB, MIB), POOLSHIM_CUPTI="on", **path)
        self.assertRegex(outcome.stderr, r"\A.*CUPTI.*\n\Z")
        self.assertEqual(outcome.sites[0]["hits"], 1)


class Environment(ActorCase):
    def test_a_bad_value_is_one_line_and_the_default_is_used(self):
        outcome = self.act(pairs("device", MIB, MIB), POOLSHIM_MAX_CACHED="-1")
        self.assertRegex(outcome.stderr, r"\Apoolshim: POOLSHIM_MAX_CACHED=.*accepts auto.*\n\Z")
        self.assertEqual(outcome.sites[0]["hits"], 1)

    def test_extreme_values_leave_results_alone(self):
        script = [
            line
            for kind in ("device", "pinned") * 2
            for line in (f"{kind} 0 {3 * MIB + 1}", "fill 0 9", "peek 0", "free 0")
        ]
        extremes = {"size": [0, 1, 2**64 - 2], "number": [0, 256], "time": ["1ns", "213503d"]}
        for setting in settings_table():
            form = re.search("size|number|time", setting.accepts)
            for value in extremes[form[0]] if form and "HARD" not in setting.name else []:
                with self.subTest(setting.name, value=value):
                    variables = {setting.name: value, "POOLSHIM_REPORT": "stderr"}
                    outcome = self.act(script, **variables)
                    self.assertEqual(outcome.answers.pop("peek 0"), [9] * 4)
                    self.assertFalse(any(map(any, outcome.answers.values())))
                    self.assertEqual(sum(site["calls"] for site in outcome.sites), 4)

    @unittest.skipUnless(os.getuid() == 0, "only root can give a program to another group")
    def test_a_privileged_process_ignores_the_settings(self):
        """The loader ignores LD_PRELOAD there, so this program links the shim."""
        program = self.write("actor", (PROGRAMS / "linked_actor").read_bytes(), 0o755)
        script = "secure\ndevice 0 4096\n"
        settings = {"POOLSHIM_HARD_LIMIT": 1, "POOLSHIM_TRACE": self.folder / "trace.csv"}
        self.assertEqual(run(program, stdin=script, **settings).stdout.split(), ["0", "2"])
        settings["POOLSHIM_TRACE"].unlink()
        os.chown(program, 0, 65534)
        program.chmod(0o2755)
        secure, status = run(program, stdin=script, **settings).stdout.split()
        if secure == "0":
            self.skipTest("setgid has no effect here")
        self.assertEqual(status, "0")
        self.assertEqual(list(self.folder.iterdir()), [program])

    def test_every_setting_has_a_test(self):
        source = Path(__file__).read_text()
        for setting in settings_table():
            name = re.sub(r"POOLSHIM_(PINNED_|DEVICE_)?", "", setting.name).lower()
            self.assertTrue(f"def test_{name}(self)" in source, setting.name)


if __name__ == "__main__":
    unittest.main()
