"""The library as a file, and in hosts other than the scenarios' program.

Usage: test_hosts.py BUILD CUDA_INCLUDE [unittest arguments]
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
BUILD, CUDA_INCLUDE = (Path(sys.argv.pop(1)).resolve() for _ in range(2))
SHIM = BUILD / "shim/libpoolshim.so"
SIM = BUILD / "tests/sim"
PRELOADED = {"LD_PRELOAD": str(SHIM)}
SIMULATED = {"LD_LIBRARY_PATH": str(SIM)}

CTYPES_PROGRAM = """
import ctypes
cuda, shim = ctypes.CDLL("libcuda.so.1"), ctypes.CDLL(None)
context, block = ctypes.c_void_p(), ctypes.c_uint64()
assert not cuda.cuInit(0) and not cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
assert not cuda.cuCtxSetCurrent(context) and not shim.poolshim_tag_push(b"from-python")
for _ in range(5):
    assert not cuda.cuMemAlloc_v2(ctypes.byref(block), ctypes.c_size_t(4096))
    assert not cuda.cuMemFree_v2(block)
figures = (ctypes.c_uint64 * 2)()
assert not shim.poolshim_get_stats(0, figures, ctypes.c_size_t(ctypes.sizeof(figures)))
print(*figures)
"""


def run(command, environment=None):
    inherited = {name: value for name, value in os.environ.items() if "POOLSHIM" not in name}
    return subprocess.run(
        command,
        env=inherited | (environment or {}),
        capture_output=True,
        text=True,
        timeout=60,
        check=False,
    )


def readelf(option):
    return run(["readelf", "--wide", option, SHIM]).stdout


class Library(unittest.TestCase):
    def test_needs_glibc_alone(self):
        needed = set(re.findall(r"\(NEEDED\).*\[([^.]+)\.so", readelf("--dynamic")))
        self.assertIn("libc", needed)
        others = {name for name in needed if not name.startswith("ld-linux")}
        self.assertLessEqual(others, {"libc", "libdl", "libpthread"})

    def test_uses_nothing_private_to_glibc(self):
        self.assertIn("GLIBC_2", readelf("--version-info"))
        self.assertNotIn("GLIBC_PRIVATE", readelf("--version-info"))

    def test_exports_only_hooks_and_the_api(self):
        listing = run(["nm", "--dynamic", "--defined-only", SHIM]).stdout
        exported = {line.split()[2].split("@")[0] for line in listing.splitlines()}
        header = (ROOT / "shim/poolshim.h").read_text()
        api = set(re.findall(r"^POOLSHIM_FUNCTION\((\w+)", header, re.MULTILINE))
        others = {name for name in exported if not re.match("cu[A-Z]", name)}
        self.assertEqual(
            others, api | {"dlsym", "dlclose", "__asan_default_options", "InitializeInjectionNvtx2"}
        )

    def test_stack_is_not_executable(self):
        self.assertRegex(readelf("--program-headers"), r"GNU_STACK.* RW  ")


class WithoutCuda(unittest.TestCase):
    def test_shell_and_its_children_are_unaffected(self):
        script = "echo one | tr a-z A-Z; (ls /no/such/file); sh -c 'ls /proc/self/fd; exit 3'"
        with tempfile.TemporaryDirectory() as folder:
            files = {f"POOLSHIM_{name}": f"{folder}/{name}" for name in ("JSON", "TRACE", "REPORT")}
            bare, preloaded = (run(["sh", "-c", script], each) for each in ({}, PRELOADED | files))
            self.assertEqual(os.listdir(folder), [])
        self.assertEqual(bare.returncode, 3)
        for part in ("returncode", "stdout", "stderr"):
            self.assertEqual(getattr(preloaded, part), getattr(bare, part))

    def test_no_thread_and_no_other_library(self):
        def look(environment):
            text = run(["cat", "/proc/self/maps", "/proc/self/status"], environment).stdout
            return set(re.findall(r"[^/]+\.so\S*$|^Threads:.*", text, re.MULTILINE))

        added = look(PRELOADED | SIMULATED) - look({})
        self.assertEqual(
            {each for each in added if not each.startswith(("libdl", "libpthread"))},
            {SHIM.resolve().name},
        )


class Hosts(unittest.TestCase):
    def compile(self, compiler, *flags):
        if not shutil.which(compiler):
            self.skipTest(f"{compiler} is not installed")
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        program = Path(folder.name) / "host"
        includes = ["-I", ROOT, "-isystem", CUDA_INCLUDE]
        source = [HERE / "host.c", "-x", "none", SIM / "libcuda.so.1", "-ldl", "-pthread"]
        built = run([compiler, "-g", *flags, *includes, *source, "-o", program])
        if built.returncode and "libclang_rt" in built.stderr:
            self.skipTest("clang's sanitizer runtimes are not installed")
        self.assertEqual(built.returncode, 0, built.stderr)
        return program

    def check(self, program, launcher=()):
        def launch(preload):
            return run([*launcher, "env", f"LD_PRELOAD={preload}", program], SIMULATED)

        bare, preloaded = launch(""), launch(SHIM)
        self.assertEqual((bare.returncode, bare.stdout, bare.stderr), (0, "not loaded\n", ""))
        self.assertEqual(preloaded.returncode, 0, preloaded.stderr)
        self.assertEqual(preloaded.stdout, "10 calls, 9 hits\n")
        self.assertEqual(preloaded.stderr.count("poolshim report"), 1)

    def test_header_in_every_language(self):
        dialects = {
            "gcc": ["c99", "c11"],
            "clang": ["c99"],
            "g++": ["c++98", "c++20"],
            "clang++": ["c++11"],
        }
        for compiler, standards in dialects.items():
            for standard in standards:
                with self.subTest(compiler=compiler, standard=standard):
                    language = "c++" if "+" in compiler else "c"
                    strict = ["-Wall", "-Wextra", "-pedantic", "-Werror", f"-std={standard}"]
                    self.check(self.compile(compiler, *strict, "-x", language))

    def test_sanitized_hosts(self):
        fixed_layout = ["setarch", os.uname().machine, "-R"]
        for compiler, sanitizer in [("gcc", "address"), ("gcc", "thread"), ("clang", "address")]:
            with self.subTest(compiler=compiler, sanitizer=sanitizer):
                self.check(self.compile(compiler, f"-fsanitize={sanitizer}"), fixed_layout)

    def test_ctypes(self):
        result = run([sys.executable, "-c", CTYPES_PROGRAM], PRELOADED | SIMULATED)
        self.assertEqual((result.returncode, result.stdout), (0, "5 4\n"), result.stderr)
        self.assertIn("from-python", result.stderr)


if __name__ == "__main__":
    unittest.main()
