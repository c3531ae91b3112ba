"""The forms in which a trace may arrive, and the errors for those in which it may not."""

import re
import unittest

from support import FIXTURES, TestCase, poolshim

OURS = (FIXTURES / "trace-v1.csv").read_text()
RMM = (FIXTURES / "rmm.csv").read_text()


def by_row(text, change, separator=","):
    return "".join(separator.join(change(line.split(","))) + "\n" for line in text.splitlines())


def grouped(text, mark, separator):
    def cell(value):
        return f'"{int(value):,}"'.replace(",", mark) if value.isdigit() else value

    return by_row(text, lambda row: map(cell, row), separator)


def twelve_hour(match):
    hour = int(match[1])
    return f",{hour % 12 or 12}:{match[2]} {'PM' if hour > 11 else 'AM'},"


FORMS = {
    "CRLF": lambda t: t.replace("\n", "\r\n"),
    "CR": lambda t: t.replace("\n", "\r"),
    "no last line end": lambda t: t.rstrip(),
    "Ctrl-Z": lambda t: t + "\x1a",
    "UTF-8 mark": lambda t: "\ufeff" + by_row(t, lambda row: row[1:] + row[:1]),
    "UTF-16": lambda t: t.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 big-endian": lambda t: ("\ufeff" + t).encode("utf-16-be"),
    "UTF-16 unmarked": lambda t: t.encode("utf-16-le"),
    "semicolons, decimal commas": lambda t: "sep=;\n" + t.replace(",", ";").replace(".", ","),
    "bars": lambda t: t.replace(",", "|"),
    "quotes": lambda t: by_row(t, lambda row: [f'"{cell}"' for cell in row]),
    "spaces": lambda t: t.replace(",", " , "),
    "upper case": lambda t: t.upper(),
    "title rows": lambda t: 'Run 7,,\n"Size, by ""Time""\nof day",,\n\n,,,\n' + t,
    "blank rows": lambda t: t.replace("\n", "\n\n,,,,,\n \n"),
    "empty columns": lambda t: by_row(t, lambda row: ["", *row, "", ""]),
    "added column": lambda t: by_row(t, lambda row: [*row, '"a, ""b"""']),
    "reversed columns": lambda t: by_row(t, reversed),
    "thousands, commas": lambda t: grouped(t, ",", ","),
    "thousands, points": lambda t: grouped(t, ".", ";"),
    "thousands, spaces": lambda t: grouped(t, "\u202f", ";"),
    "floats": lambda t: by_row(t, lambda row: [c + ".0" if c.isdigit() else c for c in row]),
    "rounded capacity": lambda t: t.replace("150110011392", "1.5011E+11"),
    "minutes and tenths": lambda t: re.sub(r",\d\d:(\d\d:\d\d\.\d)\d+,", r",\1,", t),
    "twelve-hour clock": lambda t: re.sub(r",(\d\d):(\d\d:\d\d)\.\d+,", twelve_hour, t),
    "colon before microseconds": lambda t: t.replace(".", ":"),
    "minus sign": lambda t: t.replace("-", "\u2212"),
    "minus sign in UTF-16": lambda t: t.replace("-", "\u2212").encode("utf-16"),
    "null as (nil)": lambda t: t.replace(",0x0,", ",(nil),"),
}


def summary(rows):
    return [(row["kind"], row["calls"], row["hits"], row["recorded_hits"]) for row in rows]


class Forms(TestCase):
    def test_version_1(self):
        rows = self.tuned(FIXTURES / "trace-v1.csv", "--current")
        self.assertEqual(summary(rows), [("device", "8", "2", "2"), ("pinned", "3", "1", "1")])
        self.assertEqual([row["peak_held_bytes"] for row in rows], ["8388608", "131072"])

    def test_rmm_log_across_midnight(self):
        rows = self.tuned(FIXTURES / "rmm.csv", "--current")
        self.assertEqual(summary(rows), [("device", "4", "2", "")])

    def test_every_form_reads_the_same(self):
        for text in (OURS, RMM):
            expected = self.tuned(self.write("plain.csv", text))
            for name, change in FORMS.items():
                with self.subTest(name, rmm=text is RMM):
                    self.assertEqual(self.tuned(self.write("t.csv", change(text))), expected)

    def test_forms_across_buffer_boundaries(self):
        header, allocate, free = OURS.splitlines(keepends=True)[:3]
        text = header + (allocate + free) * 6000
        for name in ("CRLF", "CR", "UTF-16"):
            rows = self.tuned(self.write("t.csv", FORMS[name](text)), "--current")
            self.assertEqual(summary(rows), [("device", "6000", "5999", "0")], name)

    def test_a_cut_anywhere_in_the_last_line_is_a_warning(self):
        *whole, last = OURS.splitlines(keepends=True)
        expected = poolshim("tune", "--current", "-", stdin="".join(whole)).stdout
        for length in range(1, len(last) - 1):
            result = poolshim("tune", "--current", "-", stdin="".join(whole) + last[:length])
            self.assertEqual((result.returncode, result.stdout), (0, expected))
            self.assertRegex(result.stderr, r"^poolshim: stdin: warning: line 25 is cut off.*\n$")

    def test_rows_that_do_not_pair_up_are_counted(self):
        header, allocate, free = OURS.splitlines(keepends=True)[:3]
        result = poolshim("tune", "-", stdin=header + free + free + allocate + allocate)
        self.assertEqual(result.returncode, 0)
        self.assertRegex(result.stderr, r"^.*no live pointer.*: 2\n.*allocated while live.*: 1\n$")


class Errors(TestCase):
    def assert_refused(self, content, message):
        result = poolshim("tune", self.write("t.csv", content))
        self.assertEqual((result.returncode, result.stdout), (2, ""))
        self.assertRegex(result.stderr, rf"^poolshim: .*/t\.csv: {message}.*\n$")

    def test_a_bad_cell_names_its_line_and_column(self):
        names, _, _, row = (line.split(",") for line in OURS.splitlines()[:4])
        for column, value in [
            ("Time", "0.598"),
            ("Time", "14:21"),
            ("Time", "00:61:00.0"),
            ("Action", "allocated"),
            ("Pointer", "0x1ffffffffffffffff"),
            ("Pointer", "1.39638E+14"),
            ("Size", "-4"),
            ("Size", "4.19E+06"),
            ("Size", "4096.5"),
            ("Size", ""),
            ("Size", "18446744073709551615"),
            ("Kind", "host"),
            ("Outcome", "lost"),
            ("Device", "1024"),
            ("Flags", "4294967296"),
            ("Version", "0"),
        ]:
            bad = [value if name == column else cell for name, cell in zip(names, row, strict=True)]
            text = OURS.replace(",".join(row), ",".join(bad)).replace("\n", "\r\n")
            self.assert_refused(text, re.escape(f'line 4: {column} is "{value}"'))

    def test_an_ambiguous_number_is_not_guessed(self):
        text = RMM.replace(",", ";").replace("1048576", "512.000")
        self.assert_refused(text, 'line 2: Size "512.000" is ambiguous')

    def test_bad_rows(self):
        self.assert_refused(RMM + "1,2,3\n", "line 12: the header has 6 cells, and this row 3")
        self.assert_refused(RMM.replace("1048000", "1,048,000"), "line 9: .* this row 8")
        self.assert_refused(RMM.replace("1048000", '"1048000'), "line 9: a quote")
        self.assert_refused(RMM + RMM, "line 12: a second header")
        self.assert_refused(RMM + "x" * 10**6, "line 12: longer than 64 KiB")
        self.assert_refused(OURS.replace(",1\n", ",2\n"), "line 2: trace version 2 is newer")

    def test_bad_files(self):
        self.assert_refused("", "the file is empty")
        self.assert_refused('{"version": 1}\n', "not a trace")
        self.assert_refused(bytes(10**6), "not a trace")
        self.assert_refused(RMM.splitlines()[0], "no device or pinned allocation")
        self.assert_refused(RMM.replace("Size", "Bytes"), "line 1: the header has no Size column")
        self.assert_refused(OURS.replace("Flags", "F"), "line 1: the header has no Flags column")
        self.assert_refused(RMM.replace("Stream", "Size"), "line 1: the header has two Size")
        self.assertRegex(poolshim("tune", self.folder).stderr, "Is a directory")
        self.assertRegex(poolshim("tune", self.folder / "gone").stderr, "gone: No such file")

    def test_the_number_of_caches_is_bounded(self):
        header, row = OURS.splitlines(keepends=True)[:2]
        rows = (row.replace("miss,0,1,", f"miss,0,{context},") for context in range(1025))
        self.assert_refused(header + "".join(rows), "line 1026: more than 1024 caches")


if __name__ == "__main__":
    unittest.main()
