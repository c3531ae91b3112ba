"""What the tests of this folder share. Each is run as `test_NAME.py BUILD [unittest options]`."""

import csv
import os
import subprocess
import sys
import tempfile
import unittest
from collections import namedtuple
from pathlib import Path

BUILD = Path(sys.argv.pop(1)).resolve()
SOURCE = Path(__file__).resolve().parents[2]
FIXTURES = Path(__file__).resolve().parent / "fixtures"
COMMAND = BUILD / "report/command/poolshim"
PROGRAMS = BUILD / "tests/settings"
SIMULATED = {"LD_LIBRARY_PATH": str(BUILD / "tests/sim")}
KIB, MIB, GIB = 2**10, 2**20, 2**30

Setting = namedtuple("Setting", "name default accepts meaning")


def environment(variables):
    """The caller's own settings are left out."""
    kept = {k: v for k, v in os.environ.items() if not k.upper().startswith("POOLSHIM_")}
    return kept | {name: str(value) for name, value in variables.items()}


def run(*command, stdin=None, **variables):
    return subprocess.run(
        [str(word) for word in command],
        env=environment(variables),
        input=stdin,
        capture_output=True,
        text=True,
        errors="replace",
        timeout=100,
    )


def poolshim(*arguments, **variables):
    return run(COMMAND, *arguments, **variables)


def settings_table():
    return [
        Setting(*line.split("\t")) for line in run(PROGRAMS / "list_settings").stdout.splitlines()
    ]


class TestCase(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def write(self, name, content, mode=0o644):
        path = self.folder / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        path.chmod(mode)
        return path

    def tuned(self, trace, *options, **variables):
        """The rows of `poolshim tune --csv`, which must succeed in silence."""
        result = poolshim("tune", "--csv", *options, trace, **variables)
        self.assertEqual((result.returncode, result.stderr), (0, ""))
        return list(csv.DictReader(result.stdout.splitlines()))
