"""What the report tests share. Each is run as: test_NAME.py BUILD_FOLDER [unittest arguments]."""

import json
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

SOURCE = Path(__file__).resolve().parent
BUILD = Path(sys.argv[1]).resolve()
PROGRAMS = BUILD / "tests/reports"
COMMAND = BUILD / "report/command/poolshim"
FIXTURE = SOURCE / "fixtures/version-1.json"
MIB = 1 << 20
SKIPPED = 77

HOSTILE = [
    '=cmd|"/c calc"!A1',
    " +1;@SUM(A1)",
    "</script><img src=x onerror=\"document.title='taken'\"><!--<script>",
    "red\x1b[31m\x07\r\nline\u202egnp\x9b",
    'a;b 12\\ "c", %s%n \u00e9\U0001f600',
]


def environment(settings):
    """Lower-case names are POOLSHIM_* settings. Nothing of a surrounding job is passed on."""
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("POOLSHIM_") and not name.endswith(("RANK", "PROCID"))
    }
    for name, value in settings.items():
        kept[f"POOLSHIM_{name.upper()}" if name.islower() else name] = str(value)
    return kept


def site(function="step", line=10, **members):
    place = f"{function} app.cu:{line}"
    return {
        "function": function,
        "file": "/src/app.cu",
        "line": line,
        "module": "/bin/app",
        "kind": "device",
        "calls": 10,
        "hits": 9,
        "bytes": 10 * MIB,
        "live_bytes": 0,
        "peak_live_bytes": MIB,
        "stack": [place, "main app.cu:99"],
    } | members


def report(sites, account=None, **members):
    totals = {
        name: sum(each[name] for each in sites)
        for name in ("calls", "hits", "bytes", "peak_live_bytes")
    }
    device = {"kind": "device", "device": 0, "backing": "mempool"} | totals | (account or {})
    header = {"format": "poolshim-report", "version": 1, "command": "./app", "elapsed_ns": 10**9}
    return header | {"accounts": [device], "sites": sites} | members


def line_marked(path, mark):
    lines = path.read_text().splitlines()
    return 1 + next(
        i for i, line in enumerate(lines) if line.endswith((f"// {mark}", f"/* {mark} */"))
    )


class Case(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name).resolve()

    def execute(self, *arguments, status=0, options=None, **settings):
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
        done = subprocess.run(
            arguments,
            cwd=self.folder,
            env=environment(settings),
            timeout=60,
            **streams | (options or {}),
        )
        if status is not None:
            self.assertEqual(done.returncode, status, done.stderr)
        return done

    def start(self, *arguments, **settings):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        process = subprocess.Popen(
            arguments, cwd=self.folder, env=environment(settings), text=True, **pipes
        )
        self.addCleanup(process.__exit__, None, None, None)
        self.addCleanup(process.kill)
        return process

    def poolshim(self, *arguments, **options):
        return self.execute(COMMAND, *arguments, **options)

    def publish(self, *steps, **options):
        return self.execute(PROGRAMS / "publisher", *steps, **options)

    def save(self, name, document):
        (self.folder / name).write_text(json.dumps(document))
        return name

    def load(self, name):
        return json.loads((self.folder / name).read_text(encoding="utf-8"))

    def files(self):
        return sorted(path.name for path in self.folder.iterdir())

    def assert_one_line(self, text, *words):
        self.assertRegex(text, r"\Apoolshim: [^\n]*\n\Z")
        for word in words:
            self.assertIn(word, text)

    def assert_printable(self, text):
        self.assertEqual(
            [letter for letter in text if not letter.isprintable() and letter != "\n"], []
        )


def main(unless=None):
    if unless:
        print(f"skipped: {unless}")
        sys.exit(SKIPPED)
    unittest.main(argv=[sys.argv[0], *sys.argv[2:]])
