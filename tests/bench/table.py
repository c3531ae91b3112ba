"""Judges results against their targets, and prints them."""

from rows import MIB, PRELOADED, SIDES, Faster


def duration(seconds):
    unit, size = ("ms", 1e-3) if seconds >= 1e-3 else ("us", 1e-6)
    value = seconds / size
    return f"{value:.0f} {unit}" if value >= 100 else f"{value:#.3g} {unit}"


def times(ratio):
    return f"{ratio:.0f}x" if ratio >= 100 else f"{ratio:#.3g}x"


def mebibytes(count):
    return f"{count / MIB:.0f} MiB"


def memory_bound(peak_live):
    return 1.25 * peak_live + 256 * MIB


def speed_verdicts(result):
    for target in result.row.targets:
        if target.side not in result.samples or target.other not in result.samples:
            continue
        ratio = result.time(target.side) / result.time(target.other)
        if isinstance(target, Faster):
            text = f"{times(1 / ratio)} the speed of {target.other} (target {target.factor}x)"
            yield 1 / ratio >= target.factor, f"{target.side} has {text}"
        else:
            text = f"{times(ratio)} the time of {target.other} (at most {target.factor}x)"
            yield ratio <= target.factor, f"{target.side} takes {text}"


def other_verdicts(result):
    if (memory := result.memory.get("shim")) and "shim's memory" not in result.errors:
        bound = memory_bound(memory["live"])
        held = max(memory["held"], (memory["account"] or {}).get("peak_held_bytes", 0))
        yield held <= bound, f"shim holds {mebibytes(held)} (at most {mebibytes(bound)})"
    if len(result.answers) > 1:
        distinct = set(result.answers.values())
        yield len(distinct) == 1, f"same result, bit for bit: {', '.join(sorted(distinct))}"
    if result.row.method == "once" and {"bare", "shim"} <= result.samples.keys():
        extra = result.time("shim") - result.time("bare")
        allowed = max(0.015, 0.01 * result.time("bare"))
        yield extra <= allowed, f"shim adds {extra * 1e3:+.1f} ms (at most {allowed * 1e3:.0f} ms)"


def verdicts(result):
    return [*speed_verdicts(result), *other_verdicts(result)]


def against_bare(result, side):
    if side == "bare" or not {side, "bare"} <= result.samples.keys():
        return ""
    return times(result.time("bare") / result.time(side))


def memory_text(result, side):
    memory = result.memory[side]
    meter = "resident" if result.row.pinned else "NVML"
    text = f"live {mebibytes(memory['live'])}, held {mebibytes(memory['held'])} ({meter})"
    if account := memory.get("account"):
        text += f", {mebibytes(account['peak_held_bytes'])} (own count)"
        text += f", {account['hits'] / max(account['calls'], 1):.1%} hits"
    elif side in PRELOADED:
        text += ", no JSON report"
    return f"{text}, {memory['steps']} requests"


def print_result(result, elapsed):
    print(f"\n{result.row.name}: {result.row.title} [{elapsed:.1f} s]")
    for side in result.samples:
        spread = f"({duration(min(result.times(side)))} to {duration(max(result.times(side)))})"
        figure = duration(result.time(side))
        print(f"  {side:8}{figure:>9} {spread:24}{against_bare(result, side):>6}".rstrip())
    for side in result.memory:
        print(f"  {side:8}{memory_text(result, side)}")
    for note in result.notes:
        print(f"  {note}")
    for side, error in result.errors.items():
        print(f"  FAILED  {side}: {error}")
    for met, text in verdicts(result):
        print(f"  {'met' if met else 'MISSED':8}{text}")


def summary_cells(result, sides):
    target = next((each for each in result.row.targets if each.other == "bare"), None)
    memory = result.memory.get("shim")
    return [
        result.row.name,
        *(duration(result.time(side)) if side in result.samples else "" for side in sides),
        against_bare(result, "shim"),
        f"{target.factor}x" if target else "",
        f"{memory['held'] / MIB:.0f} / {memory_bound(memory['live']) / MIB:.0f}" if memory else "",
    ]


def print_summary(results):
    """A Markdown table, and every target that was missed."""
    sides = [side for side in (*SIDES, "floor") if any(side in each.samples for each in results)]
    heading = ["row", *sides, "bare / shim", "target", "MiB held / bound"]
    lines = [heading, ["---"] * len(heading)]
    lines += [summary_cells(result, sides) for result in results if result.samples]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    print()
    for line in lines:
        print("| " + " | ".join(map(str.ljust, line, widths)) + " |")
    judged = [(result.row.name, *verdict) for result in results for verdict in verdicts(result)]
    print(f"\n{sum(met for _, met, _ in judged)} of {len(judged)} targets met")
    for name, met, text in judged:
        if not met:
            print(f"MISSED {name}: {text}")
    for result in results:
        if result.errors:
            print(f"FAILED {result.row.name}: {', '.join(result.errors)}")
