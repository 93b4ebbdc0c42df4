"""The exported page, in headless Chromium."""

import json
import os
import re

import pytest

from harness import need, wait_until
from recording import (MS, NASTY, SAMPLE, SECOND, Recording, build, frames, hostile, output_of,
                       with_erlang, with_gaps, with_stacks)

pytestmark = pytest.mark.host_only

OFFLINE = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
           "--disable-background-networking", "--disable-component-update", "--no-proxy-server",
           "--host-resolver-rules=MAP * ~NOTFOUND", "--window-size=1400,900"]
ENTER, ESCAPE, CONTROL, RIGHT, DOWN = "\ue007", "\ue00c", "\ue009", "\ue014", "\ue015"


@pytest.fixture(scope="module")
def browser():
    webdriver = pytest.importorskip("selenium.webdriver")
    options = webdriver.ChromeOptions()
    options.binary_location = need("chromium")
    for flag in OFFLINE + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    service = webdriver.chrome.service.Service(need("chromedriver"))
    with webdriver.Chrome(service=service, options=options) as driver:
        yield driver


class Page:
    def __init__(self, driver):
        self.driver = driver

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def text(self, selector):
        return self.find(selector).text

    def value(self, expression):
        """After the next paint."""
        return self.driver.execute_async_script(
            f"requestAnimationFrame(() => arguments[0]({expression}))")

    def actions(self):
        from selenium.webdriver import ActionChains
        return ActionChains(self.driver, duration=0)

    def at(self, row, time=None, x=None):
        """Actions that start with the mouse on a row of the timeline."""
        left, top = self.value("(box => [box.x, box.y])(byId('rows').getBoundingClientRect())")
        x = self.value(f"timeline.view.x({time})") if x is None else x
        actions = self.actions()
        actions.w3c_actions.pointer_action.move_to_location(round(left + x), top + row * 20 + 10)
        return actions

    def on_flame(self, name):
        """Actions that start with the mouse on the first box of that name."""
        left, top = self.value("(box => [box.x, box.y])(flame.canvas.getBoundingClientRect())")
        x, y = self.value("(box => [box.left + box.width / 2, box.call.depth * 18 + 9])"
                          f"(flame.boxes.find(box => box.call.name === {json.dumps(name)}))")
        actions = self.actions()
        actions.w3c_actions.pointer_action.move_to_location(round(left + x), round(top + y))
        return actions

    def flame_widths(self):
        """[name, percent of the width] below the thread's box, row by row."""
        boxes = self.value("flame.boxes.map(({call, left, width}) => [call.depth, left, call.name,"
                           "Math.round(100 * width / flame.scroller.clientWidth)])")
        return [box[2:] for box in sorted(boxes)[2:]]

    def colour(self, row, time):
        return self.value("[...byId('rows').getContext('2d').getImageData("
                          f"timeline.view.x({time}), {row * 20 + 3}, 1, 1).data].slice(0, 3)")

    def pids(self):
        return self.value("timeline.rows.map(row => row.process.facts.pid)")

    def search(self, query):
        self.find("#search").clear()
        self.find("#search").send_keys(query + ENTER)


@pytest.fixture
def open_page(browser, proctap, tmp_path):
    def run(recording):
        path = tmp_path / "page.html"
        source = recording.save(tmp_path / "a") if isinstance(recording, Recording) else recording
        output_of(proctap, "export", "--to", "html", "-o", path, source)
        browser.get(path.as_uri())
        return Page(browser)
    yield run
    assert browser.get_log("browser") == [], "a script failed, or the page asked for something"


def test_durations_and_words_are_spelled_as_in_the_report(open_page, proctap, tmp_path):
    durations = [999, 1125, 9999, 12_250_000, 999_999_999, 90 * 10**9, 4 * 10**12, 10**14]
    recording = Recording()
    for pid, duration in enumerate(durations, 10):
        recording.exit(duration, recording.spawn(0, pid, ["sh", "a=b", "~", "[x]", "it's", ""]))
    page = open_page(recording)
    tree = output_of(proctap, "report", tmp_path / "a").split("COMMAND\n")[1]
    rows = tree.splitlines()[:len(durations)]
    assert page.value(f"{durations}.map(durationText)") == [row.split()[1] for row in rows]
    assert rows[0].endswith("  " + page.value("model.processes[0].title"))


def test_gaps_and_warnings_head_the_page_and_have_lanes(open_page):
    page = open_page(with_gaps())
    assert page.text("#notices .loss").startswith("Gaps: 44 gaps in which hits may be missing")
    assert "reload failed (2 times); hint: mend the file" in page.text("#notices")
    page.find("#notices .loss summary").click()
    assert page.text("#notices .loss li") == "semaphore in /bin/vm, with no end: it is in .bss"
    assert page.value("timeline.rows.map(row => row.label ?? '')") == [
        "gaps", "gaps", "warnings", ""]
    page.at(0, 250 * MS).click().perform()
    assert re.search(r"refused.*/lib/a.so.*no descriptor.*300ms", page.text("#panel"), re.DOTALL)


def test_erlang_connections_are_ranked_and_lead_to_their_hits(open_page):
    page = open_page(with_erlang())
    panel = " ".join(page.text("#panel").split())
    assert "BYTES IN peer in out 10.0.0.2:4000 tcp #Port<0.5> <0.81.0> 11.7 KiB 2 B [" in panel
    assert "BYTES OUT peer in out [2001:db8::7]:4001 tcp <0.82.0> 30 B 87.9 KiB cat" in panel
    assert "FILES path read written shop.log <0.85.0> /var/log/shop.log 0 B 977 KiB" in panel
    assert "CALLBACKS callback time spawn control #Port<0.6> <0.84.0> cat 300ms" in panel
    assert "OPENERS process ports <0.84.0> spawn 1" in panel
    assert "CRASHES reason count {timeout,<_>,<<1>>,#Ref<_>} first <0.94.0> 2" in panel
    page.find("#panel a[title='10.0.0.2:4000']").click()
    assert page.text("#matches") == "3 matches"


def test_bars_details_and_folding(open_page):
    page = open_page(build())
    assert page.text("#headline") == "1.00s · 6 processes (2 failed) · 17 events"
    assert page.text("#notices") == "" and not page.find("#switch").is_displayed()
    assert page.pids() == [10, 11, 13, 12, 14, 15]
    failed, paper = [0xf5, 0x9b, 0x94], [255, 255, 255]
    assert [page.colour(3, at * MS) for at in (5, 30, 310, 330)] == [paper, failed, failed, paper]

    page.at(3, 150 * MS).click().perform()
    assert page.text("#panel pre") == "cc -c bad.c"
    assert re.search(r"SIGSEGV, core dumped\s+pid\s+12\s.*300ms", page.text("#panel"), re.DOTALL)
    assert page.text("#tooltip").startswith("cc -c bad.c")
    page.find("#panel dd a").click()
    assert page.text("#panel pre") == "make -j2"
    page.actions().send_keys(DOWN).perform()
    assert page.text("#panel pre") == "cc -c 'good file.c'"
    page.actions().send_keys(ESCAPE).perform()
    assert page.text("#panel h2") == "Overview"

    page.at(1, x=20).click().perform()
    assert page.pids() == [10, 11, 12, 14, 15]


def test_zoom_and_pan(open_page):
    page = open_page(build())
    window = "[timeline.view.from, timeline.view.to]"
    whole = page.value(window)
    page.at(2, 150 * MS).double_click().perform()
    assert page.value(window) == pytest.approx([85 * MS, 215 * MS])
    page.at(2, 150 * MS).click_and_hold().move_by_offset(-100, 0).release().perform()
    moved = 100 * page.value("timeline.view.nsPerPixel")
    assert page.value(window) == pytest.approx([85 * MS + moved, 215 * MS + moved])
    page.find("#fit").click()
    assert page.value(window) == whole

    page.actions().key_down(CONTROL).perform()
    wheel = page.actions()
    wheel.w3c_actions.wheel_action.scroll(x=600, y=300, delta_y=-100)
    wheel.perform()
    page.actions().key_up(CONTROL).perform()
    wait_until(lambda: page.value("timeline.view.span") < 0.7 * SECOND, "the wheel to zoom")

    page.find("#fit").click()
    width = round(page.value(f"{100 * MS} / timeline.view.nsPerPixel"))
    page.at(-1, 400 * MS).click_and_hold().move_by_offset(width, 0).release().perform()
    assert page.value(window) == pytest.approx([400 * MS, 500 * MS], abs=3 * MS)


def test_spans_nest_and_markers_show_exact_arguments(open_page):
    recording = Recording()
    server = recording.spawn(0, 10, ["db: writer /data", "", ""])
    recording.hit(30 * MS, server, "db:sort", {}, duration=10 * MS)
    recording.hit(20 * MS, server, "db:query", {"sql": "SELECT 1"}, duration=40 * MS,
                  unfinished=True)
    recording.hit(80 * MS, server, "db:flush", {"id": 2**64 - 1})
    recording.add("lost", 90 * MS, stage="output", count=3)
    page = open_page(recording.end(100 * MS, lost=3))
    assert page.text("#notices") == "Loss: 3 events lost while tracing (output 3)."
    assert page.driver.title == "db: writer /data – proctap"
    for row, at, wanted in (2, 50, "SELECT 1"), (3, 35, "db:sort"), (4, 80, str(2**64 - 1)):
        page.at(row, at * MS).click().perform()
        assert wanted in page.text("#panel")
    page.at(2, 50 * MS).perform()
    assert page.text("#tooltip") == "query SELECT 1\n40.0ms · unfinished"
    page.search("select 1")
    assert (page.text("#matches"), page.text("#panel h2")) == ("1 of 1 match", "db:query")


def test_a_targets_text_stays_text(open_page):
    page = open_page(hostile())
    page.search("onerror")
    for _ in range(5):
        assert "</script><img src=x" in page.text("#panel")
        assert "\\x1b[2J\\x9b\\u202e" in page.text("#panel")
        page.find("#next").click()
    page.find("#overview").click()
    page.at(0, 5 * MS).perform()
    assert "script><img src=x" in page.text("#tooltip")
    assert "</script><img src=x" in page.text("#panel")
    assert page.value("document.querySelectorAll('img').length") == 0
    assert page.driver.title.endswith("proctap")


RING = "shop::Till::ring(int)"


def test_the_flame_graph_by_mouse(open_page):
    page = open_page(with_stacks())
    page.find("#switch").click()
    assert page.flame_widths() == [
        ["main", 100], ["serve", 83], [RING, 17], [RING, 83], ["pay", 33]]
    page.on_flame("main").perform()
    assert page.text("#tooltip") == "main\n/src/main.cc:21, 30\n12.0ms, 100.0%"
    page.on_flame("serve").click().perform()
    assert page.flame_widths() == [["main", 100], ["serve", 100], [RING, 100], ["pay", 40]]
    assert re.search(r"/src/serve.h:7\s+inlined into\s+main", page.text("#panel"))
    page.find("#fit").click()
    page.find("#weight").click()
    assert page.flame_widths() == [
        ["main", 100], ["serve", 67], [RING, 33], [RING, 67], ["pay", 33]]
    page.find("#switch").click()
    page.search("pay")
    assert re.search(r"module\s+shop.*serve \(inlined\).*at /src/serve.h:7", page.text("#panel"),
                     re.DOTALL)


def test_the_flame_graph_by_keyboard(open_page):
    page = open_page(with_stacks())
    page.actions().send_keys("g", DOWN * 3, RIGHT, ENTER).perform()
    assert page.flame_widths() == [["main", 100], [RING, 100]]
    assert "2.00ms, 16.7%" in page.text("#panel")
    page.actions().send_keys("/", "till", ENTER).perform()
    assert page.text("#matches") == "1 of 2 matches, 100.0%"
    assert page.flame_widths()[1] == ["serve", 83]
    page.search("pay")
    assert (page.text("#matches"), page.text("#panel h2")) == ("1 of 1 match, 33.3%", "pay")


def test_a_frames_text_stays_text(open_page):
    recording = Recording()
    stack = frames(dict(function=NASTY, file=NASTY, source=NASTY, line=1))
    recording.hit(MS, recording.spawn(0, 10, ["sh"]), "a:b", {}, stack=stack)
    page = open_page(recording.end(SECOND))
    page.find("#switch").click()
    page.on_flame(NASTY).click().perform()
    assert page.text("#panel").count("</script><img src=x") == 3
    assert page.value("document.querySelectorAll('img').length") == 0


def test_every_item_of_the_sample_recording_opens(open_page):
    page = open_page(SAMPLE)
    assert page.text("#headline").endswith("7 processes (2 failed) · 100 events")
    panels = page.value("model.search('').map(item => (go(item), byId('panel').innerText))")
    assert len(panels) == 7 + 44 + 3 + 4 + 1  # processes, markers, spans, stats and loss
    assert not re.search("undefined|NaN", "".join(panels))
    page.search("longer-than")
    assert re.search(r"args.text: truncated.*main\+0x", page.text("#panel"), re.DOTALL)


def test_ten_thousand_processes(open_page):
    recording = Recording()
    make = recording.spawn(0, 10, ["make"])
    for n in range(9999):
        child = recording.spawn(n * MS, 100 + n, ["cc", "-c", f"file{n}.c"], make)
        recording.exit((n + 1) * MS, child)
    page = open_page(recording.end(10 * SECOND))
    assert "10,000 processes" in page.text("#headline")
    assert page.value("document.querySelectorAll('*').length") < 300
    page.search("file9876.c")
    assert page.pids() == [10, 9976]
    assert page.text("#panel pre") == "cc -c file9876.c"
    page.search("")
    row = page.value("9877 - timeline.scroller.scrollTop / 20")
    page.at(row + 1, SECOND).click().perform()
    assert page.text("#panel pre") == "cc -c file9877.c"

    page.at(-1, 5 * SECOND).click_and_hold().move_by_offset(20, 0).release().perform()
    start, top = page.value("[timeline.view.from, timeline.scroller.scrollTop / 20]")
    assert top == pytest.approx(start / MS, abs=3), "the rows did not follow the chosen range"


def test_a_large_tree_opens_as_an_outline(open_page):
    recording = Recording()
    make = recording.spawn(0, 10, ["make"])
    for pid in 11, 12:
        folder = recording.spawn(pid * MS, pid, ["make", "-C", f"part{pid}"], make)
        for n in range(pid * 1000, pid * 1000 + 200):
            child = recording.spawn(n * MS, n, ["cc", f"file{n}.c"], folder)
            recording.exit((n + 1) * MS, child, code=int(n == 12_100))
    page = open_page(recording.end(20 * SECOND))
    assert page.pids() == [10, 11, 12]
    assert page.value("timeline.rows.map(row => row.process.below)") == [
        dict(count=402, failed=1), dict(count=200, failed=0), dict(count=200, failed=1)]
    assert re.search(r"cc\s+400\s+300ms", page.text("#panel"))
    page.find("#panel td a").click()
    assert (page.text("#panel pre"), len(page.pids())) == ("cc file12100.c", 203)
    assert page.text("#fold") == "Expand"
    page.find("#fold").click()
    assert len(page.pids()) == 403
    page.find("#fold").click()
    assert page.pids() == [10, 11, 12]


@pytest.mark.no_sanitizer  # too slow
def test_a_page_that_leaves_hits_out_says_so(open_page, tmp_path):
    recording = Recording()
    server = recording.spawn(0, 10, ["server"])
    for n in range(4000):
        recording.hit(n * MS, server, "db:log", {"text": "x" * 10_000})
    recording.hit(4 * SECOND, server, "db:crash", {})
    recording.add("from_the_future", 4 * SECOND)
    page = open_page(recording.end(4 * SECOND))
    assert "Ignored: 1 event of unknown type." in page.text("#notices")
    assert (tmp_path / "page.html").stat().st_size < 26 << 20
    assert re.search(r"have [12],\d+ of 4,001 markers and spans", page.text("#notices"))
    assert re.search(r"log\s+4,000", page.text("#panel"))
    page.search("crash")
    assert page.text("#panel h2") == "db:crash"
