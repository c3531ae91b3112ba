"""`poolshim doctor`, over the simulated driver and broken ones."""

import os
import shutil
import struct
import unittest

from support import PROGRAMS, SIMULATED, TestCase, poolshim, run

SOUND = PROGRAMS / "list_settings"


class DoctorCase(TestCase):
    def assert_says(self, pattern, *arguments, **variables):
        """The exit status must follow from the verdict with which the pattern starts."""
        result = poolshim("doctor", *arguments, **(SIMULATED | variables))
        self.assertRegex(result.stdout, "(?m)^" + pattern.replace(" ", " +", 2))
        self.assertRegex(result.stdout, r"(?m)^\w+ +CUPTI ")
        self.assertEqual(result.returncode, int(pattern.startswith("FAIL")), result.stdout)


class Machine(DoctorCase):
    def test_sound(self):
        self.assert_says(r"ok shim .*libpoolshim\.so")
        self.assert_says(r"ok driver CUDA 1\d\.\d, 2 devices", SIM_DEVICES=2)
        self.assert_says("ok pools device 1", SIM_DEVICES=2)

    def test_no_pools(self):
        self.assert_says("warn pools device 0 .*cuMemAlloc", SIM_POOLS=0)
        self.assert_says("warn pools .*[(]2[)]", SIM_FAIL="cuMemPoolCreate:1:2")

    def test_no_device(self):
        self.assert_says("FAIL driver cuInit failed.*[(]100[)]", SIM_DEVICES=0)

    def test_broken_drivers(self):
        shutil.copy(PROGRAMS / "libbroken_driver.so", self.folder / "libcuda.so.1")
        path = {"LD_LIBRARY_PATH": self.folder}
        self.assert_says("FAIL driver crashed", BROKEN_DRIVER="crash", **path)
        self.assert_says("FAIL driver ended the process", BROKEN_DRIVER="exit", **path)
        self.assert_says("FAIL driver cuInit failed.*999", BROKEN_DRIVER="error", **path)
        self.assert_says("FAIL driver .*function missing", **path)
        self.write("libcuda.so.1", "")
        self.assert_says("FAIL driver .*too short", **path)

    def test_an_optional_library_that_is_unusable(self):
        path = f"{self.folder}:{SIMULATED['LD_LIBRARY_PATH']}"
        for subject, name in [("libunwind", "libunwind.so.8"), ("CUPTI", "libcupti.so.13")]:
            shutil.copy(PROGRAMS / "libbroken_driver.so", self.folder / name)
            self.assert_says(f"warn {subject} .*undefined symbol", LD_LIBRARY_PATH=path)

    def test_settings(self):
        self.assert_says("FAIL settings POOLSHIM_MODE=", POOLSHIM_MODE="fast")
        self.assert_says("warn settings .*off", POOLSHIM_MODE="off")


class Program(DoctorCase):
    def compiled(self, *flags):
        source, program = self.write("a.c", "int main(void) { return 0; }"), self.folder / "a"
        if not shutil.which("cc") or run("cc", *flags, source, "-o", program).returncode:
            self.skipTest(f"cc cannot build with {flags}")
        program.chmod(0o755)
        return program

    def patched(self, old, new):
        return self.write("app", SOUND.read_bytes().replace(old, new, 1), 0o755)

    def test_sound(self):
        self.assert_says("ok program .*/sh can be preloaded$", "sh", "-c", "exit 3")
        self.assert_says(
            "ok program .*can be preloaded, and uses CUDA", "--", PROGRAMS / "linked_actor"
        )

    def test_is_not_run(self):
        script = self.write("app", f"#!/bin/sh\ntouch {self.folder}/ran\n", 0o755)
        self.assert_says("ok program .*script run by /bin/sh", script)
        self.assertFalse((self.folder / "ran").exists())

    def test_not_a_program(self):
        os.mkfifo(self.folder / "pipe", 0o755)
        self.assert_says("FAIL program .*No such file", self.folder / "gone")
        self.assert_says("FAIL program .*not found in PATH", "no-such-program")
        self.assert_says("FAIL program .*not a regular file", self.folder)
        self.assert_says("FAIL program .*not a regular file", self.folder / "pipe")
        self.assert_says("FAIL program .*not executable", self.write("a", SOUND.read_bytes()))
        self.assert_says("FAIL program .*neither an ELF", self.write("a", "text", 0o755))
        self.assert_says("FAIL program .*object file", self.compiled("-c"))

    def test_truncated(self):
        for size in (4, 20, 64, 300, 3000):
            self.assert_says(
                "FAIL program .*truncated", self.write("a", SOUND.read_bytes()[:size], 0o755)
            )

    def test_static(self):
        self.assert_says("FAIL program .*statically linked", self.compiled("-static"))
        self.assert_says("FAIL program .*statically linked", self.compiled("-static-pie", "-fPIE"))

    def test_another_architecture(self):
        start = SOUND.read_bytes()[:20]
        self.assert_says(
            "FAIL program .*is for POWER", self.patched(start, start[:18] + struct.pack("=H", 21))
        )

    def test_another_loader(self):
        self.assert_says("FAIL program .*musl", self.patched(b"ld-linux", b"ld-musl-"))
        self.assert_says("FAIL program .*loader.*missing", self.patched(b"ld-linux", b"ld-other"))

    def test_address_sanitizer(self):
        self.assert_says("warn program .*protect_shadow_gap=0", self.compiled("-fsanitize=address"))

    def test_setuid(self):
        if os.statvfs(self.folder).f_flag & os.ST_NOSUID:
            self.skipTest("the temporary folder ignores setuid")
        program = self.write("app", SOUND.read_bytes(), 0o4755)
        self.assert_says("warn program .*setuid.*other users", program)
        if os.getuid() == 0:
            os.chown(program, 65534, 65534)
            for mode, word in [(0o4755, "setuid"), (0o2755, "setgid")]:
                program.chmod(mode)
                self.assert_says(f"FAIL program .*{word}.*ignores LD_PRELOAD$", program)

    def test_scripts(self):
        for line, pattern in [
            ("#!/usr/bin/env -S A=b sh -e", "ok program .*/sh can be preloaded"),
            ("#! /no/such/python", "FAIL program /no/such/python: No such file"),
            ("#!/bin/sh\r", "FAIL program .*Windows line end"),
            ("#!", "FAIL program .*no interpreter"),
            (f"#!{self.folder}/app", "FAIL program .*too many scripts"),
        ]:
            self.assert_says(pattern, self.write("app", line + "\n", 0o755))


if __name__ == "__main__":
    unittest.main()
