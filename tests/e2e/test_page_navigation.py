"""Finding one's way in the exported page: search, the keyboard, and the URL."""

import json
import random
from urllib.parse import parse_qs, urlsplit

import pytest

from harness import wait_until
from page import DOWN, END, ENTER, ESCAPE, HOME, LEFT, RIGHT, TAB, UP
from recording import MS, NASTY, SECOND, Recording, build, hostile, with_stacks

pytest_plugins = ["page"]
pytestmark = pytest.mark.host_only

SQL = "SELECT 'it''s' FROM t\n  WHERE name = 'b'"
QUERY = f"query {SQL}"
SCRIPT = "sh -c 'echo \"it'\\''s\" ||\nexit 1'"


def shop():
    recording = Recording()
    make = recording.spawn(0, 10, ["/usr/bin/make", "CC=cc", "all"])
    for pid, (code, *argv) in enumerate([
            (1, "cc", "-c", "a.c"), (0, "cc", "-c", "data.c"), (127, "cc1", "-c", "a b.c"),
            (0, "sh", "-c", "echo \"it's\" ||\nexit 1")], 11):
        recording.exit(pid * 20 * MS, recording.spawn(pid * MS, pid, argv, make), code)
    server = recording.spawn(300 * MS, 20, ["db"], make)
    recording.hit(410 * MS, server, "db:sort", dict(rows=5), 10 * MS)
    recording.hit(450 * MS, server, "db:sort", dict(rows=500), 20 * MS)
    recording.hit(400 * MS, server, "db:query", dict(sql=SQL), 100 * MS)
    recording.hit(460 * MS, server, "db:sort__spill", dict(name="tmp", pid=None))
    recording.hit(600 * MS, server, "db:flush", {})
    return recording.end(SECOND)


def test_words_phrases_fields_and_pasted_text(open_page):
    page = open_page(shop())
    spill = "sort__spill name=tmp pid=null"
    for query, wanted in {
        "exit 1": ["cc -c a.c"],
        '"exit 1"': ["cc -c a.c", SCRIPT],
        "cc -c a.c": ["cc -c a.c"],
        "a.c cc": ["cc -c a.c", "cc -c data.c"],
        "cc1 -c 'a b.c'": ["cc1 -c 'a b.c'"],
        "-c 'a b": ["cc1 -c 'a b.c'"],
        "cc -c da…": ["cc -c data.c"],
        SCRIPT.replace("\n", " "): [SCRIPT],
        "/usr/bin/make CC=cc all": ["make CC=cc all"],
        "CC=cc": ["make CC=cc all"],
        SQL.replace("\n", " "): [QUERY],
        "program=cc": ["cc -c a.c", "cc -c data.c"],
        "failed program != cc": ["cc1 -c 'a b.c'"],
        "pid=1": [],
        "name=db:sort": ["sort 5", "sort 500"],
        "name^=db:sort type=marker": [spill],
        "args.name=tmp": [spill],
        'name*=spill args.pid=""': [spill],
        "rows>=6": ["sort 500"],
        "type=span time<20ms": ["sort 5"],
        f"sql={json.dumps(SQL)}": [QUERY],
        "constructor=1": [],
    }.items():
        assert page.found(query) == wanted, query


def test_any_value_can_be_asked_for_exactly(open_page):
    generator = random.Random(1)
    letters = "aA \"'\\=<>*…·\n\t\x1b\u202e漢"
    values = {"".join(generator.choices(letters, k=generator.randint(1, 4))) for _ in range(300)}
    recording = Recording()
    server = recording.spawn(0, 10, ["server"])
    for value in sorted(values):
        recording.hit(MS, server, "app:log", dict(text=value))
    page = open_page(recording.end(SECOND))
    found = page.value("""model.hits.map(hit => {
        searchFor(condition("text", hit.detail("text")));
        return timeline.matches.map(match => match.detail("text")); })""")
    assert found == [[value] for value in sorted(values)]


def test_the_overviews_links_find_what_their_rows_count(open_page):
    page = open_page(shop())
    for title, name, wanted in [("Spans", "sort", ["sort 5", "sort 500"]),
                                ("CPU by program", "cc", ["cc -c a.c", "cc -c data.c"])]:
        page.follow(title, [row.split()[0] for row in page.table(title)].index(name))
        assert page.matches() == wanted


def test_rows_unfold_during_a_search(open_page):
    page = open_page(build())
    page.search("pid=11")
    assert page.pids() == [10, 11] and " +3" in page.labels()
    page.at(1, x=20).click().perform()
    assert page.pids() == [10, 11, 13]
    page.at(0, x=10).click().perform()
    assert page.pids() == [10, 11, 13, 12, 14, 15]
    page.at(0, x=10).click().perform()
    assert page.pids() == [10]
    page.press("n")
    assert (page.pids(), page.text("#matches")) == ([10, 11, 13], "1 of 1 match")
    page.press(ESCAPE)
    page.follow("Slowest processes", 2)
    assert (page.pids(), page.text("#matches")) == ([10, 11, 13, 12], "1 match")


def test_the_keyboard_reaches_every_item(open_page):
    page = open_page(shop())
    for keys, wanted in [
            (DOWN, "make CC=cc all"), (DOWN * 6, QUERY), (DOWN, "sort 5"), (RIGHT * 2, "sort 500"),
            (DOWN, "sort__spill name=tmp pid=null"), (RIGHT, "flush"), (LEFT + UP, "sort 500"),
            ("p", QUERY), (" ", "db"), (HOME + END, "db"), (RIGHT + DOWN, QUERY)]:
        page.press(keys)
        assert page.chosen() == wanted
    assert page.text("#panel h2") == "db:query"


def test_the_focus_moves_and_can_be_seen(open_page):
    recording = Recording()
    make = recording.spawn(0, 10, ["make", *(f"target{n}" * 5 for n in range(100))])
    for pid in range(11, 20):
        recording.spawn(pid * MS, pid, ["cc", f"{pid}.c"], make)
    page = open_page(recording.end(SECOND))

    def focus():
        return page.value("[document.activeElement.id || document.activeElement.innerText,"
                          "getComputedStyle(byId('chart'), '::after').borderTopStyle,"
                          "getComputedStyle(document.activeElement).outlineStyle]")

    page.press("/", "target")
    assert focus() == ["search", "none", "solid"]
    page.press(ENTER, ESCAPE)
    assert focus() == ["scroller", "solid", "none"] and page.text("#matches") == "1 of 1 match"
    page.press(ENTER, DOWN)
    assert focus() == ["panel", "none", "solid"]
    wait_until(lambda: page.value("byId('panel').scrollTop") > 0, "the panel to scroll")
    assert page.chosen().startswith("make")
    for _ in range(10):
        if focus()[0] == "cc 11.c":
            break
        page.press(TAB)
    assert focus() == ["cc 11.c", "none", "solid"]
    page.press(ENTER)
    assert (page.chosen(), focus()[0]) == ("cc 11.c", "panel")
    page.press(ESCAPE, ESCAPE, ESCAPE)
    assert (page.chosen(), len(page.pids()), focus()[0]) == (None, 10, "scroller")


STATE = ("[byId('search').value, timeline.matches?.length, timeline.selected?.title,"
         "Math.round(timeline.view.from / 1e3), Math.round(timeline.view.to / 1e3)]")


def wait_for_the_url(page):
    wait_until(lambda: page.value("location.hash === fragmentOf(captureState())"), "the URL")


def test_back_and_reload_keep_the_view(open_page):
    page = open_page(shop())
    states = [page.value(STATE)]
    for act in (lambda: page.follow("Slowest spans"), lambda: page.press("f"),
                lambda: page.press("wwwd"), lambda: page.find("#legend a[title=sort]").click(),
                lambda: page.press(END, RIGHT)):
        act()
        states.append(page.value(STATE))
    assert len({str(state) for state in states}) == 6
    wait_for_the_url(page)
    page.driver.refresh()
    for state in reversed(states):
        wait_until(lambda: page.value(STATE) == state, f"the state {state}")
        if state is not states[0]:
            page.driver.back()
    page.driver.forward()
    wait_until(lambda: page.value(STATE) == states[1], "the way forward")


def test_the_flame_graph_is_in_the_url(open_page):
    page = open_page(with_stacks())
    page.press("g", "t", DOWN * 3, ENTER, DOWN)
    before = page.flame_widths(), page.text("#panel")
    wait_for_the_url(page)
    page.driver.refresh()
    assert (page.flame_widths(), page.text("#panel")) == before
    assert before[0][:2] == [["main", 100], ["serve", 100]]


@pytest.mark.parametrize("fragment", [
    "#item=h99&from=5&to=x&view=flame&call=-1", "#item=__proto__&from=-1e999&to=1e999&%&zoom=%ff"])
def test_a_url_that_names_nothing_opens_the_overview(open_page, fragment):
    page = open_page(build(), fragment)
    assert page.text("#panel h2") == "Overview" and not page.value("timeline.view.isZoomed")


def test_a_url_that_names_no_call_opens_the_whole_flame_graph(open_page):
    page = open_page(with_stacks(), "#view=flame&call=-1&zoom=%ff&weight=x")
    assert page.value("flame.selected === flame.root && flame.zoomed === flame.root")


def test_a_targets_text_stays_text_in_the_url(open_page):
    page = open_page(hostile())
    page.follow("Erlang ports")
    fragment = urlsplit(page.driver.current_url).fragment
    assert not set(fragment) & set("<>\"' #") and fragment.isascii()
    assert json.loads(parse_qs(fragment)["q"][0].split(" port=", 1)[1]) == NASTY
    page.driver.refresh()
    assert page.text("#matches") == "1 match"
    assert page.value("document.querySelectorAll('img').length") == 0
    assert page.value("[...document.links].every(a => a.getAttribute('href').startsWith('#'))")
