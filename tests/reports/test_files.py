"""Where reports go, and what happens when they cannot."""

import json
import os
import resource
import socket
import stat
import subprocess

from harness import PROGRAMS, Case, main

PUBLISHER = PROGRAMS / "publisher"


class Paths(Case):
    def test_placeholders(self):
        self.publish("exit", json="%h_%r_%p_%%p_%x%", OMPI_COMM_WORLD_RANK=7)
        (name,) = self.files()
        self.assertEqual(name, f"{socket.gethostname()}_7_{self.load(name)['pid']}_%p_%x%")

    def test_each_launchers_rank(self):
        for rank, variables in enumerate(
            [
                {},
                {"OMPI_COMM_WORLD_RANK": 1, "SLURM_PROCID": 0},
                {"PMIX_RANK": 2},
                {"PMI_RANK": 3},
                {"SLURM_PROCID": 4, "RANK": "../x"},
                {"RANK": 5, "SLURM_PROCID": 0},
                {"RANK": 6, "TORCHELASTIC_RUN_ID": "a", "PMIX_RANK": 0},
            ]
        ):
            self.publish("exit", json="%r.json", **variables)
            self.assertEqual(self.load(f"{rank}.json")["rank"], rank or None)

    def test_relative_to_the_first_directory(self):
        (self.folder / "later").mkdir()
        self.publish("cd=later", "exit", "trace", report="a.txt", trace="a.csv")
        self.assertEqual(self.files(), ["a.csv", "a.txt", "later"])


class Ownership(Case):
    def pids(self):
        return {self.load(name)["pid"] for name in self.files()}

    def test_a_second_run_replaces_the_first(self):
        seen = set()
        for _ in range(5):
            self.assertEqual(self.publish("exit", json="a.json", report="off").stderr, "")
            seen |= self.pids()
        self.assertEqual((self.files(), len(seen)), (["a.json"], 5))

    def test_a_second_trace_replaces_the_first(self):
        (self.folder / "a.csv").write_text("stale " * 100)
        os.utime(self.folder / "a.csv", (1, 1))
        self.publish("trace", trace="a.csv")
        self.assertRegex((self.folder / "a.csv").read_text(), r"\A\d+\n\Z")

    def test_concurrent_processes(self):
        self.publish("exit", json="a.json")
        others = [self.start(PUBLISHER, "pause", "exit", json="a.json") for _ in range(12)]
        for other in others:
            other.stdout.readline()
        for other in others:
            other.stdin.close()
        self.assertEqual([other.wait() for other in others], [0] * 12)
        self.assertEqual(self.pids(), {other.pid for other in others})

    def test_a_running_process_keeps_its_file(self):
        first = self.start(PUBLISHER, "periodic", "periodic", "pause", "exit", json="a.json")
        first.stdout.readline()
        second = self.publish("exit", json="a.json", report="off")
        first.communicate()
        self.assertEqual(self.load("a.json")["pid"], first.pid)
        (sibling,) = set(self.files()) - {"a.json"}
        self.assertRegex(sibling, r"^a\.\d+\.json$")
        self.assert_one_line(second.stderr, "POOLSHIM_JSON", sibling)

    def test_parent_and_child(self):
        for name, steps in {"early": ["periodic", "fork"], "late": ["fork"]}.items():
            self.publish(*steps, "exit", json=name)
        self.assertEqual(len(self.pids()), 4)

    def test_one_after_another_in_a_script(self):
        self.execute("sh", "-c", '"$0" exit; "$0" exit; "$0" exit; true', PUBLISHER, json="a.json")
        self.assertEqual(len(self.pids()), 3)

    def test_a_rank_that_starts_after_another_has_ended(self):
        script = 'for r in 0 1; do PMI_RANK=$r POOLSHIM_JSON=a.json "$0" exit; done; true'
        self.execute("sh", "-c", script, PUBLISHER)
        self.assertEqual({self.load(name)["rank"] for name in self.files()}, {0, 1})

    def test_two_settings_with_one_path(self):
        self.publish("trace", "exit", json="a", report="./a", trace="././a")
        self.assertEqual(len(self.files()), 3)

    def test_the_host_reuses_our_descriptor(self):
        done = self.publish("periodic", "close", "exit", json="a.json")
        self.assertEqual((done.stdout, self.files()), ("", ["a.json"]))
        self.assertTrue(self.load("a.json")["final"])

    def test_replacing_is_atomic(self):
        writer = self.start(PUBLISHER, "site=", "periodic", "pause", "repeat=500", json="a.json")
        writer.stdout.readline()
        writer.stdin.close()
        while writer.poll() is None:
            self.assertEqual(len(self.load("a.json")["sites"]), 1)
        self.assertEqual(self.files(), ["a.json"])


class SpecialFiles(Case):
    def test_links_are_followed_and_modes_kept(self):
        (self.folder / "link").symlink_to("target")
        self.publish("exit", json="link")
        (self.folder / "target").chmod(0o600)
        self.publish("periodic", "exit", json="link")
        self.assertTrue((self.folder / "link").is_symlink())
        self.assertTrue(self.load("target")["final"])
        self.assertEqual(stat.S_IMODE((self.folder / "target").stat().st_mode), 0o600)

    def test_fifo(self):
        os.mkfifo(self.folder / "pipe")
        self.assertIn("nothing is reading it", self.publish("exit", report="pipe").stderr)
        with open(os.open(self.folder / "pipe", os.O_RDONLY | os.O_NONBLOCK)) as reader:
            self.publish("exit", json="pipe")
            self.assertEqual(json.load(reader)["version"], 1)
        self.assertTrue((self.folder / "pipe").is_fifo())

    def test_redirected_stderr_is_added_to(self):
        with open(self.folder / "log", "w") as log:
            print("earlier", file=log, flush=True)
            self.publish("exit", report="log", options={"stderr": log})
        self.assertRegex((self.folder / "log").read_text(), r"\Aearlier\npoolshim report")

    def test_stdout_is_refused(self):
        done = self.publish("exit", report="/proc/self/fd/1")
        self.assertEqual(done.stdout, "")
        self.assertRegex(done.stderr, r"\Apoolshim: .*standard output.*\npoolshim report")

    def test_null_device_even_when_it_is_stdout(self):
        done = self.publish("exit", report=os.devnull, options={"stdout": subprocess.DEVNULL})
        self.assertEqual(done.stderr, "")


class Failures(Case):
    def test_bad_paths_fall_back_to_stderr(self):
        causes = {
            "no/a": "No such file",
            ".": "Is a directory",
            "x" * 300: "too long",
            "/dev/full": "No space",
        }
        for path, cause in causes.items():
            line, rest = self.publish("exit", json=path, report="off").stderr.split("\n", 1)
            self.assert_one_line(line + "\n", "POOLSHIM_JSON", cause)
            self.assertEqual(json.loads(rest)["version"], 1)

    def test_a_failed_write_keeps_the_earlier_report(self):
        writer = self.start(
            PUBLISHER, "periodic", "pause", "periodic", "periodic", "exit", report="a.txt"
        )
        writer.stdout.readline()
        resource.prlimit(writer.pid, resource.RLIMIT_FSIZE, (10, 10))
        errors = writer.communicate()[1]
        self.assertEqual((writer.returncode, self.files()), (0, ["a.txt"]))
        self.assertEqual((errors.count("File too large"), errors.count("poolshim report")), (1, 3))
        self.assertIn("so far", (self.folder / "a.txt").read_text())

    def test_a_broken_stderr_raises_no_signal(self):
        reader, writer = os.pipe()
        os.close(reader)
        with open(writer) as broken:
            self.publish("exit", "oom", report="no/a", options={"stderr": broken}, status=0)

    def test_a_message_stays_one_printable_line(self):
        errors = self.publish("trace", trace="no/a\nb\x1b[2J").stderr
        self.assert_one_line(errors, "POOLSHIM_TRACE", r"no/a\x0ab\x1b[2J")


if __name__ == "__main__":
    main()
