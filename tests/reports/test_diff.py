"""poolshim diff."""

from harness import MIB, Case, main, report, site


class Diff(Case):
    def diff(self, before, after, *options, status=0):
        names = self.save("a.json", report(before)), self.save("b.json", report(after))
        return self.poolshim("diff", *options, *names, status=status).stdout

    def test_changed_new_and_gone(self):
        text = self.diff(
            [site(), site("old"), site("same")], [site(bytes=40 * MIB), site("fresh"), site("same")]
        )
        self.assertRegex(
            text,
            r"changed: device step app.cu:10\n"
            r" +bytes +10.0 MiB -> 40.0 MiB +\+30.0 MiB \(\+300%\)\n",
        )
        for part in ("new: device fresh", "gone: device old", "3 of 4 sites changed"):
            self.assertIn(part, text)
        self.assertNotIn("same", text)

    def test_the_threshold_is_exact(self):
        before = [site(calls=1000)]
        for threshold in ("2.5%", "2.5", " 2.50 % "):
            self.assertIn("OK", self.diff(before, [site(calls=1025)], "--threshold", threshold))
            self.assertIn("FAIL", self.diff(before, [site(calls=1026)], "-t", threshold, status=1))
        self.assertIn("OK", self.diff(before, [site(calls=1)], "-t0"))

    def test_a_new_leak_fails_and_is_shown(self):
        text = self.diff([site()], [site(live_bytes=1)], "-t1000", "--top=0", status=1)
        self.assertRegex(text, r"step app.cu:10\n +live .*OVER THE THRESHOLD")

    def test_time_only_on_request(self):
        runs = [site(driver_ns=100)], [site(driver_ns=900, calls=10)]
        self.assertIn("0 of 1 site changed", self.diff(*runs, "-t10"))
        self.assertIn("100 ns -> 900 ns", self.diff(*runs, "-t10", "--metric", "time", status=1))

    def test_small_sites_can_be_let_through(self):
        runs = [site()], [site(), site("tiny", calls=1, bytes=64, peak_live_bytes=64)]
        self.assertIn("FAIL: 1 site and 0 totals", self.diff(*runs, "-t20", status=1))
        self.assertIn("OK", self.diff(*runs, "-t20", "--ignore-below", "1 KiB"))

    def test_lines_that_moved_in_another_checkout(self):
        before = [site(line=10), site(line=12, calls=50)]
        after = [site(line=12, file="/ci/app.cu"), site(line=14, calls=50, file="/ci/app.cu")]
        self.assertIn("0 of 2 sites changed", self.diff(before, after, "-t0"))
        after.append(site(line=10, calls=7))
        self.assertRegex(
            self.diff(before, after), r"(?s)new: device step app.cu:10\n.*1 of 3 sites changed"
        )
        self.assertRegex(
            self.diff(after, before), r"(?s)gone: device step app.cu:10\n.*1 of 3 sites changed"
        )

    def test_a_changed_line_beside_a_new_one(self):
        text = self.diff([site(line=20)], [site(line=10, calls=1), site(line=20, calls=11)])
        self.assertRegex(text, r"changed: device step app.cu:20\n +calls +10 -> 11")


if __name__ == "__main__":
    main()
