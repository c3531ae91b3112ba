"""`poolshim config`, and the manual's agreement with the table of settings."""

import re
import shutil
import unittest

from support import SOURCE, TestCase, poolshim, run, settings_table


def columns(result):
    rows = [re.split(r" {2,}", line) for line in result.stdout.splitlines()[1:]]
    return {name: rest for name, *rest in rows}


class Config(TestCase):
    def test_lists_every_setting_with_its_default_and_meaning(self):
        result = poolshim("config")
        self.assertEqual((result.returncode, result.stderr), (0, ""))
        expected = {s.name: [s.default, s.default, s.meaning] for s in settings_table()}
        self.assertEqual(columns(result), expected)

    def test_values_are_normalised_in_any_locale(self):
        for locale in ("C", "C.UTF-8", "de_DE.UTF-8", "tr_TR.UTF-8"):
            shown = columns(
                poolshim(
                    "config", POOLSHIM_MAX_CACHED="1.5 GIB\r", POOLSHIM_FILL="POISON", LC_ALL=locale
                )
            )
            self.assertEqual(shown["POOLSHIM_MAX_CACHED"][:2], ["1.5GiB", "auto"])
            self.assertEqual(shown["POOLSHIM_FILL"][0], "poison")

    def test_each_fault_is_one_line_and_fails(self):
        result = poolshim("config", POOLSHIM_MIN_SIZE="1,500", POOLSHIM_BAKING="native")
        self.assertEqual(result.returncode, 1)
        first, second = result.stderr.splitlines()
        self.assertRegex(first, 'POOLSHIM_MIN_SIZE="1,500" is ambiguous')
        self.assertRegex(second, "did you mean POOLSHIM_BACKING")
        self.assertEqual(columns(result)["POOLSHIM_MIN_SIZE"][0], "0")

    def test_a_path_stays_text(self):
        self.assertRegex(poolshim("config", POOLSHIM_JSON="a\033[2Jb").stdout, r"a\\x1[bB]\[2Jb")

    def test_usage(self):
        self.assertEqual(poolshim("config", "--help").returncode, 0)
        self.assertEqual(poolshim("config", "extra").returncode, 2)


class Manual(TestCase):
    maxDiff = None

    def test_settings_page_has_the_table(self):
        page = (SOURCE / "docs/settings.md").read_text().splitlines()
        self.assertEqual(
            [line for line in page if line.startswith("| `POOLSHIM_")],
            [
                f"| `{s.name}` | `{s.default}` | {s.accepts} | {s.meaning} |"
                for s in settings_table()
            ],
        )

    def test_man_page_has_the_table(self):
        page = (SOURCE / "docs/poolshim.1").read_text().replace("\\-", "-")
        self.assertEqual(
            re.findall(
                r'^\.TP\n\.BR (POOLSHIM_\w+) " \((.*)\)"\n(.*)\.\nAccepts (.*)\.$', page, re.M
            ),
            [(s.name, s.default, s.meaning, s.accepts) for s in settings_table()],
        )

    def test_man_page_has_every_option(self):
        page = (SOURCE / "docs/poolshim.1").read_text().replace("\\-", "-")
        for command in ("run", "report", "diff", "config", "doctor", "tune"):
            self.assertIn(f".SS {command}", page)
            for option in set(re.findall(r"--[a-z-]+", poolshim(command, "--help").stdout)):
                self.assertTrue(option in page, f"{command} {option}")

    @unittest.skipUnless(shutil.which("groff"), "groff is not installed")
    def test_man_page_is_sound(self):
        result = run("groff", "-man", "-ww", "-z", SOURCE / "docs/poolshim.1")
        self.assertEqual((result.returncode, result.stderr), (0, ""))

    def test_the_manual_sets_no_unknown_variable(self):
        known = {s.name for s in settings_table()}
        for page in [*SOURCE.glob("*.md"), *SOURCE.glob("docs/*.md")]:
            named = set(re.findall(r"\b(POOLSHIM_[A-Z_]+)=", page.read_text()))
            self.assertEqual(named - known, set(), page.name)


if __name__ == "__main__":
    unittest.main()
