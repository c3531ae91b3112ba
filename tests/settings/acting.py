"""Runs actor.c's scripts under the shim."""

import json
from collections import namedtuple

from support import BUILD, PROGRAMS, SIMULATED, TestCase, run

SHIM = BUILD / "shim/libpoolshim.so"

Outcome = namedtuple("Outcome", "answers stderr sites")


def pairs(kind, *sizes):
    """Allocates and frees each size in turn."""
    return [line for size in sizes for line in (f"{kind} 0 {size}", "free 0")]


def together(kind, *sizes):
    """Allocates every size, then frees them all."""
    return [f"{kind} {slot} {size}" for slot, size in enumerate(sizes)] + [
        f"free {slot}" for slot in range(len(sizes))
    ]


class ActorCase(TestCase):
    driver = SIMULATED

    def act(self, script, status=0, **variables):
        """The answers are listed by line: answers["peek 0"] has one for each time it was acted."""
        report = self.folder / "report.json"
        report.unlink(missing_ok=True)
        given = {"LD_PRELOAD": SHIM, "POOLSHIM_REPORT": "off", "POOLSHIM_JSON": report}
        result = run(
            PROGRAMS / "actor", stdin="\n".join(script), **(given | self.driver | variables)
        )
        self.assertEqual(result.returncode, status, result.stderr)
        answers = {}
        for line, answer in zip(script, result.stdout.split(), strict=not status):
            answers.setdefault(line, []).append(int(answer))
        sites = json.loads(report.read_text())["sites"] if report.exists() else None
        return Outcome(answers, result.stderr, sites)

    def hits(self, script, **variables):
        """Of a script in which every call must succeed."""
        outcome = self.act(script, **variables)
        self.assertEqual({answer for line in outcome.answers.values() for answer in line}, {0})
        self.assertEqual(outcome.stderr, "")
        return sum(site["hits"] for site in outcome.sites)
