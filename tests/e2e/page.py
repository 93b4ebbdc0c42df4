"""Fixtures that open the exported page in headless Chromium.

Tests import it before pytest loads it as a plugin, hence PYTEST_DONT_REWRITE.
"""

import json
import os
import re

import pytest

from harness import need
from recording import Recording, output_of

OFFLINE = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
           "--disable-background-networking", "--disable-component-update", "--no-proxy-server",
           "--host-resolver-rules=MAP * ~NOTFOUND", "--window-size=1400,900"]
TAB, ENTER, CONTROL, ESCAPE, END, HOME = "\ue004\ue007\ue009\ue00c\ue010\ue011"
LEFT, UP, RIGHT, DOWN = "\ue012\ue013\ue014\ue015"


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


def _table(title):
    return ("[...byId('panel').querySelectorAll('h3')]"
            f".find(heading => heading.textContent === {json.dumps(title)}).nextSibling")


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

    def press(self, *keys):
        self.actions().send_keys(*keys).perform()

    def at(self, row, time=None, x=None):
        """Actions that start with the mouse on a row of the timeline; row -1 is the ruler."""
        left, top = self.value("(box => [box.x, box.y])(byId('rows').getBoundingClientRect())")
        x = self.value(f"timeline.view.x({time})") if x is None else x
        y = self.value(f"timeline.outline.tops[{row}] - timeline.scroller.scrollTop + 10") \
            if row >= 0 else -10
        actions = self.actions()
        actions.w3c_actions.pointer_action.move_to_location(round(left + x), round(top + y))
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

    def colour(self, row, time, y=3):
        return self.value("[...byId('rows').getContext('2d').getImageData("
                          f"timeline.view.x({time}), {row * 20 + y}, 1, 1).data].slice(0, 3)")

    def pids(self):
        return self.value("timeline.rows.map(row => row.process.facts.pid)")

    def chosen(self):
        return self.value("timeline.selected?.title")

    def table(self, title):
        """The rows of a table in the panel, with single spaces."""
        return self.value(f"[...{_table(title)}.rows].slice(1)"
                          ".map(row => row.innerText.trim().replace(/\\s+/g, ' '))")

    def follow(self, title, row=0):
        """Follows the link in a row of a table in the panel."""
        self.value(f"{_table(title)}.rows[{row + 1}].querySelector('a').click()")

    def matches(self):
        return self.value("timeline.matches.map(item => item.title)")

    def found(self, query):
        """The titles of what a query finds, without the time that typing it takes."""
        return self.value(f"model.search({json.dumps(query)}).map(item => item.title)")

    def all_panels(self):
        """The panel's text for each item and for the overview, none of which may be broken."""
        panels = self.value("""[...model.owners, ...model.hits,
            ...model.statistics.flatMap(it => it.intervals), null].map(item => {
              timeline.select(item);
              return document.querySelector("img") ? "<img>" : byId("panel").textContent; })""")
        assert not re.search(r"undefined|NaN|\[object|<img>", "".join(panels))
        return panels

    def labels(self):
        """All text that the rows are drawn with."""
        return self.value("""(() => {
            const texts = [], { context } = timeline.rowsPen;
            context.fillText = (text) => texts.push(text);
            timeline.paint();
            delete context.fillText;
            return texts; })()""")

    def search(self, query):
        self.find("#search").clear()
        self.find("#search").send_keys(query + ENTER)


@pytest.fixture
def open_page(browser, proctap, tmp_path):
    def run(recording, fragment=""):
        path = tmp_path / "page.html"
        source = recording.save(tmp_path / "a") if isinstance(recording, Recording) else recording
        output_of(proctap, "export", "--to", "html", "-o", path, source)
        browser.get("about:blank")  # a change of the fragment alone would not load it anew
        browser.get(path.as_uri() + fragment)
        return Page(browser)
    yield run
    log = browser.get_log("browser")
    assert not log, f"a script failed, or the page asked for something: {log}"
