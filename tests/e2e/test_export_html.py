"""What the exported page draws and tells, in headless Chromium."""

import re

import pytest

from harness import wait_until
from page import CONTROL, DOWN, ENTER, ESCAPE, RIGHT
from recording import (MS, NASTY, SAMPLE, SECOND, Recording, build, frames, hostile, output_of,
                       report_of, sender, with_erlang, with_gaps, with_stacks)

pytest_plugins = ["page"]
pytestmark = pytest.mark.host_only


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
    server = recording.process(10, 0)
    recording.present(0, server, ["db: writer /data", "", ""])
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


def test_nested_spans_are_told_apart_and_lead_to_each_other(open_page):
    recording = Recording()
    server = recording.spawn(0, 10, ["server"])
    for at, length, module in (20, 45, "shop.orders.tax"), (10, 70, "shop"), (500, 90, "json"):
        recording.hit(at * MS, server, "py:import__find__load", dict(module=module, found=True),
                      length * MS)
    text = dict(query="SELECT total FROM orders")
    recording.hit(710 * MS, server, "db:query__plan", text, 60 * MS)
    recording.hit(700 * MS, server, "db:query", text, 100 * MS)
    recording.hit(900 * MS, server, "db:query", dict(query="COMMIT AND CHAIN"), 100 * MS)
    page = open_page(recording.end(SECOND))
    assert [label.split()[0] for label in page.labels()[1:7]] == [
        "shop", "json", "SELECT", "COMMIT", "…tax", "…plan"]
    page.at(1, 15 * MS).click().perform()
    assert page.table("Children, slowest first") == ["shop.orders.tax · import__find__load 45.0ms"]
    page.follow("Children, slowest first")
    assert "parent\nimport__find__load module=shop found=true" in page.text("#panel")


def test_the_legend_has_the_colours_of_the_markers(open_page):
    recording = Recording()
    server = recording.spawn(0, 10, ["server"])
    for n in range(14):
        recording.hit((n + 1) * 50 * MS, server, f"app:mark{n}", {})
    page = open_page(recording.end(SECOND))
    legend = dict(page.value("[...byId('legend').children]"
                             ".map(entry => [entry.innerText, entry.firstChild.style.background])"))
    drawn = {f"mark{n}": "rgb({}, {}, {})".format(*page.colour(1, ((n + 1) * 50 + 2) * MS, 10))
             for n in range(14)}
    assert legend == drawn and len(set(drawn.values())) == 14
    page.find("#legend a[title=mark1]").click()
    assert page.matches() == ["mark1"]


def test_a_command_wraps_between_its_words(open_page):
    options = [f"--with-some-option-{'x' * (n % 7)}={n}" for n in range(30)]
    recording = Recording()
    recording.spawn(0, 10, ["configure", *options, "/long" * 40])
    page = open_page(recording.end(SECOND), "#item=p0")
    lines = page.value("""(() => {
        const lines = {}, range = new Range();
        const walk = document.createTreeWalker(byId("panel").querySelector("pre"), 4);
        for (let node; (node = walk.nextNode());) [...node.data].forEach((letter, at) => {
          range.setStart(node, at);
          range.setEnd(node, at + 1);
          const line = Math.round(range.getBoundingClientRect().top);
          lines[line] = (lines[line] ?? "") + letter;
        });
        return Object.values(lines); })()""")
    assert len(lines) > 15 and " ".join(lines).split()[1:31] == options
    assert page.value("byId('panel').scrollWidth <= byId('panel').clientWidth")


def with_statistics():
    """Collections that take 80 %, then 20 % of a second, and a sliver of an interval."""
    recording = Recording()
    for end, length, key, count, time in [(1000, 1000, "old", 2, 700), (1000, 1000, "new", 8, 100),
                                          (2000, 1000, "new", 40, 200), (2001, 1, "new", 5, 1)]:
        each = time * MS // count
        recording.add("stats", end * MS, provider="vm", name="gc", interval_ns=length * MS,
                      by="age", key=key, count=count, sum_ns=time * MS, p50_ns=each, p99_ns=each,
                      unfinished=0, buckets=[dict(le_ns=each, count=count)])
    return recording.end(2001 * MS)


def test_statistics_are_charts_of_count_and_time(open_page):
    page = open_page(with_statistics())

    def height(time, chart):
        return page.value(f"""byId("rows").getContext("2d")
            .getImageData(timeline.view.x({time * MS}), {20 + 34 * chart}, 1, 34).data
            .filter((red, at) => at % 4 === 0 && red === 0xb6).length""")

    assert [height(time, chart) for chart in (0, 1) for time in (550, 1550)] == [7, 28, 28, 7]
    assert {"count 55, time 1.00s · 50% of the recording", "count, 0 to 40/s",
            "time, 0 to 80%", "old", "700ms"} <= set(page.labels())
    assert page.table("Spans") == ["gc p50 ≤5.00ms · p99 ≤350ms 55 1.00s ≤350ms"]
    assert page.table("Time by key") == ["age=old gc 2 700ms ≤350ms", "age=new gc 53 301ms ≤12.5ms"]

    page.at(0, 550 * MS).click().perform()
    assert "count\n10 · 10/s\ntime\n800ms · 80%" in page.text("#panel")
    assert page.table("Keys") == ["old 2 700ms ≤350ms", "new 8 100ms ≤12.5ms"]
    page.press(RIGHT, RIGHT)
    assert "count\n5\ntime\n1.00ms\n" in page.text("#panel"), "a sliver has no rate"
    page.press(ESCAPE)
    page.follow("Time by key", 1)
    assert page.chosen() == "gc age=new"


def test_deaths_come_first_with_their_causes_and_last_events(open_page, proctap, tmp_path):
    recording = Recording()
    script = recording.spawn(0, 10, ["watchdog"])
    server = recording.spawn(MS, 11, ["server"])
    worker = recording.fork(2 * MS, 12, server)
    recording.about("title", 3 * MS, worker, title="server: alice shop")
    recording.exit(5 * MS, recording.spawn(4 * MS, 13, ["yes"], script), signal="SIGPIPE")
    recording.about("dump", 500 * MS, worker, trigger="crash", events=2,
                    since=recording.time(300 * MS))
    recording.hit(300 * MS, worker, "app:read", dict(size=7))
    recording.hit(400 * MS, worker, "app:parse", dict(text="{"), 100 * MS, unfinished=True)
    fault = dict(tid=12, code="SEGV_MAPERR", address="0x8", stack=frames("main", "parse"))
    recording.exit(500 * MS, worker, signal="SIGSEGV", fault=fault)
    recording.about("signal", 600 * MS, server, signal="SIGKILL", sender=sender(script))
    recording.exit(601 * MS, server, signal="SIGKILL", killed_by=sender(script))
    page = open_page(recording.end(SECOND))
    crash, kill = report_of(proctap, tmp_path / "a")["deaths"]
    assert " ".join(page.text("#panel").split()).startswith(
        f"Overview DEATHS server: alice shop pid 12 · at 500ms {crash['cause']} last events before "
        "parse text={ unfinished after 100ms 100ms read size=7 200ms")
    assert kill["cause"] in page.text("#panel") and "1 routine end" in page.text("#panel")
    assert "4 processes (2 failed)" in page.text("#headline")
    assert {"dumps", "signals", "server: alice shop"} <= set(page.labels())
    assert page.table("Dumps") == ["crash 500ms 2"]
    page.follow("Signals")
    assert page.matches() == ["SIGKILL from watchdog"]

    page.search("status=SIGSEGV")
    assert re.search(r"SEGV_MAPERR · 0x8.*parse\+0x4.*main\+0x4", page.text("#panel"), re.DOTALL)
    page.follow("Before it died", 1)
    assert page.chosen() == "read 7"
    page.search("status=SIGKILL")
    page.find("#panel dd a").click()
    assert page.chosen() == "watchdog"


def test_a_build_has_its_critical_path_failed_execs_and_commands(open_page):
    recording = Recording()
    make = recording.spawn(0, 10, ["make"])
    recording.exit(200 * MS, recording.spawn(100 * MS, 11, ["cc", "small.c"], make))
    large = recording.spawn(100 * MS, 12, ["cc", "large file.c"], make, env=dict(CFLAGS="-O2 -g"))
    for pid, tool in (13, "/bin/lint"), (14, "/bin/lint2"):
        child = recording.fork(300 * MS, pid, make)
        recording.about("exec_failed", 301 * MS, child, filename=tool, argv=[tool], cwd="/src",
                        error="ENOENT")
        recording.exit(302 * MS, child, code=127)
    recording.exit(700 * MS, large)
    recording.exit(950 * MS, recording.spawn(700 * MS, 15, ["ld"], make))
    recording.exit(SECOND, make)
    page = open_page(recording.end(SECOND))
    assert page.table("Critical path") == [
        "cc 'large file.c' 600ms 60%", "ld 250ms 25%", "make 150ms 15%"]
    assert page.table("Slowest by own time")[2] == "make 150ms 1.00s"
    page.follow("Critical path by program")
    assert page.matches() == ["cc 'large file.c'"]
    page.follow("Failed execs")
    assert page.matches() == ["ENOENT /bin/lint"]
    page.find("#legend a").click()
    assert page.pids() == [10, 12, 15]
    page.follow("Critical path")
    page.find("#panel h3 ~ .actions button").click()
    assert page.value("getSelection().toString()") == (
        "(cd /src && env 'CFLAGS=-O2 -g' /bin/cc 'large file.c')")


def test_a_signal_from_the_kernel_is_found_by_its_link(open_page):
    recording = Recording()
    recording.about("signal", MS, recording.spawn(0, 10, ["db"]), signal="SIGALRM")
    page = open_page(recording.end(SECOND))
    page.follow("Signals")
    assert len(page.matches()) == 1


def test_jobs_that_share_a_hit_stay_apart(open_page):
    recording = Recording()
    server = recording.spawn(0, 10, ["db"])
    for job, length in ("all", 1), ("all", 300), ("slow", 300):
        recording.hit(length * MS, server, "db:query", {}, length * MS, job=job)
    for first, second, size in ("a,b", "c", 50), ("a", "b,c", 700):
        recording.add("stats", SECOND, provider="db", name="send", interval_ns=SECOND, count=2,
                      by="from,to", key="a,b,c", keys={"from": first, "to": second},
                      sum_of="bytes", sum=size, job="traffic")
    page = open_page(recording.end(SECOND))
    assert {"db · all", "db · slow", "bytes, 0 to 750/s"} <= set(page.labels())
    assert page.value("model.hits.filter(hit => hit.parent).length") == 0
    page.follow("Spans", 1)
    assert page.value("timeline.matches.map(hit => hit.field('job'))") == ["slow"]
    assert page.table("Sums by key")[0] == "from=a to=b,c send · traffic · sum of bytes 2 700"
    page.follow("Sums by key")
    assert page.value("timeline.selected.sum") == 700
    assert page.found("from=a,b") == ["send · traffic from=a,b to=c"]


def test_statements_and_lock_waits_lead_to_their_spans(open_page):
    recording = Recording()
    backend = recording.spawn(0, 10, ["postgres"])
    lock = dict(field1=745, field2=0, field3=0, field4=0, lock_type=5, mode=5)
    recording.hit(110 * MS, backend, "postgresql:lock__wait", lock, 80 * MS)
    for at, length, text in [(100, 100, "UPDATE t SET a = 1"), (300, 20, "update t set a = 22"),
                             (400, 5, "UPDATE t SET a = 1, b = 2")]:
        recording.hit(at * MS, backend, "postgresql:statement", dict(query=text), length * MS,
                      job="slow")
        recording.add("stats", SECOND, provider="postgresql", name="statement", by="query",
                      key=text, interval_ns=SECOND, count=1, sum_ns=MS, p50_ns=MS, p99_ns=MS,
                      unfinished=0, buckets=[dict(le_ns=MS, count=1)], job="all")
    page = open_page(recording.end(SECOND))
    assert page.table("PostgreSQL statements")[0] == (
        "update t set a = ? p50 20.0ms · p99 100ms · slow 2 120ms 100ms")
    for row, kind in (0, "span"), (2, "stats"):
        page.follow("PostgreSQL statements", row)
        assert page.value("timeline.matches.map(it => [it.kind, it.field('query')])") == [
            [kind, "UPDATE t SET a = 1"], [kind, "update t set a = 22"]]
    assert page.table("PostgreSQL lock waits") == ["ShareLock on transaction 745 pid 10 80.0ms"]
    page.follow("PostgreSQL lock waits")
    assert page.text("#panel h2") == "postgresql:lock__wait"


def test_a_crash_leads_to_its_exits(open_page):
    page = open_page(with_erlang())
    page.follow("Erlang crashes")
    assert page.value("timeline.matches.map(hit => hit.field('process'))") == [
        "<0.94.0>", "<0.95.0>"]
    page.follow("Erlang port openers")
    assert len(page.matches()) == 1
    page.follow("Slowest Erlang callbacks")
    assert page.chosen().startswith("callback process=<0.84.0> port=#Port<0.6> callback=control")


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


def test_the_text_of_a_death_stays_text(open_page):
    recording = Recording()
    process = recording.spawn(0, 10, ["sh"], cwd=NASTY, env={NASTY: NASTY})
    culprit = dict(sender(process), comm=NASTY, exe=NASTY, proc_id="9-9")
    recording.about("title", MS, process, title=NASTY)
    recording.about("signal", MS, process, signal="SIGTERM", sender=culprit)
    recording.about("exec_failed", MS, process, filename=NASTY, argv=[NASTY], cwd=NASTY,
                    error="ENOENT")
    recording.add("stats", MS, provider="a", name=NASTY, interval_ns=MS, count=1, by=NASTY,
                  key=NASTY, sum_of=NASTY, sum=1)
    recording.exit(2 * MS, process, signal="SIGABRT", killed_by=culprit, fault=dict(
        tid=10, code="SI_TKILL", address=None, stack=frames(dict(function=NASTY, file=NASTY))))
    panels = open_page(recording.end(SECOND)).all_panels()
    assert len(panels) == 8 and all("img src=x onerror" in panel for panel in panels)
    assert not re.search("[\x1b\x9b\u202e]", "".join(panels))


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
    assert len(page.all_panels()) > 7 + 44 + 3 + 1  # processes, markers, spans, loss; then charts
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
    page.at(9878, SECOND).click().perform()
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
