"""The HTML page, used with the mouse and the keyboard in headless Chromium."""

import json

from browser import CHROMIUM, Browser
from harness import FIXTURE, HOSTILE, MIB, Case, main, report, site

SITES = [
    site("small", bytes=MIB, calls=900, tag="warm-up"),
    site("large", bytes=6 * MIB, calls=3),
    site(
        "medium",
        bytes=MIB,
        stack=["cudaMalloc+0x4 (app)", "medium app.cu:10", "reader io.cu:5"],
        blamed_frame=1,
    ),
    site("medium", bytes=2 * MIB),
]
TIMELINE = {
    "time_ns": [10**9, 2 * 10**9],
    "device_live": [4 * MIB, MIB],
    "device_held": [8 * MIB, 8 * MIB],
    "pinned_live": [0, 0],
    "pinned_held": [0, 0],
}


class Page(Case):
    @classmethod
    def setUpClass(cls):
        cls.browser = Browser()
        cls.addClassCleanup(cls.browser.close)

    def open(self, *documents):
        names = [self.save(f"{i}.json", document) for i, document in enumerate(documents)]
        self.poolshim("report", *names, "-o", "page.html")
        self.browser.open(self.folder / "page.html")

    def tearDown(self):
        self.browser.evaluate("0")
        self.assertEqual(
            self.browser.seen("Runtime.exceptionThrown") + self.browser.seen("Log.entryAdded"), []
        )
        requests = [
            each["request"]["url"] for each in self.browser.seen("Network.requestWillBeSent")
        ]
        self.assertEqual(requests, [(self.folder / "page.html").as_uri()])

    def texts(self, selector):
        return self.browser.evaluate(
            f"[...document.querySelectorAll('{selector}')].map(e => e.textContent)"
        )

    def box(self, selector, text=""):
        return self.browser.evaluate(f"""{{
            const found = [...document.querySelectorAll('{selector}')]
                .find(e => e.textContent.includes({json.dumps(text)}));
            found.scrollIntoView({{block: 'center'}});
            found.getBoundingClientRect().toJSON()
        }}""")

    def mouse(self, actions, box, across=0.5):
        x, y = box["x"] + across * box["width"], box["y"] + box["height"] / 2
        for action in actions:
            self.browser.call(
                "Input.dispatchMouseEvent", type=action, x=x, y=y, button="left", clickCount=1
            )

    def click(self, selector, text=""):
        self.mouse(["mousePressed", "mouseReleased"], self.box(selector, text))

    def share(self, label):
        return round(self.box(".frame", label)["width"] / self.box("#flame")["width"], 2)

    def test_sorting(self):
        self.open(report(SITES))
        self.assertEqual(self.texts(".site code"), ["large", "medium", "small"])
        self.click("#sites th", "Calls")
        self.assertEqual(self.texts(".site td:nth-child(3)"), ["900", "20", "3"])
        self.click("#sites th", "Calls")
        self.assertEqual(self.texts(".site td:nth-child(3)"), ["3", "20", "900"])

    def test_search_reaches_tags_and_stacks(self):
        self.open(report(SITES))
        for words, expected in {
            "WARM": ["small"],
            "(": ["medium"],
            "absent": [],
            "reader": ["medium"],
        }.items():
            self.browser.evaluate("search.focus(); search.select()")
            self.browser.call("Input.insertText", text=words)
            self.assertEqual(self.texts(".site code"), expected)
        self.assertEqual(self.texts(".frame.match"), ["reader io.cu:5"])

    def test_a_row_opens_its_stacks(self):
        self.open(report(SITES))
        self.click(".site", "medium")
        self.assertEqual(self.texts(".detail .here"), ["medium app.cu:10"] * 2)
        self.click(".site", "medium")
        self.assertEqual(self.texts(".detail"), [])

    def test_flame_graph(self):
        self.open(report(SITES))
        self.assertEqual((self.share("large"), self.share("small")), (0.6, 0.1))
        self.click(".frame", "reader")
        self.assertEqual(
            self.texts(".frame"), ["all", "device", "reader io.cu:5", "medium app.cu:10"]
        )
        self.click(".frame", "all")
        self.click("#whole")
        self.assertEqual(self.share("cudaMalloc"), 0.1)
        self.browser.evaluate("weight.value = 'calls'; weight.dispatchEvent(new Event('change'))")
        self.assertEqual(self.share("small"), round(900 / 923, 2))

    def test_timeline(self):
        self.open(report(SITES, timeline=TIMELINE))
        self.assertAlmostEqual(
            self.box("path.live")["height"] / self.box("path.held")["height"], 0.5, 2
        )
        self.mouse(["mouseMoved"], self.box("path.held"), across=0.75)
        self.assertEqual(self.texts("#tip"), ["2.0 s\nlive 1.0 MiB\nheld 8.0 MiB"])

    def test_the_timeline_starts_with_the_first_allocation(self):
        late = {name: [0, *column] for name, column in TIMELINE.items()}
        late["time_ns"] = [9 * 10**9, 91 * 10**8, 92 * 10**8]
        self.open(report(SITES, timeline=late))
        self.assertEqual(
            self.texts("svg [text-anchor=middle]"), ["9.00 s", "9.05 s", "9.10 s", "9.15 s"]
        )

    def test_ranks(self):
        self.open(report(SITES, rank=0), report(SITES[:1], rank=1))
        self.assertEqual(
            self.texts(".site td:last-child"), ["2.00\u00d7", "2.00\u00d7", "1.00\u00d7"]
        )

    def test_long_tables_come_in_parts(self):
        self.open(report([site(line=line) for line in range(300)]))
        self.assertEqual(len(self.texts(".site")), 200)
        self.click("#more")
        self.assertEqual(len(self.texts(".site")), 300)

    def test_hostile_text_stays_text(self):
        names = [*HOSTILE, "__proto__"]
        self.open(
            report(
                [site(text, tag=text, via=text, stack=[text]) for text in names], command=HOSTILE[2]
            )
        )
        self.click(".site", "script")
        self.assertCountEqual(self.texts(".site code"), names)
        self.assertEqual((self.texts("#command"), self.texts("img")), ([HOSTILE[2]], []))

    def test_an_empty_report(self):
        self.open({"version": 1, "sites": []})
        self.assertEqual(self.texts("#advice li"), ["CUDA ran, but no allocation was intercepted."])

    def test_a_narrow_window(self):
        self.addCleanup(self.browser.resize, 1400, 900)
        self.browser.resize(400, 800)
        self.open(json.loads(FIXTURE.read_text()))
        self.assertEqual(self.browser.evaluate("document.documentElement.scrollWidth"), 400)


if __name__ == "__main__":
    main(unless=not CHROMIUM and "needs Chromium")
