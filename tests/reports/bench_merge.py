"""Times `poolshim report` over generated rank files: bench_merge.py BUILD_FOLDER [RANKS]."""

import json
import os
import random
import sys
import tempfile
import time
from pathlib import Path

from harness import COMMAND, FIXTURE, MIB

SITES, DEPTH, POINTS = 200, 30, 1000


def rank_file(generator):
    """One rank's text. It has every member, and frames as long as Thrust's."""
    document = json.loads(FIXTURE.read_text())
    frames = [
        f"solver::detail::level_{i}<...>::allocate_workspace workspace_{i}.inl:{i}"
        for i in range(600)
    ]
    model, stacks = document["sites"][0], random.Random(0)
    counters = [name for name in model if name.endswith(("_ns", "bytes", "calls"))]
    document["sites"] = [
        model
        | {name: generator.randrange(10**10) for name in counters}
        | {"function": f"solver::stage_{i}", "line": i, "stack": stacks.sample(frames, DEPTH)}
        for i in range(SITES)
    ]
    document["timeline"] = {
        name: sorted(generator.randrange(10**10) for _ in range(POINTS))
        for name in document["timeline"]
    }
    return json.dumps(document | {"rank": -7}, separators=(",", ":"))


def write_files(folder, ranks):
    generator = random.Random(1)
    texts = [rank_file(generator) for _ in range(8)]
    paths = [folder / f"{rank}.json" for rank in range(ranks)]
    for rank, path in enumerate(paths):
        path.write_text(texts[rank % len(texts)].replace('"rank":-7', f'"rank":{rank}'))
    return paths


def main():
    ranks = int(sys.argv[2]) if len(sys.argv) > 2 else 1000
    with tempfile.TemporaryDirectory() as folder:
        paths = write_files(Path(folder), ranks)
        size = sum(path.stat().st_size for path in paths)
        print(
            f"{ranks} files of {SITES} sites, {DEPTH} frames and {POINTS} points: {size // MIB} MiB"
        )
        for form in ("text", "html"):
            start = time.monotonic()
            arguments = [COMMAND, "report", "-f", form, "-o", f"{folder}/merged", *paths]
            _, status, usage = os.wait4(os.posix_spawn(COMMAND, arguments, os.environ), 0)
            if status:
                sys.exit("poolshim report failed")
            cpu = usage.ru_utime + usage.ru_stime
            print(
                f"{form}: {time.monotonic() - start:.1f} s, {cpu:.1f} s of CPU, "
                f"at most {usage.ru_maxrss // 1024} MiB resident"
            )


if __name__ == "__main__":
    main()
