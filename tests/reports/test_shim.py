"""Reports from the real shim, over the simulated driver."""

import json
import shutil
import time

from harness import BUILD, COMMAND, MIB, PROGRAMS, SOURCE, Case, line_marked, main

PROGRAM = PROGRAMS / "sites_program"
DRIVER = {"LD_LIBRARY_PATH": BUILD / "tests/sim"}


def place(name, file="sites_program.c"):
    return f"{name} {file}:{line_marked(SOURCE / file, name)}"


class ThroughTheShim(Case):
    def run_program(self, *arguments, **settings):
        done = self.poolshim("run", "--json", "a.json", PROGRAM, *arguments, **DRIVER, **settings)
        self.assertEqual(done.stdout, "")
        return done.stderr

    def figures(self, function, *names):
        sites = [each for each in self.load("a.json")["sites"] if each["function"] == function]
        return [sum(each[name] for each in sites) for name in names]

    def test_sites_and_counts(self):
        text = self.run_program("work")
        self.assertRegex(text, rf"\n +400 +399 +1\.6 GiB .* device +{place('scratch')}\n")
        self.assertRegex(text, rf"\n +200 +199 +200 MiB +1\.0 MiB .* pinned +{place('stage')}\n")
        self.assertRegex(
            text, rf"Never freed: 16\.0 MiB in 1 block from 1 site\n.* {place('hold')}\n"
        )
        self.assertEqual(self.figures("scratch", "bytes_at_peak", "live_bytes"), [4 * MIB, 0])
        self.assertEqual(self.poolshim("report", "a.json").stdout, text)
        self.assertEqual(max(self.load("a.json")["timeline"]["device_live"]), 20 * MIB)

    def test_never_freed_outlives_the_context(self):
        self.run_program("release")
        self.assertEqual(self.figures("hold", "live_bytes", "reclaimed_bytes"), [16 * MIB] * 2)

    def test_observe(self):
        text = self.run_program("work", mode="observe")
        self.assertRegex(text, r"caching would save about .* \(estimate\)")
        self.assertEqual(self.figures("scratch", "calls", "hits"), [400, 399])

    def test_an_unloaded_module_opened_by_a_relative_path(self):
        shutil.copy(PROGRAMS / "libsites_plugin.so", self.folder)
        self.assertIn(
            place("plugin_allocate", "sites_plugin.c"),
            self.run_program("plugin", "./libsites_plugin.so"),
        )

    def test_out_of_memory_is_reported_and_rate_limited(self):
        text = self.run_program("oom")
        self.assertRegex(
            text, rf"out of memory: 1\.0 TiB .* requested by {place('ask_too_much')}\n"
        )
        self.assertRegex(text, rf"Top holders:\n +16\.0 MiB .* {place('hold')}\n")
        self.assertLess(text.count("out of memory"), 10)

    def test_nothing_intercepted(self):
        self.assertIn("no allocation was intercepted", self.run_program("idle"))

    def test_a_killed_job_leaves_a_report(self):
        options = "--json", "a.json", "--report", "a.txt", "--report-interval", "100ms"
        job = self.start(COMMAND, "run", *options, PROGRAM, "linger", **DRIVER)
        text, deadline = self.folder / "a.txt", time.monotonic() + 30
        while not (text.exists() and " 400 " in text.read_text()) and time.monotonic() < deadline:
            time.sleep(0.02)
        job.kill()
        job.wait()
        self.assertEqual(
            (self.load("a.json")["final"], self.figures("scratch", "calls")), (False, [400])
        )

    def test_ranks_merge_whatever_their_load_addresses(self):
        shutil.copy(PROGRAM, self.folder / "app")
        self.execute("strip", "app")
        for rank in range(3):
            self.poolshim("run", "--json=%r.json", "./app", "work", **DRIVER, PMI_RANK=rank)
        merged = json.loads(
            self.poolshim("report", "-f", "json", "0.json", "1.json", "2.json").stdout
        )
        alone = self.load("0.json")["sites"]
        self.assertEqual(
            [each["calls"] for each in merged["sites"]], [3 * each["calls"] for each in alone]
        )


if __name__ == "__main__":
    main()
