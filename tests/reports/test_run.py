"""poolshim run."""

import shutil
import signal

from harness import BUILD, COMMAND, PROGRAMS, Case, main

SHIM = BUILD / "shim/libpoolshim.so"


class Run(Case):
    def variables(self, *options, command=COMMAND, **settings):
        lines = self.execute(command, "run", *options, "env", **settings).stdout.splitlines()
        return dict(
            line.split("=", 1) for line in lines if line.startswith(("POOLSHIM_", "LD_PRE"))
        )

    def test_options_become_settings(self):
        options = (
            "--mode",
            "observe",
            "--max-cached=1.5G",
            "--cupti",
            "--pinned-cache=off",
            "--report",
            "off",
        )
        expected = {
            "MODE": "observe",
            "MAX_CACHED": "1.5G",
            "CUPTI": "on",
            "PINNED_CACHE": "off",
            "REPORT": "off",
        }
        expected = {f"POOLSHIM_{name}": value for name, value in expected.items()}
        self.assertEqual(self.variables(*options, "--"), expected | {"LD_PRELOAD": str(SHIM)})

    def test_paths_survive_a_change_of_directory(self):
        self.folder /= "100%p"
        self.folder.mkdir()
        script = 'cd .. && unset LD_PRELOAD && "$0" exit'
        self.poolshim(
            "run",
            "--json",
            "%r.json",
            "--report",
            "a.txt",
            "sh",
            "-c",
            script,
            PROGRAMS / "publisher",
        )
        self.assertEqual(self.files(), ["0.json", "a.txt"])

    def test_an_existing_preload_is_kept(self):
        other = PROGRAMS / "libimpostor.so"
        for given in (other, f"{SHIM} {other}"):
            self.assertEqual(self.variables(LD_PRELOAD=given)["LD_PRELOAD"], f"{other}:{SHIM}")

    def test_arguments_status_and_signals(self):
        done = self.poolshim(
            "run", "sh", "-c", 'printf "[%s]" "$@"; exit 42', "-", "--help", "a b", status=42
        )
        self.assertEqual((done.stdout, done.stderr), ("[--help][a b]", ""))
        waiting = self.start(COMMAND, "run", "sh", "-c", "echo; read line")
        waiting.stdout.readline()
        waiting.terminate()
        self.assertEqual(waiting.wait(), -signal.SIGTERM)

    def test_refusals(self):
        (self.folder / "data").touch()
        for arguments, status, word in [
            ([], 2, "no program"),
            (["--max-cached", "1,500", "true"], 2, "--max-cached"),
            (["--max-cache=1G", "true"], 2, "did you mean --max-cached?"),
            (["--json", "--", "true"], 2, "needs a value"),
            (["./absent"], 127, "./absent"),
            (["./data"], 126, "Permission denied"),
        ]:
            self.assert_one_line(self.poolshim("run", *arguments, status=status).stderr, word)

    def test_a_moved_tree_with_a_space_and_a_colon(self):
        for file in (COMMAND, SHIM):
            copy = self.folder / "a b:c" / file.relative_to(BUILD)
            copy.parent.mkdir(parents=True)
            shutil.copy(file, copy)
        command = self.folder / "a b:c" / COMMAND.relative_to(BUILD)
        for _ in range(2):
            done = self.execute(command, "run", "cat", "/proc/self/maps", TMPDIR=self.folder)
            self.assertIn("a b:c/shim/libpoolshim.so", done.stdout)
            self.assertEqual(done.stderr, "")
        next(self.folder.glob("poolshim-*")).chmod(0o777)
        done = self.execute(command, "run", "true", TMPDIR=self.folder, status=2)
        self.assert_one_line(done.stderr, "space or colon", "TMPDIR")


if __name__ == "__main__":
    main()
