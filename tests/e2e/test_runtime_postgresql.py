"""A private copy of Debian's PostgreSQL server, which listens only on a socket in its folder."""

import pwd
import re
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import need, settings

pytestmark = pytest.mark.host_only

BIN = Path("/usr/lib/postgresql/15/bin")
BUFFERS = 777
NOBODY = pwd.getpwnam("nobody")
AS_NOBODY = {"user": NOBODY.pw_uid, "group": NOBODY.pw_gid, "extra_groups": []}


@pytest.fixture(scope="module")
def empty_cluster():
    settings.need_root()
    with tempfile.TemporaryDirectory(prefix="proctap-") as folder:
        shutil.chown(folder, NOBODY.pw_uid)
        subprocess.run([need(str(BIN / "initdb")), "--no-sync", "--no-locale", "--encoding=UTF8",
                        "--auth=trust", "--username=test", folder],
                       check=True, capture_output=True, cwd=folder, **AS_NOBODY)
        yield folder


class Server:
    def __init__(self, program, data, children):
        self._children = children
        self.client = ["-h", data, "-p", 5432, "-U", "test"]
        # Shared memory that is kept in files goes with the folder.
        options = ["listen_addresses=", "port=5432", f"shared_buffers={BUFFERS}", "fsync=off",
                   "autovacuum=off", "dynamic_shared_memory_type=mmap"]
        self.process = children.start(program, "-D", data, "-k", data,
                                      *(f"--{option}" for option in options), cwd=data, **AS_NOBODY)
        self.process.until(lambda: "ready to accept" in self.process.stderr, "the server")

    def psql(self, *queries):
        """Runs the queries in one new backend."""
        client = self._children.start(BIN / "psql", "-XAtq", *self.client, "postgres",
                                      *(f"--command={query}" for query in queries))
        client.finish()
        return client

    def trace(self, proctap, *args):
        return proctap.trace("-p", self.process.pid, "-f", *args)


@pytest.fixture
def server(empty_cluster, programs, workdir, children):
    subprocess.run(["cp", "-a", empty_cluster, workdir / "data"], check=True)
    started = Server(programs.copy(BIN / "postgres"), workdir / "data", children)
    yield started
    # Killed, it would leave its System V segment behind.
    started.process.signal(signal.SIGQUIT)
    started.process.wait()


def test_queries_come_from_each_forked_backend(proctap, server):
    trace = server.trace(proctap, "-m", "postgresql:query__*")
    queries = [f"select pg_backend_pid() /* {word} */" for word in ("first", "naïve 日本語")]
    backends = [int(server.psql(query).stdout) for query in queries]
    events = trace.stop()
    for backend, query in zip(backends, queries):
        assert events.one("fork", pid=backend)["ppid"] == server.process.pid
        text = {"query": query}
        assert [(hit["name"].removeprefix("query__"), hit["args"])
                for hit in events.of("marker", pid=backend)] == [
            ("start", text), ("parse__start", text), ("parse__done", text),
            ("rewrite__start", text), ("rewrite__done", text), ("plan__start", {}),
            ("plan__done", {}), ("execute__start", {}), ("execute__done", {}), ("done", text)]


def test_32_kib_of_sql_arrive_whole(proctap, server):
    trace = server.trace(proctap, "-m", "postgresql:query__start", "--max-string", "64K")
    query = f"select 1 where 0 in ({', '.join(map(str, range(5000)))})".ljust(32767) + ";"
    assert server.psql(query).stdout == "1\n"
    hit = trace.stop().one("marker")
    assert hit["args"] == {"query": query} and "partial" not in hit


def test_prepared_statements_show_in_statement_status(proctap, server, children, workdir):
    (workdir / "script").write_text("\\set n 41\nselect :n + 1\n")
    trace = server.trace(proctap, "-m", "postgresql:statement__status",
                         "-m", "postgresql:query__start", "-m", "postgresql:query__execute__done")
    bench = children.start(BIN / "pgbench", *server.client, "-n", "-M", "prepared", "-c", 2,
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


def test_a_checkpoint_has_the_numbers_of_the_servers_own_log(proctap, server):
    trace = server.trace(proctap, "-m", "postgresql:checkpoint__done")
    server.psql("create table numbers as select generate_series(1, 9999)", "checkpoint")
    logged = re.search(r"wrote (\d+) buffers.* (\d+) WAL file\(s\) added, (\d+) removed, (\d+) rec",
                       server.process.stderr)
    expected = dict(zip(["written", "wal_added", "wal_removed", "wal_recycled"],
                        map(int, logged.groups())))
    assert expected["written"] > 0
    assert trace.stop().one("marker")["args"] == {**expected, "buffers": BUFFERS}


def test_a_query_that_times_out_is_an_unfinished_span(proctap, server):
    trace = server.trace(proctap, "-m", "postgresql:query__start", "-m", "postgresql:query__done",
                         "--spans")
    doomed = "set statement_timeout = 20; select pg_sleep(600)"
    # The first is given up when the next query starts, and the second when its backend ends.
    client = server.psql(doomed, "select 1", doomed)
    assert client.stderr.count("due to statement timeout") == 2
    trace.wait_for("span", nth=3)
    assert [(span["name"], span["args"], span.get("unfinished"))
            for span in trace.stop().of("span")] == [
        ("query", {"query": doomed}, True),
        ("query", {"query": "select 1"}, None),
        ("query", {"query": doomed}, True),
    ]


def test_phases_nest_and_an_error_spoils_no_later_span(proctap, server):
    server.psql("create table numbers (n int)", """
        create function answer() returns int immutable language plpgsql
        as 'begin return (select 42); end'""")
    trace = server.trace(proctap, "-m", "postgresql:query__execute__*",
                         "-m", "postgresql:query__plan__*", "--spans")
    # An insert is executed at two levels, and the function is planned and run by the planner.
    server.psql("select 1 / (random() * 0)::int", "insert into numbers values (answer())")
    trace.wait_for("span", unfinished=True)
    events = trace.stop()
    assert [(span["name"], span.get("unfinished")) for span in events.of("span")] == [
        *[("query__plan", None)] * 3, *[("query__execute", None)] * 2, ("query__execute", True)]
    assert events.summary["lost"] == 0


# Prints a line for each frame that is on the stack. gdb also makes up frames for tail calls.
GDB_FRAMES = """python
frame = gdb.newest_frame()
while frame:
    if frame.type() != gdb.TAILCALL_FRAME:
        print("frame", hex(frame.pc()), frame.name(), frame.find_sal().line)
    frame = frame.older()
"""


def test_a_stack_equals_gdbs(proctap, server, children):
    session = children.start(BIN / "psql", "-XAtq", *server.client, "postgres")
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
    assert {"pg_plan_query", "plpgsql_exec_function", "PostgresMain"} <= dict(named).keys()
