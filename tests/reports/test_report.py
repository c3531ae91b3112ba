"""poolshim report: formats, merging and advice."""

import csv
import io
import json
import re

from harness import FIXTURE, HOSTILE, MIB, SOURCE, Case, main, report, site


class Reporting(Case):
    def show(self, *arguments):
        return self.poolshim("report", *arguments).stdout

    def table(self, *arguments):
        return list(csv.DictReader(io.StringIO(self.show("--format", "csv", *arguments))))


class Formats(Reporting):
    def test_version_1_is_read_without_loss(self):
        written, read = (
            json.loads(FIXTURE.read_text()),
            json.loads(self.show("-f", "json", FIXTURE)),
        )
        self.assertEqual(read | {"poolshim": ""}, written | {"poolshim": ""})

    def test_the_command_and_the_shim_write_the_same_text(self):
        done = self.publish("tag=a", "site=", "leak", "tag=b", "site=", "exit", json="a.json")
        self.assertEqual(self.show("a.json"), done.stderr)

    def test_the_manual_names_every_member(self):
        manual = (SOURCE / "../../docs/reports.md").read_text()
        self.publish("site=", "site=", "bypass", "exit", json="a.json")
        members = set(re.findall(r'"(\w+)":', (self.folder / "a.json").read_text()))
        members |= set(self.table("a.json")[0])
        self.assertEqual([name for name in members if f"`{name}`" not in manual], [])

    def test_sort_and_top(self):
        leaders = {
            "bytes": {"bytes": 99 * MIB},
            "calls": {"calls": 99},
            "peak": {"peak_live_bytes": 9 * MIB},
            "live": {"live_bytes": 1},
            "time": {"wait_ns": 5},
        }
        name = self.save("a.json", report([site(key, **more) for key, more in leaders.items()]))
        for metric in leaders:
            self.assertEqual(
                [row["function"] for row in self.table(name, "-s", metric, "-n1")], [metric]
            )
            self.assertRegex(
                self.show(name, "--sort", metric, "--top=1"), rf"site\n.* {metric} app.cu:10\nNever"
            )

    def test_long_names_lose_their_least_telling_part(self):
        names = {
            "stream_executor::gpu::CudaHostAllocator::Allocate": "...CudaHostAllocator::Allocate",
            "at::native::arange::{lambda#1}::operator()": "...arange::{lambda#1}::operat...",
            "cupy._core._kernel.ufunc.__call__": "..._core._kernel.ufunc.__call__",
        }
        sites = [site(name) for name in names]
        text = self.show(self.save("a.json", report(sites, command="/bin/python3 /src/fit.py a/b")))
        for shown in names.values():
            self.assertIn(f" {shown} app.cu:10\n", text)
        self.assertIn(": python3 fit.py a/b (", text)

    def test_details(self):
        detailed = site(
            min_size=1024, max_size=MIB, frees=4, lifetime_ns=8000, max_lifetime_ns=5000
        )
        text = self.show("--details", self.save("a.json", report([detailed])))
        for part in (
            "sizes 1.0 KiB to 1.0 MiB",
            "2.0 us on average, 5.0 us at most",
            "> step",
            "main app.cu:99",
        ):
            self.assertIn(part, text)

    def test_folded(self):
        name = self.save("a.json", report([site(tag="io", bytes_at_peak=7), site("idle")]))
        self.assertEqual(
            self.show("-f", "folded", "-s", "peak", name),
            "device;[io];main app.cu:99;step app.cu:10 7\n",
        )

    def test_the_extension_chooses(self):
        for extension, start in {
            "csv": "function,",
            "HTML": "<!DOCTYPE",
            "txt": "poolshim report",
        }.items():
            self.assertEqual(self.show(FIXTURE, "-o", f"out.{extension}"), "")
            self.assertTrue((self.folder / f"out.{extension}").read_text().startswith(start))

    def test_hostile_text_stays_text(self):
        sites = [
            site(text, file=text, tag=text, via=text, module=text, stack=[text] * 2)
            for text in HOSTILE
        ]
        account = {"backing": HOSTILE[3], "backing_reason": HOSTILE[3]}
        name = self.save("a\x1b.json", report(sites, account, command=HOSTILE[3], mode=HOSTILE[3]))
        other = self.save("b.json", report([]))
        for form in ("text", "csv", "folded", "json", "html"):
            self.assert_printable(self.show("-d", "-f", form, name, other))
        self.assert_printable(self.poolshim("diff", other, name).stdout)
        self.assertEqual(
            [each["tag"] for each in json.loads(self.show("-f", "json", name))["sites"]], HOSTILE
        )
        rows = self.table(name)
        self.assertEqual([row["bytes"] for row in rows], [str(10 * MIB)] * len(HOSTILE))
        self.assertIn(HOSTILE[4], [row["function"] for row in rows])
        for cell in (cell for row in rows for cell in row.values()):
            self.assertNotRegex(cell, r"(^|;) *[-=+@]")
        for line in self.show("-f", "folded", name).splitlines():
            self.assertRegex(line, rf"^device(;[^;]+){{3}} {10 * MIB}$")
        page = self.show("-f", "html", name)
        self.assertEqual(
            (page.count("</script"), page.count("<img"), page.count("<!--")), (2, 0, 0)
        )


class Merging(Reporting):
    def ranks(self):
        for rank in range(4):
            sites = [
                site(
                    bytes=(1 + 4 * (rank == 2)) * MIB,
                    min_size=8 + rank,
                    max_size=8 + rank,
                    module=f"/node{rank}/app",
                )
            ]
            sites += [site("output", bytes=8 * MIB)] * (rank == 0)
            yield self.save(f"{rank}.json", report(sites, rank=rank))

    def test_sums_and_spread(self):
        rows = {row["function"]: row for row in self.table(*self.ranks())}
        columns = [
            "calls",
            "bytes",
            "min_size",
            "max_size",
            "stacks",
            "processes",
            "least_bytes",
            "most_bytes",
        ]
        self.assertEqual(
            [int(rows["step"][name]) for name in columns], [40, 8 * MIB, 8, 11, 1, 4, MIB, 5 * MIB]
        )
        self.assertEqual(rows["step"]["most_bytes_at"], "rank 2")
        self.assertEqual((rows["output"]["processes"], rows["output"]["least_bytes"]), ("1", "0"))

    def test_imbalance_worst_first(self):
        self.assertRegex(
            self.show(*self.ranks()),
            r"0 B +2.0 MiB +8.0 MiB +4.00x +rank 0 +bytes of output app.cu:10\n"
            r" +1.0 MiB +2.0 MiB +5.0 MiB +2.50x +rank 2 +bytes of step app.cu:10\n",
        )

    def test_merging_in_stages(self):
        names = list(self.ranks())
        self.show(*names[:3], "-o", "most.json")
        self.assertEqual(
            self.show("-f", "json", "most.json", names[3]), self.show("-f", "json", *names)
        )

    def test_sites_past_the_limit_are_counted_as_other(self):
        least = {"kind": "device", "calls": 1, "hits": 0, "bytes": 1, "live_bytes": 0, "stack": []}
        sites = [least | {"function": str(i)} for i in range(100_010)]
        text = self.show(self.save("a.json", {"version": 1, "sites": sites}))
        self.assertRegex(text, r"\(10 of 100001\):\n.*\n +10 +0 +10 B .*\(other\)")

    def test_sums_saturate(self):
        name = self.save("a.json", report([site(bytes=2**63 - 1)]))
        self.assertEqual(self.table(name, name, name)[0]["bytes"], str(2**64 - 1))


class Advice(Reporting):
    def test_each_piece_follows_from_its_figures(self):
        loop = {"calls": 500, "frees": 500, "min_size": MIB, "max_size": MIB}
        cases = {
            "step app.cu:10 allocates 500 times; hoist one 1.0 MiB": report([site(**loop)]),
            "POOLSHIM_MODE=cache would serve 90.0%": report([site()], mode="observe"),
            "raise POOLSHIM_MAX_CACHED": report([site()], {"budget_evictions": 99}),
            "raise POOLSHIM_PINNED_IDLE_TIME": report(
                [site(hits=0)], {"kind": "pinned", "idle_evictions": 99}
            ),
            "lower POOLSHIM_MAX_CACHED": report([site()], {"out_of_memory_flushes": 99}),
            "POOLSHIM_FREE=ordered": report([site(frees=500, wait_ns=5 * 10**8, max_size=1)]),
            "never freed 400 of its 500 blocks": report(
                [site(calls=500, live_blocks=400, live_bytes=MIB)]
            ),
            "not cached; reuse it": report([site(kind="managed", frees=50, driver_ns=5 * 10**8)]),
        }
        for expected, document in cases.items():
            text = self.show(self.save("a.json", document))
            self.assertRegex(text, rf"\nAdvice: .*{re.escape(expected)}.*\n\Z")
        overlapping = report([site(**loop, peak_live_bytes=50 * MIB)])
        self.assertNotIn("Advice", self.show(self.save("a.json", overlapping)))


if __name__ == "__main__":
    main()
