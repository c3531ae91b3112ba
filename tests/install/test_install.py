"""Installs from an archive and from a clone, deletes the sources, and uses what was installed.

Run as `test_install.py BUILD TOOLKIT`. BUILD lends only the simulated driver and a program.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
BUILD, TOOLKIT = Path(sys.argv.pop(1)).resolve(), sys.argv.pop(1)
OPTIONS = ["-Dtests=disabled", "-Dgpu_programs=disabled", f"-Dtoolkit={TOOLKIT}"]
SIMULATED = {"LD_LIBRARY_PATH": str(BUILD / "tests/sim")}
SCRIPT = "device 0 4194304\nfree 0\n" * 10

API_PROGRAM = """
#include <poolshim.h>
#include <stdio.h>
int main(void) { return puts(poolshim_tag_push("a") == POOLSHIM_OK ? "loaded" : "bare") < 0; }
"""


def run(*command, cwd="/", stdin=None, **variables):
    """Must succeed. A git hook's variables would point git at the wrong repository."""
    kept = {
        k: v for k, v in os.environ.items() if not k.startswith(("POOLSHIM_", "GIT_", "DESTDIR"))
    }
    result = subprocess.run(
        [str(word) for word in command],
        cwd=cwd,
        env=kept | {name: str(value) for name, value in variables.items()},
        input=stdin,
        capture_output=True,
        text=True,
    )
    if result.returncode:
        raise AssertionError(
            f"{command} exited with {result.returncode}\n{result.stdout}{result.stderr}"
        )
    return result


def commit_working_tree(repository):
    """Both routes carry commits alone, so what is uncommitted is committed in a copy."""
    listing = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=SOURCE)
    for name in filter(None, listing.stdout.split("\0")):
        if (SOURCE / name).is_file():
            (repository / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(SOURCE / name, repository / name)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for command in (["init"], ["add", "--all"], [*identity, "commit", "-m", "Snapshot"]):
        run("git", *command, cwd=repository, GIT_CONFIG_GLOBAL=os.devnull)


class Installed:
    """The checks, for a subclass that says how the sources are fetched."""

    @classmethod
    def setUpClass(cls):
        folder = tempfile.TemporaryDirectory()
        cls.addClassCleanup(folder.cleanup)
        cls.folder = Path(folder.name).resolve()
        scratch, cls.prefix = cls.folder / "scratch", cls.folder / "prefix"
        commit_working_tree(scratch / "origin")
        checkout = cls.fetch(scratch / "origin", scratch)
        places = [f"--prefix={cls.prefix}", f"--libdir={cls.libdir}"]
        run("meson", "setup", "build", *places, *OPTIONS, *cls.options, cwd=checkout)
        run("meson", "install", "-C", "build", cwd=checkout)
        shutil.rmtree(scratch)
        cls.command = cls.prefix / "bin/poolshim"
        cls.library = cls.prefix / cls.libdir / "libpoolshim.so"

    def test_files(self):
        found = {str(p.relative_to(self.prefix)) for p in self.prefix.rglob("*") if p.is_file()}
        expected = {"bin/poolshim", "include/poolshim.h", "share/man/man1/poolshim.1"}
        expected |= {f"{self.libdir}/libpoolshim.so", f"{self.libdir}/pkgconfig/poolshim.pc"}
        self.assertEqual(found, expected)

    def test_preloading_by_hand(self):
        program = BUILD / "tests/settings/actor"
        result = run(program, stdin=SCRIPT, LD_PRELOAD=self.library, **SIMULATED)
        self.assertEqual(result.stdout.split(), ["0"] * 20)
        self.assertRegex(result.stderr, r"site_0.* actor\.c:\d+|site_0.*/actor\.c:\d+")

    def test_run_then_report_and_tune(self):
        report, trace = self.folder / "report.json", self.folder / "trace.csv"
        files = {"POOLSHIM_JSON": report, "POOLSHIM_TRACE": trace}
        program = BUILD / "tests/settings/actor"
        run(self.command, "run", "--", program, stdin=SCRIPT, **files, **SIMULATED)
        (site,) = json.loads(report.read_text())["sites"]
        self.assertEqual((site["function"], site["calls"], site["hits"]), ("site_0", 10, 9))
        self.assertIn("site_0", run(self.command, "report", report).stdout)
        self.assertIn("</html>", run(self.command, "report", "--format=html", report).stdout)
        self.assertIn("export POOLSHIM_MAX_CACHED=", run(self.command, "tune", trace).stdout)

    def test_the_command_finds_its_own_library(self):
        link = self.folder / "link"
        link.symlink_to(self.command)
        self.assertIn(str(self.library), run(link, "doctor", **SIMULATED).stdout)

    @unittest.skipUnless(shutil.which("pkg-config"), "pkg-config is not installed")
    def test_header_through_pkg_config(self):
        path = self.library.parent / "pkgconfig"
        flags = run("pkg-config", "--cflags", "--libs", "poolshim", PKG_CONFIG_PATH=path).stdout
        program = self.folder / "api"
        run("cc", "-x", "c", "-", "-o", program, *flags.split(), stdin=API_PROGRAM)
        self.assertEqual(run(program).stdout, "bare\n")
        self.assertEqual(run(self.command, "run", "--", program).stdout, "loaded\n")

    @unittest.skipUnless(shutil.which("groff"), "groff is not installed")
    def test_man_page(self):
        page = run("groff", "-man", "-Tascii", "-P-cbou", self.prefix / "share/man/man1/poolshim.1")
        self.assertIn("POOLSHIM_MAX_CACHED", page.stdout)


class FromArchive(Installed, unittest.TestCase):
    libdir, options = "lib", []

    @staticmethod
    def fetch(origin, scratch):
        run("meson", "setup", scratch / "dist", *OPTIONS, cwd=origin)
        run("meson", "dist", "--no-tests", "--formats=gztar", cwd=scratch / "dist")
        (archive,) = (scratch / "dist/meson-dist").glob("*.tar.gz")
        run("tar", "xf", archive, cwd=scratch)
        return scratch / archive.name.removesuffix(".tar.gz")


class FromClone(Installed, unittest.TestCase):
    libdir, options = "lib/multiarch", ["--buildtype=debug"]

    @staticmethod
    def fetch(origin, scratch):
        run("git", "clone", origin, scratch / "clone")
        return scratch / "clone"


if __name__ == "__main__":
    if not (SOURCE / ".git").exists() or not shutil.which("git"):
        print("skipped: the sources are not a git checkout")
        sys.exit(77)
    unittest.main()
