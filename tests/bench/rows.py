"""The benchmark's rows, sides and targets."""

from dataclasses import dataclass

KIB, MIB = 1 << 10, 1 << 20

# The preloaded sides, and how their settings differ from the defaults.
PRELOADED = {
    "shim": {},
    "ordered": {"POOLSHIM_FREE": "ordered"},
    "native": {"POOLSHIM_BACKING": "native"},
}
# Allocators that need a source change. "own" is a Python framework's own pool.
PEERS = ("async", "cub", "rmm", "torch")
SIDES = ("bare", *PRELOADED, *PEERS, "own")


@dataclass(frozen=True)
class Faster:
    """`side` is at least `factor` times as fast as `other`."""

    other: str
    factor: float
    side: str = "shim"


@dataclass(frozen=True)
class Within:
    """`side` takes at most `factor` times as long as `other`."""

    other: str
    factor: float
    side: str = "shim"


@dataclass(frozen=True)
class Row:
    name: str
    title: str
    method: str  # a function of measure.py
    workload: str
    sides: tuple
    targets: tuple = ()
    pinned: bool = False
    seconds: float = 0.03  # of one sample; of the whole bare run for a sequence
    slices: int = 6  # into which a sample is cut, for the sides to alternate
    length: int = 0  # of a sequence
    warm_steps: int = 3
    memory_sides: tuple = ()

    def spec(self, side):
        allocator = side if side in PEERS else "pinned" if self.pinned else "plain"
        return f"{allocator} {self.workload} {self.length}"


DEVICE = ("bare", *PRELOADED, *PEERS)
UNMODIFIED = ("bare", *PRELOADED)
AHEAD = (Faster("cub", 1), Faster("async", 1))


def bare(factor):
    return (Faster("bare", factor),)


def never_repeating(pattern, live, pinned):
    kind = "pinned" if pinned else "device"
    shims = ("shim",) if pinned else ("shim", "native")
    sizes = "uniform to 64 MiB" if pattern == "uniform" else "growing from 1 towards 64 MiB"
    return Row(
        f"{pattern}-{kind}-{live}",
        f"Sizes {sizes}, {kind}, {live} live, from cold",
        "sequence",
        f"{pattern} {live}",
        ("bare", *shims, *(() if pinned else ("async", "cub", "rmm"))),
        bare(10),
        pinned=pinned,
        seconds=3,
        length=1000 if pinned else 4000,
        memory_sides=shims,
    )


# fmt: off
ROWS = (
    Row("pair", "4 MiB malloc + free", "steady", f"pair {4 * MIB}", DEVICE,
        (*bare(80), Within("floor", 1.25), *AHEAD)),
    Row("small", "4 KiB pair, another small block live", "steady", f"neighbour {4 * KIB}", DEVICE,
        bare(2.5)),
    Row("pinned", "4 MiB pinned pair", "steady", f"pair {4 * MIB}", ("bare", "shim", "ordered"),
        bare(800), pinned=True),
    Row("launch", "4 MiB malloc, launch, free", "steady", f"launch {4 * MIB}", DEVICE,
        (Within("cub", 1.1, side="ordered"),)),
    Row("thrust", "Thrust: build and sort 1M ints", "steady", f"sort {4 * MIB}", UNMODIFIED,
        bare(1.9)),
    Row("frame", "Frame: 8 MiB pinned and device, copy, launch, copy", "steady", f"frame {8 * MIB}",
        UNMODIFIED, bare(8)),
    Row("threads", "8 threads of 4 MiB pairs (time / all pairs)", "steady", f"threads {4 * MIB}",
        DEVICE, (*bare(40), *AHEAD), slices=1),
    Row("churn", "256 live blocks replaced at random, 256 B to 64 MiB", "churn", "log-uniform 256",
        DEVICE, (*bare(35), *AHEAD), length=1 << 18, warm_steps=5000,
        memory_sides=("shim", "native", "async", "cub", "rmm")),
    *(never_repeating(pattern, live, pinned)
      for pinned in (False, True) for pattern in ("uniform", "growing") for live in (1, 8)),
    Row("cupy", "CuPy element-wise loop on 1M floats, pool off", "framework", "cupy",
        ("bare", "shim", "ordered", "own"), bare(4), seconds=0.05),
    Row("pytorch", "PyTorch MLP training step, caching off", "framework", "torch",
        ("bare", "shim", "ordered", "own"), bare(3), seconds=0.1, slices=2),
    Row("once", "Whole process: 256 MiB device and 16 MiB pinned, once", "once", "256 16",
        ("bare", "shim")),
    Row("once-small", "Whole process: 4 MiB, once, which sets the pool up", "once", "4 0",
        ("bare", "shim")),
    Row("once-8g", "Whole process: 8 GiB, once", "once", "8192 0", ("bare", "shim")),
)
# fmt: on
