"""The exported page of what the tracer really wrote."""

import re

import pytest

from page import ESCAPE

pytest_plugins = ["page"]
pytestmark = pytest.mark.host_only


@pytest.fixture
def record(proctap, root, tmp_path):
    """Adds a run to a file, and returns that."""
    def run(*args, status=0):
        trace = proctap.run("trace", *args)
        assert trace.returncode == status, trace.stderr
        with open(tmp_path / "real.jsonl", "a") as recording:
            recording.write(trace.stdout)
        return tmp_path / "real.jsonl"
    return run


def test_runs_with_keys_loss_and_stacks(record, open_page, marker):
    record("-m", "test:text(word:str)", "--stats", "10ms", "--by", "word", "--",
           marker, "text a", "sleep 30", "text b", "sleep 30", "text b")
    record("-m", "test:record", "--rate-limit", "1", "--", marker, "record 500")
    page = open_page(record("-m", "test:work__*", "--spans", "--stack", "--",
                            marker, "start 1", "start 2", "done 2", "done 1"))
    assert len(page.table("Runs")) == 3 and page.text("#notices").startswith("Loss: 4")
    page.all_panels()
    assert [row.split()[:3] for row in page.table("Counts by key")] == [
        ["word=b", "text", "2"], ["word=a", "text", "1"]]
    page.follow("Counts by key")
    assert sum(page.value("timeline.selected.intervals.map(it => it.count)")) == 2
    page.search("name=test:work arg1=1")
    page.follow("Children, slowest first")
    assert page.chosen().startswith("work arg1=2") and "main+0x" in page.text("#panel")
    page.search("")
    page.press(ESCAPE, "g")
    assert "main" in page.value("flame.boxes.map(box => box.call.name)")


def test_two_vms_with_the_same_ports_stay_apart(record, open_page, stock_beam):
    # Both open their ports in the same order, so those have the same numbers.
    command = stock_beam.command("""
        P = open_port({spawn, "cat"}, [binary]),
        [begin port_command(P, <<0:8000>>), receive {P, _} -> ok end end
         || _ <- lists:seq(1, list_to_integer(os:getenv("SENDS")))]""")
    page = open_page(record("-m", "erlang:driver__output", "-m", "beam:io", "--where",
                            "bytes == 1000", "--", "sh", "-c", 'SENDS=7 "$@" && SENDS=3 "$@"', "sh",
                            *command))
    page.all_panels()
    ports = [row.split() for row in page.table("Erlang ports")]
    assert ports[0][0] == ports[1][0] and ports[0][2] != ports[1][2], "one port, two pids"
    for title, row, count in [("Erlang ports", 0, 7), ("Erlang ports", 1, 3),
                              ("Erlang drivers", 0, 10),
                              ("Erlang connections, by bytes out", 1, 6)]:
        page.follow(title, row)
        assert len(page.matches()) == count, title


def test_a_fault_a_kill_and_a_failed_exec(record, open_page, programs):
    script = 'ulimit -c 0; ./absent; echo wild | "$0"; sleep 600 & kill -9 $!; wait'
    page = open_page(record("--failed-execs", "--spans", "-m", "dies:*", "--",
                            "sh", "-c", f"exec >&2; {script}", programs.build("dies.c", "-g")))
    page.all_panels()
    assert re.search(r"^Overview\s+DEATHS.*SEGV_MAPERR at 0x1234\) in write_to.*call arg1=7 unfin"
                     r".*SIGKILL by sh", page.text("#panel"), re.DOTALL)
    page.follow("Failed execs")
    assert page.matches() == ["ENOENT ./absent"]
