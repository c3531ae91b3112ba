"""Names, blame and the reports themselves, from snapshots made by the publisher program."""

import itertools
import os
import random
import re
import resource
import shutil

from harness import HOSTILE, MIB, PROGRAMS, SOURCE, Case, main

NOT_STARVED = 3


class Published(Case):
    def module(self, name, built="libimpostor.so"):
        path = self.folder / name
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(PROGRAMS / built, path)
        return path

    def stack(self, *frames):
        """Frames are MODULE:SYMBOL. A module named app has lines; the rest have symbols alone."""
        self.module("app", "libimpostor_debug.so")
        pairs = (frame.split(":") for frame in frames)
        return "site=" + ",".join(f"{self.module(name)}:{symbol}" for name, symbol in pairs)

    def sites(self, *steps, **settings):
        self.text = self.publish(*steps, "exit", json="a.json", **settings).stderr
        return self.load("a.json")["sites"]

    def blame(self, *frames):
        (found,) = self.sites(self.stack(*frames))
        self.assertTrue(found["stack"][found["blamed_frame"]].startswith(found["function"]))
        self.assertEqual(len(found["stack"]), len(frames))
        return found["function"], found["via"]

    def build_id(self, path):
        return re.search(rb"\x03\0\0\0GNU\0(.{20})", path.read_bytes(), re.DOTALL)[1].hex()


class Blame(Published):
    def test_runtime_and_wrappers(self):
        for below in (
            ["app:__cudart123", "app:cudaMalloc"],
            ["libcudart.so.13:internal", "app:_ZNK6Kokkos9CudaSpace8allocateEm"],
            ["libpoolshim.so:internal", "app:_ZN2cv4cuda6GpuMat6createEiii"],
        ):
            self.assertEqual(self.blame(*below, "app:step", "app:setup"), ("step", None))

    def test_a_library_call_and_the_line_that_made_it(self):
        for module in ("libcufft.so.12", "linked-statically"):
            inside = [f"{module}:{name}" for name in ("__cudart123", "internal", "cufftPlan1d")]
            self.assertEqual(self.blame(*inside, "app:step"), ("step", "cufftPlan1d"))
            self.assertRegex(self.text, r"step impostor\.c:\d+ via cufftPlan1d\n")

    def test_pytorch(self):
        torch = [
            "libc10_cuda.so:internal",
            "libtorch_cuda.so:_ZN2at6detail10empty_cudaEl",
            "libtorch_cuda.so:_ZN2at6native5addmmEl",
            "libtorch_cpu.so:_ZN2at4_ops2mm4callEl",
        ]
        script = ["python3.12:_PyObject_MakeTpCall", "app:setup"]
        self.assertEqual(self.blame(*torch, *script), ("at::native::addmm", None))
        self.assertEqual(self.blame(*torch, "app:step", *script), ("step", "at::_ops::mm::call"))
        shaping = "libtorch_cpu.so:_ZN2at4meta13structured_mm4metaEl"
        self.assertEqual(self.blame(shaping, torch[3], *script), ("at::_ops::mm::call", None))
        blas = ["libcublasLt.so.13:internal", "libcublas.so.13:cublasCreate_v2"]
        self.assertEqual(
            self.blame(*blas, *torch[2:], *script), ("at::native::addmm", "cublasCreate_v2")
        )

    def test_cupy_and_ctypes(self):
        python = "libpython3.12.so.1.0:_PyObject_MakeTpCall"
        cupy = ["cupy_backends/runtime.so:internal", "cupy/cuda/memory.abi3.so:setup", python]
        cupy.append("cupy/_core/core.so:__pyx_f_4cupy_5_core_4core__ndarray_init")
        self.assertEqual(self.blame(*cupy), ("cupy._core.core._ndarray_init", None))
        self.assertEqual(self.blame(*cupy, "cupy/_core/core.so:step", python), ("step", None))
        ctypes = ["libffi.so.8:internal", "_ctypes.cpython-312.so:internal", python]
        self.assertEqual(self.blame(*ctypes), ("_PyObject_MakeTpCall", None))
        self.assertEqual(self.blame("libcufft.so.12:cufftPlan1d", *ctypes), ("cufftPlan1d", None))

    def test_nothing_but_wrappers(self):
        self.assertEqual(self.blame("app:__cudart123", "app:cudaMalloc"), ("cudaMalloc", None))


class Modules(Published):
    def test_line_symbol_or_module(self):
        steps = [self.stack(f"{name}:step") for name in ("app", "plain", "gone")]
        with_line, *_ = self.sites(*steps, "rm=gone")
        lines = (SOURCE / "impostor.c").read_text().splitlines()
        self.assertIn('"step"', lines[with_line["line"] - 1])
        self.assertTrue(os.path.isabs(with_line["file"]))
        for place in (r"step impostor\.c:\d+", r"step\+0x1", r"gone\+0x[0-9a-f]+"):
            self.assertRegex(self.text, rf"device +{place}\n")

    def test_another_build_is_not_trusted(self):
        step, right = self.stack("app:step"), self.build_id(self.folder / "app")
        self.assertEqual(self.sites(f"id={right}", step)[0]["function"], "step")
        self.assertRegex(self.sites(f"id={'ab' * 20}", step)[0]["function"], r"^app\+0x")

    def test_detached_debug_information(self):
        if not shutil.which("objcopy"):
            self.skipTest("no objcopy")
        step = self.stack("app:step")
        self.execute("objcopy", "--only-keep-debug", "--compress-debug-sections", "app", "app.dbg")
        self.execute("objcopy", "--strip-all", "--add-gnu-debuglink=app.dbg", "app")
        (found,) = self.sites(f"id={self.build_id(self.folder / 'app')}", step)
        self.assertEqual(os.path.basename(found["file"]), "impostor.c")

    def test_without_libdw_or_a_demangler(self):
        needed = self.execute("ldd", PROGRAMS / "publisher").stdout  # a sanitizer needs libstdc++
        for name in {"libdw.so.1", "libstdc++.so.6"} - set(needed.split()):
            (self.folder / name).write_text("not a library" * 10)
        steps = self.stack("app:_ZN2at6native5addmmEl"), self.stack("app:step"), "request"
        found = self.sites(*steps, LD_LIBRARY_PATH=self.folder)
        self.assertEqual([each["function"] for each in found], ["at::native::addmm", "step"])
        self.assertEqual(len(re.findall("^poolshim: .*libdw", self.text, re.MULTILINE)), 1)

    def test_a_module_damaged_after_loading(self):
        generator, step = random.Random(1), self.stack("app:step")
        whole = (self.folder / "app").read_bytes()
        for attempt in range(40):
            damaged = bytearray(whole[: generator.randrange(len(whole))] if attempt < 8 else whole)
            for _ in range(60 * (attempt >= 8)):
                damaged[
                    generator.choice([generator.randrange(16, 700), -generator.randrange(7000)])
                ] = 255
            (self.folder / "app").write_bytes(whole)
            process = self.start(PROGRAMS / "publisher", step, "pause", "exit")
            process.stdout.readline()
            (self.folder / "next").write_bytes(damaged)
            (self.folder / "next").replace(self.folder / "app")
            self.assertIn("Never freed", process.communicate()[1])


class Content(Published):
    def test_stacks_with_one_line_are_one_row(self):
        steps = self.stack("app:step", "app:setup"), self.stack("app:step", "app:internal")
        self.assertEqual(len(self.sites(*steps, "tag=io", steps[0])), 3)
        self.assertRegex(self.text, r"\n +8 +6 +2\.0 MiB +<=768 KiB .* step impostor\.c:\d+\n")
        self.assertRegex(self.text, r"\n +4 +3 +1\.0 MiB +512 KiB .* step impostor\.c:\d+ \[io\]\n")

    def test_never_freed_includes_reclaimed(self):
        (found,) = self.sites(self.stack("app:step"), "leak")
        figures = [found[name] for name in ("live_bytes", "live_blocks", "reclaimed_bytes")]
        self.assertEqual(figures, [MIB // 2, 2, MIB // 4])
        self.assertRegex(self.text, r"Never freed: 512 KiB in 2 blocks from 1 site\n.*step")

    def test_time_saved(self):
        self.assertEqual(self.sites("site=")[0]["estimated_saved_ns"], 3 * 70000)
        self.assertIn("saved about 210 us (estimate)", self.text)

    def test_one_screen(self):
        steps = [(f"tag={i}", self.stack("app:step"), "leak") for i in range(40)]
        self.sites(*itertools.chain(*steps))
        lines = self.text.splitlines()
        self.assertLessEqual(len(lines), 24)
        self.assertLessEqual(max(map(len, lines)), 100)
        self.assertEqual(
            (self.text.find("poolshim report"), self.text.count("poolshim report")), (0, 1)
        )
        self.assertIn("(10 of 40)", self.text)

    def test_nothing_intercepted(self):
        self.assertIn("no allocation was intercepted", self.publish("nothing", "exit").stderr)

    def test_cross_check(self):
        self.sites("site=", self.stack("app:setup"), "bypass")
        check = self.load("a.json")["cross_check"]
        self.assertEqual((check["shim_calls"], check["driver_calls"]), (1, 5))
        self.assertEqual(check["bypasses"][0]["function"], "setup")
        self.assertRegex(self.text, r"4 went around the shim:\n.*setup")

    def test_out_of_memory(self):
        text = self.publish(self.stack("app:step"), self.stack("app:setup"), "leak", "oom").stderr
        self.assertRegex(text, r"out of memory: 3\.0 GiB .* on device 0, requested by step ")
        self.assertRegex(text, r"Top holders:\n +256 KiB in +1 block +device +setup \S+\n\Z")

    def test_periodic_text_only_where_no_file_would_be_left(self):
        self.assertIn("so far", self.publish("periodic").stderr)
        self.assertEqual(self.publish("periodic", json="a.json").stderr, "")
        self.assertEqual(self.publish("periodic", "exit", report="off").stderr, "")

    def test_hostile_tags(self):
        for tag in HOSTILE:
            self.assertEqual(self.sites(f"tag={tag}", "site=")[0]["tag"], tag)
            self.assert_printable(self.text)
        broken = self.sites(b"tag=\xff\xc0\xaf\xed\xa0\x80\xe2\x82", "site=")[0]["tag"]
        self.assertEqual(broken, r"\xff\xc0\xaf\xed\xa0\x80\xe2\x82")


class InsideTheHost(Published):
    def test_the_least_stack(self):
        done = self.publish(self.stack("app:_ZN2at6native5addmmEl"), "small-stack", json="a.json")
        self.assertIn("at::native::addmm impostor.c:", done.stderr)

    def test_memory_and_descriptors_stay_flat(self):
        steps = self.stack("plain:cudaMalloc", "app:step"), "repeat=20", "repeat=300"
        early, late = self.publish(*steps, json="a.json", report="a.txt").stdout.splitlines()
        self.assertEqual(early, late)

    def test_each_allocation_fails_in_turn(self):
        step = self.stack("plain:_ZN2at6native5addmmEl", "app:step")
        for nth in itertools.count(1):
            done = self.publish(step, f"starve={nth}", "exit", "oom", json="a.json", status=None)
            self.assertIn(done.returncode, (0, NOT_STARVED), f"allocation {nth}: {done.stderr}")
            self.assertEqual(done.stderr.count("poolshim report"), 1)
            self.assertEqual(self.load("a.json")["accounts"][0]["calls"], 4)
            if done.returncode == NOT_STARVED:
                break
        if nth == 1:
            self.skipTest("a sanitizer owns malloc")

    def test_address_space_runs_out(self):
        step, errors = self.stack("plain:_ZN2at6native5addmmEl", "app:step"), []
        if self.publish("starve=1", "exit", status=None).returncode == NOT_STARVED:
            self.skipTest("a sanitizer needs address space of its own")
        for room in [*range(0, 8 * MIB, MIB // 8), 64 * MIB]:
            process = self.start(PROGRAMS / "publisher", step, "pause", "exit")
            process.stdout.readline()
            with open(f"/proc/{process.pid}/statm") as pages:
                limit = int(pages.read().split()[0]) * resource.getpagesize() + room
            resource.prlimit(process.pid, resource.RLIMIT_AS, (limit, limit))
            errors.append(process.communicate()[1])
            self.assertEqual(process.returncode, 0, f"{room} bytes left: {errors[-1]}")
        self.assertIn("step impostor.c:", errors[-1])


if __name__ == "__main__":
    main()
