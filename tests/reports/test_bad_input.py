"""Every refusal is one line that names the file or the option, and the cause."""

import copy
import gzip
import json
import random

from harness import FIXTURE, MIB, Case, main, report, site


class BadFiles(Case):
    def refuse(self, content, *words):
        data = content if isinstance(content, bytes) else json.dumps(content).encode()
        (self.folder / "bad.json").write_bytes(data)
        done = self.poolshim("report", FIXTURE, "bad.json", FIXTURE, status=2)
        self.assertEqual(done.stdout, "")
        self.assert_one_line(done.stderr, "bad.json", *words)

    def test_truncated_anywhere(self):
        whole = FIXTURE.read_bytes().rstrip()
        for size in [*range(1, 140), *range(140, len(whole), 211), len(whole) - 1]:
            self.refuse(whole[:size], "is truncated")

    def test_foreign(self):
        self.refuse(b"", "is empty")
        self.refuse(b"{\n  hello}", "not valid JSON", "line 2, column 3")
        self.refuse(b"\x7fELF\0\0\x1b[2J", "not a JSON object")
        self.refuse(b'{"version":1,"sites":[]}{}', "not valid JSON")
        self.refuse(b"poolshim report: ./app", "text report", "POOLSHIM_JSON")
        self.refuse(b"Thread,Time,Action,Pointer", "poolshim tune")
        self.refuse(gzip.compress(FIXTURE.read_bytes()), "compressed")
        self.refuse(FIXTURE.read_text().encode("utf-16"), "UTF-16")
        for document in ([1], {"version": "1.0.0"}, {"version": 3}, report([], format="other")):
            self.refuse(document, "not a poolshim report")

    def test_newer(self):
        self.refuse({"format": "poolshim-report", "version": 2}, "version 2", "newer")

    def test_damaged(self):
        for members, where in [
            ({"calls": -1}, "calls"),
            ({"bytes": 1.5}, "bytes"),
            ({"hits": "9"}, "hits"),
            ({"function": None}, "function is missing"),
            ({"kind": "disk"}, "kind"),
            ({"stack": [1]}, "stack"),
        ]:
            self.refuse(report([]) | {"sites": [site(), site() | members]}, f"sites[1].{where}")
        self.refuse(report([], timeline={"time_ns": [1]}), "device_live")

    def test_limits(self):
        self.refuse(b"[" * MIB, "nested deeper", "32")
        with open(self.folder / "big.json", "wb") as big:
            big.truncate(257 * MIB)
        self.assert_one_line(
            self.poolshim("report", "big.json", status=2).stderr, "big.json", "256 MiB"
        )

    def test_unreadable(self):
        for path, cause in {"absent": "No such file", ".": "Is a directory"}.items():
            self.assert_one_line(self.poolshim("diff", FIXTURE, path, status=2).stderr, path, cause)

    def test_saved_again_by_other_tools(self):
        expected = self.poolshim("report", FIXTURE).stdout
        document = json.loads(FIXTURE.read_text(), parse_int=float) | {"added_later": [{}]}
        text = "\ufeff" + json.dumps(document, indent="\t", sort_keys=True).replace("\n", "\r\n")
        self.assertEqual(self.poolshim("report", "-", options={"input": text}).stdout, expected)

    def test_values_that_straddle_the_parsers_pieces(self):
        text = json.dumps(report([site("\u00e9\U0001f600", calls=1234)], {"device": -1}))
        expected = self.poolshim("report", "-", options={"input": text}).stdout
        for start in (text.index("-1"), text.index("1234"), text.index("\\ud83d")):
            for inside in range(1, 12):
                padded = "{" + " " * (MIB - start - inside) + text[1:]
                done = self.poolshim("report", "-", options={"input": padded})
                self.assertEqual(done.stdout, expected)

    def test_any_value_anywhere_is_shown_or_refused(self):
        generator, original = random.Random(5), json.loads(FIXTURE.read_text())
        values = [None, 0, -1, 2**63 - 1, 1e300, "", "x" * 5000, [], {}, True]
        for _ in range(150):
            holder = document = copy.deepcopy(original)
            while True:
                key = generator.choice(
                    list(holder) if isinstance(holder, dict) else range(len(holder))
                )
                if not isinstance(holder[key], list | dict) or not holder[key]:
                    break
                holder = holder[key]
            holder[key] = generator.choice(values)
            form = generator.choice(["text", "csv", "folded", "html"])
            done = self.poolshim(
                "report", "-df", form, self.save("a.json", document), FIXTURE, status=None
            )
            self.assertIn((done.returncode, done.stderr.count("\n")), [(0, 0), (2, 1)], done.stderr)


class BadArguments(Case):
    def test_usage_errors(self):
        for arguments, word in [
            (["frobnicate"], "frobnicate"),
            (["report"], "no file"),
            (["report", "--format=pdf", FIXTURE], "text, csv, folded, html, json"),
            (["report", "--top", "-3", FIXTURE], "--top"),
            (["report", FIXTURE, "--sort"], "--sort needs a value"),
            (["report", "--colour", FIXTURE], "--colour"),
            (["report", FIXTURE, "-o", "no/a.html"], "No such file"),
            (["report", FIXTURE, "-o", "/dev/full"], "No space"),
            (["diff", FIXTURE], "two files"),
            (["diff", "--threshold", "1,5", FIXTURE, FIXTURE], "percentage"),
        ]:
            self.assert_one_line(self.poolshim(*arguments, status=2).stderr, word)

    def test_no_file_is_lost(self):
        self.save("a.json", report([site()]))
        self.assert_one_line(
            self.poolshim("report", "a.json", "-o", "./a.json", status=2).stderr, "not overwritten"
        )
        self.poolshim("report", "absent", "-o", "a.json", status=2)
        self.assertEqual(self.load("a.json"), report([site()]))

    def test_help_and_version(self):
        self.assertRegex(self.poolshim("--version").stdout, r"^poolshim \d+\.\d+\.\d+\n$")
        for name in ("run", "report", "diff", "tune", "config", "doctor"):
            self.assertIn(f"\n  {name} ", self.poolshim("--help").stdout)
            self.assertIn(f"usage: poolshim {name}", self.poolshim("help", name).stdout)


if __name__ == "__main__":
    main()
