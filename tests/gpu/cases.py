"""The GPU tests: each function of a Trial in CASES, the slowest first."""

import csv
import json

from trial import Skipped, expect, expect_at_least, sites_at, total

MIB = 1 << 20
CASES = {}


def case(function):
    CASES[function.__name__.replace("_", "-")] = function
    return function


def expect_calls(run, source, **calls_by_mark):
    for mark, calls in calls_by_mark.items():
        sites = run.sites(source, mark.replace("_", "-"))
        expect(total(sites, "calls"), calls, f"calls at site {mark}")


def expect_account(run, kind, calls, hits):
    expect(run.count(kind), calls, f"{kind} calls")
    expect_at_least(run.count(kind, "hits"), hits, f"{kind} hits")
    sites = [site for site in run.report["sites"] if site["kind"] == kind]
    expect(total(sites, "calls"), calls, f"calls of all {kind} sites")


def expect_cross_check(run, bypassed=0):
    check = run.report["cross_check"]
    expect_at_least(check["shim_calls"], 1, "the shim's calls to the driver")
    expect(check["driver_calls"], check["shim_calls"] + bypassed, "calls that CUPTI saw")
    expect(total(check["bypasses"], "calls"), bypassed, "calls around the shim")


def framework(trial, function, package, **options):
    return trial.compare(trial.python("frameworks.py", function, needs=[package]), **options)


@case
def torch_sharing(trial):
    run = framework(trial, "torch_sharing", "torch", reports=2)
    expect(run.results, ["child 0", "added [True, True, True]"], "output")


@case
def torch_profiler(trial):
    trial.environment["PYTORCH_NO_CUDA_MEMORY_CACHING"] = "1"
    run = framework(trial, "torch_profiler", "torch")
    expect(run.results[1:], ["kernels 21", "cudaMalloc 21"], "what the profiler saw")
    expect_account(run, "device", calls=21, hits=19)


@case
def torch_training(trial):
    trial.environment["PYTORCH_NO_CUDA_MEMORY_CACHING"] = "1"
    run = framework(trial, "torch_training", "torch")
    calls = run.count("device")
    expect_at_least(calls, 50 * 8, "calls of 50 steps, each with 4 results and 4 gradients")
    expect_account(run, "device", calls, hits=0.9 * calls)


@case
def jax(trial):
    trial.environment["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    run = framework(trial, "jax_sum", "jax")
    expect(run.results, [str(sum(index % 7 for index in range(1 << 20)))], "output")
    expect_at_least(total(run.report["accounts"], "bytes"), 4 * MIB, "bytes requested")


@case
def cupy(trial):
    expect_account(framework(trial, "cupy_loop", "cupy"), "device", calls=101, hits=98)


@case
def numba(trial):
    run = framework(trial, "numba_arrays", "numba")
    expect_account(run, "device", calls=20, hits=18)
    expect_account(run, "pinned", calls=20, hits=18)


@case
def mpi(trial):
    command = trial.python("with_ctypes.py", "ranks", needs=["mpi4py"])
    trial.environment |= {
        "OMPI_ALLOW_RUN_AS_ROOT": "1",
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
        "OMPI_MCA_rmaps_base_oversubscribe": "1",
        "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    }
    launcher = [trial.tool("mpirun"), "-np", "4"]
    bare = trial.run([*launcher, *command], "bare")
    run = trial.preloaded(command, launcher=launcher, each="%r")
    expect((run.results, bare.results), (["4 ranks, total 1450"],) * 2, "output")
    expect([path.suffixes[-2] for path in run.report_paths], [".0", ".1", ".2", ".3"], "ranks")
    accounts = [next(a for a in each["accounts"] if a["kind"] == "device") for each in run.reports]
    expect([each["calls"] for each in accounts], [10, 20, 30, 40], "calls by rank")
    expect({each["backing"] for each in accounts}, {"native"}, "backing under MPI")

    merge = [trial.built("report/command/poolshim"), "report", *run.report_paths]
    trial.run(merge, "merged")
    rows = csv.DictReader(trial.run([*merge, "--format", "csv"], "csv").results)
    expect([int(row["calls"]) for row in rows], [100], "calls by merged site")


def check_library(trial, name, own_mark, library_mark, call):
    trial.add_wheel_libraries()
    run, source = trial.compare(trial.program(name)), f"{name}.cpp"
    expect_calls(run, source, **{own_mark: 5})
    sites = run.sites(source, library_mark)
    expect_at_least(total(sites, "calls"), 5, f"allocations inside {call}")
    expect_at_least(total(sites, "hits"), 4, f"hits inside {call}")
    expect({site["via"].removesuffix("_v2") for site in sites}, {call}, "the library call named")
    expect(call in run.stderr, True, f"the text report names {call}")


@case
def cufft(trial):
    check_library(trial, "fft", "signal", "plan", "cufftPlan1d")


@case
def cublas(trial):
    check_library(trial, "blas", "matrices", "handle", "cublasCreate")


@case
def compute_sanitizer(trial):
    sanitizer = [trial.tool("compute-sanitizer"), "--error-exitcode", "9"]
    correct, wrong = (trial.program("behaviour", name) for name in ("plain", "overrun"))
    bare = trial.run([*sanitizer, *wrong], "bare", status=None)
    if "Device not supported" in bare.stdout:
        raise Skipped("Compute Sanitizer does not support this device")
    caught = trial.preloaded([*sanitizer, *wrong], status=9)
    for run in (bare, caught):
        expect("Invalid __global__ write of size 4" in run.stdout, True, "the overrun is found")
    clean = trial.preloaded([*sanitizer, *correct], "clean")
    expect(len(clean.notices("sanitizer")), 1, "lines saying that the cache is off")


@case
def demo(trial):
    run = trial.compare(trial.program("demo"))
    expect_calls(run, "demo.cu", curve=1, staging=300, raw=300, readings=300, result=300)
    expect_at_least(total(run.sites("demo.cu", "sort"), "calls"), 300, "Thrust's scratch blocks")
    expect_account(run, "pinned", calls=600, hits=570)
    expect_at_least(run.count("device", "hits"), 0.95 * run.count("device"), "device hits")
    expect(run.count("device", "live_bytes"), 4 << 16, "device bytes never freed")


def check_runtime(trial, name):
    run, source = trial.compare(trial.program(name)), "runtime.cu"
    marks = ("malloc", "pitch", "3d", "malloc_host", "host_alloc", "async", "managed")
    expect_calls(run, source, leak=1, **dict.fromkeys(marks, 10))
    expect_account(run, "device", calls=31, hits=27)
    expect_account(run, "pinned", calls=20, hits=18)
    expect_account(run, "async", calls=10, hits=0)
    expect_account(run, "managed", calls=10, hits=0)
    expect(total(run.sites(source, "malloc"), "bytes"), 40 * MIB, "bytes of cudaMalloc")
    expect(total(run.sites(source, "leak"), "live_bytes"), 12344, "bytes never freed there")
    expect(total(run.report["sites"], "live_bytes"), 12344, "bytes never freed in all")


@case
def runtime_static(trial):
    check_runtime(trial, "runtime-static")


@case
def runtime_shared(trial):
    trial.add_wheel_libraries()
    check_runtime(trial, "runtime-shared")


@case
def driver_linked(trial):
    run = trial.compare(trial.program("driver"))
    expect_calls(run, "driver.c", table=1, staging=200, frame=200, result=200)
    expect_account(run, "device", calls=201, hits=196)
    expect_account(run, "pinned", calls=400, hits=392)


@case
def device_reset(trial):
    run = trial.compare(trial.program("behaviour", "reset"))
    expect_calls(run, "behaviour.cu", abandoned=3, device=6, pinned=6)
    for kind in ("device", "pinned"):
        expect(run.count(kind, "hits"), 3, f"{kind} hits, one in each context")
    expect(total(run.sites("behaviour.cu", "abandoned"), "hits"), 0, "hits on a dead context")


@case
def graph_capture(trial):
    run = trial.compare(trial.program("behaviour", "capture"))
    expect(sum(line.startswith("graph:") for line in run.results), 3, "graphs that launched")
    expect_at_least(run.count("device", "hits"), 5, "hits between the captures")


@case
def last_error(trial):
    run = trial.compare(trial.program("behaviour", "errors"))
    expect_account(run, "device", calls=4, hits=2)
    expect(total(run.report["sites"], "live_bytes"), 0, "bytes never freed")


def outcomes(run):
    return [line.rpartition(": ")[2] for line in run.results]


def preloaded_ipc(trial, command, label, **settings):
    run = trial.preloaded(command, label, **settings)
    expect(len(run.results), 7, "blocks offered")
    return run


@case
def ipc(trial):
    command = trial.program("ipc")
    expect(outcomes(trial.run(command, "bare")), ["shared"] * 7, "bare")
    run = preloaded_ipc(trial, command, "shim")
    expect(outcomes(run), ["shared"] * 7, "through the bridge")
    expect(len(run.notices("poolshim_backing=native")), 1, "lines saying that the bridge started")
    hits = sum(total(report["accounts"], "hits") for report in run.reports)
    expect_at_least(hits, 1, "recycled blocks")


@case
def ipc_plain_importer(trial):
    """The program itself fails if a block is ever opened and holds the wrong bytes."""
    command = trial.program("ipc", "env", "-u", "LD_PRELOAD", *trial.program("ipc", "--import"))
    run = preloaded_ipc(trial, command, "shim")
    expect(len(run.notices("poolshim_backing=native")), 1, "lines naming the remedy")
    expect(outcomes(run)[-1], "shared", "a block allocated after the first export")
    run = preloaded_ipc(trial, command, "native", POOLSHIM_BACKING="native")
    expect(outcomes(run), ["shared"] * 7, "with the remedy")


def with_cupti(trial, command):
    trial.add_wheel_libraries()
    return trial.compare(command, POOLSHIM_CUPTI=1)


@case
def cupti_tags(trial):
    run = with_cupti(trial, trial.program("traced", "ranges"))
    calls = {}
    for site in run.sites("traced.cpp", "device"):
        tag = site.get("tag") or None
        calls[tag] = calls.get(tag, 0) + site["calls"]
    expect(calls, {"before CUDA": 2, "before CUDA/inner": 3, None: 4}, "calls by tag")
    expect_cross_check(run)


@case
def cupti_cross_check(trial):
    expect_cross_check(with_cupti(trial, trial.program("runtime-static")))


@case
def cupti_bypass(trial):
    run = with_cupti(trial, trial.program("traced", "bypass"))
    expect_cross_check(run, bypassed=3)
    named = sites_at(run.report["cross_check"]["bypasses"], "traced.cpp", "bypass")
    expect(total(named, "bytes"), 9 * MIB, "bytes around the shim")
    expect_account(run, "device", calls=2, hits=1)


@case
def cupti_taken(trial):
    run = with_cupti(trial, trial.program("traced", "subscriber"))
    expect(len(run.notices("cupti")), 1, "lines about CUPTI")
    expect_account(run, "device", calls=5, hits=4)


@case
def ctypes_api(trial):
    run = trial.preloaded(trial.python("with_ctypes.py", "api"))
    seen = json.loads(run.stdout)
    loop = {"calls": 10, "hits": 9, "hit_rate": 0.9, "allocated_bytes": 10 * MIB}
    loop |= {"live_bytes": 0, "peak_bytes": MIB, "idle_bytes": MIB, "persistent_bytes": 0}
    expect(seen["loop"], loop, "statistics")
    expect((seen["kept word"], seen["scratch word"]), (0, 0), "zeroed memory")
    expect(seen["reset"]["persistent_bytes"], MIB, "persistent bytes after a reset")
    expect((seen["flushed"]["idle_bytes"], seen["flushed"]["live_bytes"]), (0, 0), "after a flush")
    for tag, calls in {"from python": 10, "kept": 1, "scratch": 1}.items():
        sites = [site for site in run.report["sites"] if site.get("tag") == tag]
        expect(total(sites, "calls"), calls, f"calls tagged '{tag}'")


@case
def nsight_compute(trial):
    metric = "gpu__time_duration.sum"
    program = trial.program("behaviour", "plain")
    command = [trial.tool("ncu"), "--clock-control", "none", "--metrics", metric, *program]
    bare = trial.run(command, "bare", status=None)
    if bare.status != 0 or metric not in bare.stdout:
        raise Skipped(f"ncu cannot profile here even without the shim: {bare.stdout[-300:]}")
    run = trial.preloaded(command)
    expect(run.stdout.count(metric), 4, "kernels profiled")
    sums = [[line for line in each.results if "checksum" in line] for each in (run, bare)]
    expect(*sums, "results")
    expect_account(run, "device", calls=2, hits=1)


# The profiler wants the card's counters to itself.
ALONE = {"nsight-compute"}
