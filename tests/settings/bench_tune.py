"""Times `poolshim tune` on a generated trace: bench_tune.py BUILD [EVENTS]"""

import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

HEADER = (
    "Thread,Time,Action,Pointer,Size,Stream,Kind,Outcome,Device,Context,Flags,Capacity,Site,"
    "Version\n"
)
LIVE_BLOCKS = 256


def rows(events: int) -> Iterator[str]:
    """Live blocks replaced at random, log-uniform from 256 B to 64 MiB, 10 us apart."""
    chance = random.Random(1)
    sizes = [0] * LIVE_BLOCKS
    slot = 0
    for index in range(events):
        if sizes[slot]:
            action, outcome, size, sizes[slot] = "free", "cached", sizes[slot], 0
        else:
            action, outcome, size = "allocate", "miss", int(2 ** chance.uniform(8, 26))
            sizes[slot] = size
        seconds, micro = divmod(10 * index, 10**6)
        yield (
            f"48213,{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}.{micro:06},"
            f"{action},{0x7F0000000000 + (slot << 26):#x},{size},0x0,device,{outcome},"
            "0,1,0,85017493504,7,1\n"
        )
        if action == "allocate":
            slot = chance.randrange(LIVE_BLOCKS)


def peak_resident_kib(process: int) -> int:
    """Not wait4's figure, which starts from the size of the Python that forked."""
    lines = Path(f"/proc/{process}/status").read_text().splitlines()
    return next((int(line.split()[1]) for line in lines if line.startswith("VmHWM")), 0)


def measure(label: str, command: list[str]) -> None:
    start, peak = time.monotonic(), 0
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        before = os.times()
        while process.poll() is None:
            peak = max(peak, peak_resident_kib(process.pid))
            time.sleep(0.02)
        settings = len(process.communicate()[0].splitlines()) - 1
    if process.returncode:
        sys.exit(f"{label}: poolshim exited with {process.returncode}")
    processor = sum(os.times()[2:4]) - sum(before[2:4])
    print(
        f"{label:<10} {settings:>3} settings  {time.monotonic() - start:6.1f} s elapsed  "
        f"{processor:6.1f} s of processor  {peak / 1024:5.1f} MiB resident"
    )


def main() -> None:
    tune = [str(Path(sys.argv[1]) / "report/command/poolshim"), "tune", "--csv"]
    events = int(sys.argv[2]) if len(sys.argv) > 2 else 10_000_000
    with tempfile.NamedTemporaryFile("w", suffix=".csv") as trace:
        trace.write(HEADER)
        trace.writelines(rows(events))
        trace.flush()
        print(f"{events} events, {os.path.getsize(trace.name) / 2**20:.0f} MiB")
        measure("--current", [*tune, "--current", trace.name])
        measure("search", [*tune, trace.name])


if __name__ == "__main__":
    main()
