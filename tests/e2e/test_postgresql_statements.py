"""postgresql:statement, --mask-literals, and what a report says of statements and locks."""

import json
import time

import pytest

from harness import wait_until
from harness.postgresql import CLIENTS, FLUSH, SYNC, bind, execute, parse, query, run

pytestmark = pytest.mark.host_only

STATEMENT = ("-m", "postgresql:statement")
MILLISECOND = 1_000_000


def statements(events, session):
    """The texts, with "!" before those that are unfinished. Nothing may be lost."""
    assert events.summary["lost"] == 0
    return ["!" * span.get("unfinished", False) + span["args"]["query"]
            for span in events.of("span", name="statement", pid=session.pid)]


def test_both_protocols_give_one_span_for_each_execution(proctap, postgres):
    session = postgres.connect()
    session.ask(parse("select $1::int + 1", "early"), SYNC)
    trace = postgres.trace(proctap, *STATEMENT)
    session.sql("select 1; select 2")
    session.ask(run("select 3"), SYNC)
    # These two differ only far from their start, and are never both executed.
    long_a, long_b = (f"select $1::int /* {'-' * 300} */ as {name}" for name in "ab")
    session.ask(parse(long_a, "a"), parse(long_b, "b"), bind("b", 0), execute(), SYNC)
    session.ask(parse("select 'only prepared'", "unused"), SYNC)
    for n in range(10):
        for name in ("a", "early", "b"):
            assert not session.ask(bind(name, n), execute(), SYNC).errors
    session.ask(bind("a", 1, portal="p"), bind("b", 2, portal="q"), execute("q"), execute("p"),
                bind("a", 3), execute(), bind("a", 4), execute(), SYNC)
    assert session.rows == ["2", "1", "3", "4"]
    session.sql("create table t (n int)")
    for text in ("begin", "insert into t values (1) returning n", "rollback"):
        session.ask(run(text), SYNC)
    assert statements(trace.stop(), session) == [
        "select 1; select 2", "select 3", long_b, *[long_a, "select $1::int + 1", long_b] * 10,
        long_b, long_a, long_a, long_a, "create table t (n int)",
        "begin", "insert into t values (1) returning n", "rollback"]


def test_an_error_leaves_its_statement_unfinished_and_no_other(proctap, postgres):
    session = postgres.connect()
    caught = "do 'begin perform 1 / 0; exception when others then null; end'"
    late = "select 1 / (random() * 0)::int"
    trace = postgres.trace(proctap, *STATEMENT)
    # In parsing, in planning and in execution.
    for text in ("selec", "select 1 / 0", late):
        assert session.ask(query(text)).errors
        assert session.ask(run("select 1"), run(text), run("select 'skipped'"), SYNC).errors
    session.ask(run(caught), SYNC)
    session.sql("begin; savepoint s")
    assert session.ask(run(late), SYNC).errors
    assert session.ask(query("select 2")).errors == ["25P02"]
    session.sql("rollback")
    assert statements(trace.stop(), session) == [
        "!selec", "select 1", "!selec", "!select 1 / 0", "select 1", "!select 1 / 0",
        f"!{late}", "select 1", f"!{late}", caught, "begin; savepoint s", f"!{late}", "!select 2",
        "rollback"]


def test_a_span_has_the_work_and_the_commit_but_not_the_clients_pause(proctap, postgres):
    session = postgres.connect()
    session.sql("""
        create table t (n int);
        create function nap() returns trigger language plpgsql
          as 'begin perform pg_sleep(0.05); return null; end';
        create constraint trigger nap after insert on t initially deferred
          for each row execute function nap();
        create function folded() returns int immutable language sql
          as 'select 1 from pg_sleep(0.05)'""")
    trace = postgres.trace(proctap, *STATEMENT)
    began = time.monotonic_ns()
    session.send(run("select 'first'"), FLUSH)
    session.read(until=b"C")
    first_took = time.monotonic_ns() - began
    time.sleep(0.1)  # the pause
    session.ask(run("select folded()"), run("insert into t values (1)"), SYNC)
    first, planned, committed = trace.stop().of("span").values("duration_ns")
    assert 0 < first <= first_took
    assert min(planned, committed) >= 50 * MILLISECOND


def test_what_began_before_the_trace_is_no_loss(proctap, postgres):
    holder, session = postgres.connect(), postgres.connect()
    holder.sql("select pg_advisory_lock(1)")
    session.send(run("select pg_advisory_lock(1)"), SYNC)
    holder.wait_until_blocked(session)
    trace = postgres.trace(proctap, *STATEMENT)
    holder.sql("select pg_advisory_unlock(1)")
    session.read().sql("select 1")
    holder.send(query("select pg_advisory_lock(1)"))
    postgres.connect().wait_until_blocked(holder)
    events = trace.stop()
    assert statements(events, session) == ["select 1"]
    assert statements(events, holder) == [
        "select pg_advisory_unlock(1)", "!select pg_advisory_lock(1)"]


def test_a_parallel_worker_is_no_statement_of_its_own(proctap, postgres):
    session = postgres.connect()
    session.sql("set force_parallel_mode = on" if postgres.release == 15
                else "set debug_parallel_query = on")
    trace = postgres.trace(proctap, *STATEMENT, "-m", "postgresql:statement__status")
    session.sql("select 1")
    worker = trace.wait_for("marker", lambda hit: hit["pid"] != session.pid,
                            args={"query": "select 1"})
    trace.wait_for("exit", pid=worker["pid"])
    assert trace.stop().of("span").values("pid") == [session.pid]


def test_where_and_slower_than_choose_among_statements(proctap, postgres):
    holder, session = postgres.connect(), postgres.connect()
    trace = postgres.trace(proctap, *STATEMENT, "--where", "query ^= 'select pg_sleep'")
    never = postgres.trace(proctap, *STATEMENT, "--slower-than", "1h")
    slow = postgres.trace(proctap, *STATEMENT, "--slower-than", "30ms")
    session.ask(run("select pg_sleep(0.04)"), run("select 1"), run("select pg_sleep(0)"), SYNC)
    holder.ask(run("select 1 / 0"), SYNC)
    events = trace.stop()
    assert statements(events, session) == ["select pg_sleep(0.04)", "select pg_sleep(0)"]
    assert statements(events, holder) == []
    assert "select pg_sleep(0.04)" in statements(slow.stop(), session)
    events = never.stop()
    assert not events.of("span") and events.summary["lost"] == 0


@pytest.mark.parametrize("mode", ["simple", "extended", "prepared"])
def test_statistics_by_query_count_what_pgbench_ran(proctap, postgres, children, workdir, mode):
    (workdir / "script").write_text("\\set n random(1, 1000000)\nselect :n + 1;\nselect 'a', :n;\n")
    trace = postgres.trace(proctap, *STATEMENT, "--stats", "1h", "--by", "query", "--mask-literals")
    bench = children.start(CLIENTS / "pgbench", *postgres.client, "-n", "-M", mode, "-c", 2,
                           "-t", 50, "-f", workdir / "script", "postgres")
    assert bench.finish() == 0
    postgres.connect().ask(run("select 1 / 0"), SYNC)
    events = trace.stop()
    value = "?" if mode == "simple" else "$1"
    assert sorted((row["key"], row["count"], row["unfinished"]) for row in events.of("stats")) == (
        sorted([(f"select {value} + ?;", 100, 0), (f"select ?, {value};", 100, 0),
                ("select ? / ?", 0, 1)]))
    assert events.summary["lost"] == 0


def test_no_output_has_a_masked_literal(proctap, postgres, workdir):
    session = postgres.connect()
    chosen = (*STATEMENT, "-m", "postgresql:query__*", "-m", "statement__status(text:str)",
              "--mask-literals", "--max-string", 64)
    (workdir / "message.json").write_text(json.dumps({"provider": "postgresql", "markers": {
        "query__start": {"args": "text:str", "message": "asked {text}"}}}))
    trace = postgres.trace(proctap, *chosen)
    spans = postgres.trace(proctap, *chosen, "--spans", "--where", "query ^= \"create role r\"")
    keys = postgres.trace(proctap, *chosen, "--stats", "1h", "--by", "query")
    text = proctap.start("trace", "-p", session.pid, *chosen, "--format", "text",
                         "--defs", workdir / "message.json")
    text.until(lambda: " ready" in text.stdout, "ready")
    session.sql("create role r password 'hunter2'")
    session.sql(f"select $x$hunter2$x$, E'\\' hunter2 {'hunter2 ' * 20}'")
    assert session.ask(query("select 'O'Brien', 'hunter2'")).errors
    whole, cut, misquoted = trace.stop().of("span")
    assert misquoted["args"] == {"query": "select ?"}
    assert whole["args"] == {"query": "create role r password ?"}
    assert cut["args"] == {"query": "select ?, ?"} and "partial" in cut
    assert spans.stop().one("span", name="query")["args"] == whole["args"]
    assert "create role r password ?" in keys.stop().of("stats", by="query").values("key")
    text.signal(15)
    assert text.wait() == 0 and "asked create role r password ?\n" in text.stdout
    assert not any("hunter" in each.stdout + each.stderr for each in (trace, spans, keys, text))


def test_masking_says_when_it_finds_no_sql(proctap, marker):
    events = proctap.record("-m", "test:text(word:str)", "--mask-literals", "--", marker, "text 5")
    assert events.one("marker")["args"] == {"word": "5"}
    assert "--mask-literals" in events.one("warning")["cause"]
    events = proctap.record("-m", "test:text(sql:str)", "--mask-literals", "--", marker, "text a=5")
    assert events.one("marker")["args"] == {"sql": "a=?"} and not events.of("warning")


def test_a_report_has_shapes_and_names_each_lock_and_its_statement(proctap, postgres):
    holder, session = postgres.connect(), postgres.connect()
    holder.sql("create table t (n int); insert into t values (1)")
    relation, database = (holder.sql(f"select {what}")[0] for what in (
        "'t'::regclass::oid", "oid from pg_database where datname = 'postgres'"))
    trace = postgres.trace(proctap, *STATEMENT, "-m", "postgresql:lock__wait__*", "--spans",
                           "-m", "postgresql:query__start", "-m", "postgresql:query__done")
    text = proctap.start("trace", "-p", session.pid, "-m", "lock__wait__start", "--format", "text")
    text.until(lambda: " ready" in text.stdout, "ready")
    session.sql("SELECT * FROM t WHERE n IN (1, 2)")
    session.ask(parse("select * from t where n in ($1)"), bind("", 5), execute(), SYNC)

    transaction = holder.sql("begin; update t set n = 2; select txid_current()")[0]
    session.send(run("update t\n  set n = 3"), SYNC)
    holder.wait_until_blocked(session)
    holder.sql("commit")
    session.read()

    # This one waits while it is only being prepared, and is cancelled.
    holder.sql("begin; lock table t")
    session.send(parse("select n from t", "blocked"), SYNC)
    holder.wait_until_blocked(session)
    holder.sql(f"select pg_cancel_backend({session.pid})")
    assert session.read().errors == ["57014"]
    session.sql("select 1")
    events = trace.stop()
    wait_until(lambda: "lock_type=0(relation) mode=1(AccessShareLock)" in text.stdout, "the names")

    report = json.loads(proctap.run("report", "--json", trace.stdout_path).stdout)["postgresql"]
    shapes = {row["shape"]: row for row in report["statements"]}
    both = shapes["select * from t where n in (...)"]
    spans = events.of("span", name="statement", pid=session.pid)
    assert (both["count"], both["sum_ns"]) == (2, sum(spans.values("duration_ns")[:2]))
    assert shapes["select n from t"]["unfinished"] == 1
    waits = sorted(report["lock_waits"], key=lambda wait: wait["offset_ns"])
    assert [(wait["pid"], wait["mode"], wait["lock"], wait["statement"], wait["unfinished"])
            for wait in waits] == [
        (session.pid, "ShareLock", f"transaction {transaction}", "update t\n  set n = 3", False),
        (session.pid, "AccessShareLock", f"relation {relation} of database {database}",
         "select n from t", True)]
    assert 0 < waits[1]["duration_ns"] < spans.one(unfinished=True)["duration_ns"]

    printed = proctap.run("report", trace.stdout_path).stdout
    assert "PostgreSQL statements, by total time" in printed
    after = printed.split(f"ShareLock on transaction {transaction}\n")[1]
    assert after.splitlines()[0].strip() == "update t set n = 3"
