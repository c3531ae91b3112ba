"""Blame in programs built by nvcc, through the real static cudart and Thrust."""

import platform
import shutil

from harness import PROGRAMS, SOURCE, Case, line_marked, main

CALLERS = [
    "plain",
    "typed",
    "pinned",
    "cudaMallocChecked",
    "inlined",
    "make",
    "DeviceBuffer",
    "lambda",
]
BUILDS = [PROGRAMS / "real_callers-O0", PROGRAMS / "real_callers-O2"]


class RealStacks(Case):
    def blamed(self, program, caller):
        self.execute(program, caller, json="a.json", LD_PRELOAD=PROGRAMS / "libstack_probe.so")
        return self.load("a.json")["sites"][0]

    def stripped(self, program, option):
        self.execute("strip", option, "-o", option[2:], program)
        return self.folder / option[2:]

    def test_with_lines(self):
        for program in BUILDS:
            for caller in CALLERS:
                found = self.blamed(program, caller)
                expected = ("real_callers.cu", line_marked(SOURCE / "real_callers.cu", caller))
                self.assertEqual((found["file"].split("/")[-1], found["line"]), expected, found)

    def test_with_symbols_alone(self):
        names = {
            "make": "solver::make<...>",
            "DeviceBuffer": "DeviceBuffer::DeviceBuffer",
            "inlined": "main",
        }
        for program in BUILDS:
            bare = self.stripped(program, "--strip-debug")
            for caller in CALLERS[:-1]:
                found = self.blamed(bare, caller)
                self.assertEqual((found["function"], found["line"]), (names.get(caller, caller), 0))
                self.assertGreater(found["offset"], 0)

    def test_stripped_blames_the_same_frame(self):
        if platform.machine() != "x86_64":
            self.skipTest("cudart is recognised by its x86-64 code")
        for program in BUILDS:
            named, bare = (
                self.stripped(program, "--strip-debug"),
                self.stripped(program, "--strip-all"),
            )
            for caller in ("plain", "typed", "pinned", "inlined", "DeviceBuffer"):
                found = self.blamed(bare, caller)
                self.assertRegex(found["function"], r"^strip-all\+0x")
                self.assertEqual(
                    found["blamed_frame"], self.blamed(named, caller)["blamed_frame"], caller
                )


if __name__ == "__main__":
    main(unless=not (BUILDS[0].exists() and shutil.which("strip")) and "needs nvcc and strip")
