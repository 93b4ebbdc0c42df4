"""The markers of a private copy of Debian's PostgreSQL server."""

import json
import re

import pytest

from harness import need
from harness.postgresql import BUFFERS, CLIENTS

pytestmark = pytest.mark.host_only


def test_queries_come_from_each_forked_backend(proctap, postgres):
    trace = postgres.trace(proctap, "-m", "postgresql:query__*")
    queries = [f"select pg_backend_pid() /* {word} */" for word in ("first", "naïve 日本語")]
    backends = [int(postgres.psql(query).stdout) for query in queries]
    events = trace.stop()
    for backend, query in zip(backends, queries):
        assert events.one("fork", pid=backend)["ppid"] == postgres.process.pid
        text = {"query": query}
        assert [(hit["name"].removeprefix("query__"), hit["args"])
                for hit in events.of("marker", pid=backend)] == [
            ("start", text), ("parse__start", text), ("parse__done", text),
            ("rewrite__start", text), ("rewrite__done", text), ("plan__start", {}),
            ("plan__done", {}), ("execute__start", {}), ("execute__done", {}), ("done", text)]


def test_a_backend_shows_its_title(proctap, postgres, children):
    trace = postgres.trace(proctap)
    client = children.start(CLIENTS / "psql", "-XAtq", *postgres.client, "postgres")
    backend = int(client.ask("select pg_backend_pid();"))
    assert trace.wait_for("title", pid=backend)["title"].startswith("postgres: test postgres ")
    titled = trace.stop().of("present", lambda each: each["argv"][0].startswith("postgres: "))
    assert titled and all(len(argv) == 1 for argv in titled.values("argv"))


def test_32_kib_of_sql_arrive_whole(proctap, postgres):
    trace = postgres.trace(proctap, "-m", "postgresql:query__start", "--max-string", "64K")
    query = f"select 1 where 0 in ({', '.join(map(str, range(5000)))})".ljust(32767) + ";"
    assert postgres.psql(query).stdout == "1\n"
    hit = trace.stop().one("marker")
    assert hit["args"] == {"query": query} and "partial" not in hit


def test_prepared_statements_show_in_statement_status(proctap, postgres, children, workdir):
    (workdir / "script").write_text("\\set n 41\nselect :n + 1\n")
    trace = postgres.trace(proctap, "-m", "postgresql:statement__status",
                           "-m", "postgresql:query__start", "-m", "postgresql:query__execute__done")
    bench = children.start(CLIENTS / "pgbench", *postgres.client, "-n", "-M", "prepared", "-c", 2,
                           "-t", 25, "-f", workdir / "script", "postgres")
    assert bench.finish() == 0
    events = trace.stop()
    backends = set(events.of("marker", name="query__execute__done").values("pid"))
    assert len(backends) == 2
    for backend in backends:
        hits = events.of("marker", pid=backend)
        assert len(hits.of(name="query__execute__done")) == 25
        assert not hits.of(name="query__start")
        # Once to parse, and then to bind and to execute each time.
        texts = hits.of(name="statement__status").values("args.query")
        assert [text for text in texts if text] == ["select $1 + 1\n"] * 51


def test_a_checkpoint_has_the_numbers_of_the_servers_own_log(proctap, postgres):
    trace = postgres.trace(proctap, "-m", "postgresql:checkpoint__done")
    postgres.psql("create table numbers as select generate_series(1, 9999)", "checkpoint")
    logged = re.search(r"wrote (\d+) buffers.* (\d+) WAL file\(s\) added, (\d+) removed, (\d+) rec",
                       postgres.process.stderr)
    expected = dict(zip(["written", "wal_added", "wal_removed", "wal_recycled"],
                        map(int, logged.groups())))
    assert expected["written"] > 0
    assert trace.stop().one("marker")["args"] == {**expected, "buffers": BUFFERS}


def test_a_query_that_times_out_is_an_unfinished_span(proctap, postgres):
    trace = postgres.trace(proctap, "-m", "postgresql:query__start", "-m", "postgresql:query__done",
                           "--spans")
    doomed = "set statement_timeout = 20; select pg_sleep(600)"
    # The first is given up when the next query starts, and the second when its backend ends.
    client = postgres.psql(doomed, "select 1", doomed)
    assert client.stderr.count("due to statement timeout") == 2
    trace.wait_for("span", nth=3)
    assert [(span["name"], span["args"], span.get("unfinished"))
            for span in trace.stop().of("span")] == [
        ("query", {"query": doomed}, True),
        ("query", {"query": "select 1"}, None),
        ("query", {"query": doomed}, True),
    ]


def test_phases_nest_and_an_error_spoils_no_later_span(proctap, postgres):
    postgres.psql("create table numbers (n int)", """
        create function answer() returns int immutable language plpgsql
        as 'begin return (select 42); end'""")
    trace = postgres.trace(proctap, "-m", "postgresql:query__execute__*",
                           "-m", "postgresql:query__plan__*", "--spans")
    # An insert is executed at two levels, and the function is planned and run by the planner.
    postgres.psql("select 1 / (random() * 0)::int", "insert into numbers values (answer())")
    trace.wait_for("span", unfinished=True)
    events = trace.stop()
    assert [(span["name"], span.get("unfinished")) for span in events.of("span")] == [
        *[("query__plan", None)] * 3, *[("query__execute", None)] * 2, ("query__execute", True)]
    assert events.summary["lost"] == 0


def test_every_marker_has_a_signature_that_fits(proctap, postgres, workdir):
    result = proctap.run("list", "--json", workdir / "postgres")
    assert (result.returncode, result.stderr) == (0, "")
    markers = {each["name"]: each for each in map(json.loads, result.stdout.splitlines())}
    assert all(each["description"] and "arg1" not in each["signature"] for each in markers.values())
    assert markers["buffer__read__done"]["signature"].endswith(
        "extend:bool, found:bool" if postgres.release == 15 else "backend:int, found:bool")
    assert markers["lock__wait__start"]["args"][5]["names"]["8"] == "AccessExclusiveLock"
    assert markers["statement"]["span"] == "statement"


def test_each_page_that_a_scan_reads_is_one_span(proctap, postgres):
    """From 17 on, a scan starts several reads before the first one ends."""
    session = postgres.connect()
    session.sql("create table wide as select repeat('x', 1000) from generate_series(1, 10000)")
    session.sql("set max_parallel_workers_per_gather = 0")
    relation, pages = (int(session.sql(f"select {what}")[0]) for what in (
        "pg_relation_filenode('wide')", "pg_relation_size('wide') / 8192"))
    assert pages > BUFFERS
    trace = proctap.trace("-p", session.pid, "-m", "postgresql:buffer__read__*", "--spans")
    assert session.sql("select count(*) from wide") == ["10000"]
    events = trace.stop()
    reads = events.of("span", lambda span: span["args"]["relation"] == relation)
    assert sorted(reads.values("args.block")) == list(range(pages))
    assert False in reads.values("args.found")
    assert not events.of("span", unfinished=True) and events.summary["lost"] == 0


# The buffer markers of PostgreSQL 18, where an I/O worker ends the reads that miss.
ASYNCHRONOUS_READS = r"""
#include <sys/sdt.h>
#include <sys/wait.h>
#include <unistd.h>
#define START(block, file) STAP_PROBE6(postgresql, buffer__read__start, 0, block, 1, 5, file, -1)
#define DONE(block, file, found) \
  STAP_PROBE7(postgresql, buffer__read__done, 0, block, 1, 5, file, -1, found)
int main(void) {
  for (int block = 0; block < 3; block++) START(block, 100);
  START(1, 200);
  if (fork() == 0) {  // another backend finds a page that the first is waiting for
    START(2, 100);
    DONE(2, 100, 1);
    _exit(0);
  }
  wait(0);
  if (fork() == 0) {  // the worker
    for (int block = 2; block >= 0; block--) DONE(block, 100, 0);
    _exit(0);
  }
  wait(0);
  DONE(1, 200, 1);
}
"""


def test_a_read_that_a_worker_ends_is_a_span_of_its_backend(proctap, programs):
    program = programs.build("reads.c", text=ASYNCHRONOUS_READS)
    events = proctap.record("-m", "postgresql:buffer__read__*", "--spans", "--", program)
    backend, other = events.one("exec")["pid"], events.of("fork")[-2]["pid"]
    assert [(span["pid"], *(span["args"][name] for name in ("relation", "block", "found")))
            for span in events.of("span")] == [
        (other, 100, 2, True), (backend, 100, 2, False), (backend, 100, 1, False),
        (backend, 100, 0, False), (backend, 200, 1, True)]
    assert events.summary["lost"] == 0


# Prints a line for each frame that is on the stack. gdb also makes up frames for tail calls.
GDB_FRAMES = """python
frame = gdb.newest_frame()
while frame:
    if frame.type() != gdb.TAILCALL_FRAME:
        print("frame", hex(frame.pc()), frame.name(), frame.find_sal().line)
    frame = frame.older()
"""


def test_a_stack_equals_gdbs(proctap, postgres, children):
    session = children.start(CLIENTS / "psql", "-XAtq", *postgres.client, "postgres")
    backend = int(session.ask("select pg_backend_pid();"))
    query = "do 'begin execute ''select 1''; end'; \\echo done"
    trace = proctap.trace("-p", backend, "-m", "postgresql:query__plan__start", "--stack")
    session.ask(query)
    hit = trace.stop().of("marker")[0]

    commands = ["set backtrace past-main", "break -probe-stap postgresql:query__plan__start",
                "echo armed\\n", "continue", GDB_FRAMES.replace("\n", " exec('''", 1) + "''')"]
    gdb = children.start(need("gdb"), "-nx", "-batch", "-iex", "set debuginfod enabled off",
                         "-p", backend, *(word for each in commands for word in ("-ex", each)))
    gdb.until(lambda: "armed" in gdb.stdout, "gdb's breakpoint")
    session.ask(query)
    assert gdb.wait() == 0
    truth = [line.split()[1:] for line in gdb.stdout.splitlines() if line.startswith("frame ")]
    assert len(truth) > 20 and "partial" not in hit
    assert [(frame["address"], frame.get("line", 0)) for frame in hit["stack"]] == [
        (address, int(line)) for address, _, line in truth]
    # The C library's functions have several names each.
    named = [(str(frame["function"]), name) for frame, (_, name, _) in zip(hit["stack"], truth)
             if "libc.so" not in frame["file"]]
    assert all(ours == theirs for ours, theirs in named), named
    assert {"pg_plan_query", "plpgsql_inline_handler", "PostgresMain"} <= dict(named).keys()
