"""What `proctap report` says of Erlang VMs."""

import re

import pytest

from recording import MS, SECOND, Recording, output_of, report_of, section, with_erlang

pytestmark = pytest.mark.host_only


def test_the_tables(proctap, tmp_path):
    text = output_of(proctap, "report", "--top", 2, with_erlang().save(tmp_path / "a"))
    assert text[text.index("Erlang connections"):] == """\
Erlang connections, by bytes in
 BYTES  PID  KIND  PORT        PROCESS   PEER
12,000   10  tcp   #Port<0.5>  <0.81.0>  10.0.0.2:4000
    30   10  tcp   -           <0.82.0>  [2001:db8::7]:4001

Erlang connections, by bytes out
 BYTES  PID  KIND  PORT        PROCESS   PEER
90,000   10  tcp   -           <0.82.0>  [2001:db8::7]:4001
    64   10  pipe  #Port<0.6>  <0.84.0>  cat
... and 1 more; see --full

Erlang files
READ    WRITTEN  PID  PROCESS   PATH
   0  1,000,000   10  <0.85.0>  /var/log/shop.log

Slowest Erlang callbacks
  TIME  PID  CALLBACK  DRIVER  PORT        PROCESS   NAME
 300ms   10  control   spawn   #Port<0.6>  <0.84.0>  cat
2.00ms   10  start     spawn   #Port<0.6>  <0.84.0>  cat

Erlang drivers
CALLS  OUTPUT  CONTROL  DRIVER
    3      64        5  spawn

Erlang ports
CALLS  OUTPUT  CONTROL  PID  PORT        DRIVER  NAME
    3      64        5   10  #Port<0.6>  spawn   cat

Erlang port openers
PORTS  PID  PROCESS   DRIVERS
    1   10  <0.84.0>  spawn

Erlang crashes
COUNT  PID  FIRST     REASON
    2   10  <0.94.0>  {timeout,<_>,<<1>>,#Ref<_>}
    1   10  <0.93.0>  killed
"""
    assert "Slowest spans" not in text


def test_as_json(proctap, tmp_path):
    erlang = report_of(proctap, with_erlang().save(tmp_path / "a"))["erlang"]
    assert [row["peer"] for row in erlang["connections"]] == [
        "[2001:db8::7]:4001", "10.0.0.2:4000", "cat"]
    vm = dict(pid=10, proc_id="10-1000000000000")
    assert erlang["connections"][1] == dict(
        vm, kind="tcp", port="#Port<0.5>", process="<0.81.0>", peer="10.0.0.2:4000",
        local="10.0.0.1:80", bytes_in=12_000, bytes_out=2, reads=2, writes=1)
    assert [(row["peer"], row["bytes_out"]) for row in erlang["files"]] == [
        ("/var/log/shop.log", 10**6)]
    assert erlang["drivers"] == [
        dict(driver="spawn", calls=3, bytes=69, output_bytes=64, control_bytes=5)]
    assert erlang["slowest_callbacks"][0] == dict(
        vm, callback="control", driver="spawn", process="<0.84.0>", port="#Port<0.6>",
        port_name="cat", offset_ns=10 * MS, duration_ns=300 * MS, unfinished=False)
    assert erlang["openers"] == [dict(vm, process="<0.84.0>", ports=1, drivers=["spawn"])]
    assert erlang["crashes"][1] == dict(vm, reason="killed", count=1, process="<0.93.0>")


def test_sizes_that_a_tool_has_rewritten_as_floats(proctap, tmp_path):
    path = with_erlang().save(tmp_path / "a")
    expected = report_of(proctap, path)
    path.write_bytes(re.sub(rb'(":\d+)([,}])', rb"\1.0\2", path.read_bytes()))
    assert report_of(proctap, path) == expected


def test_a_port_from_before_the_trace_has_its_true_driver_or_none(proctap, tmp_path):
    recording = Recording()
    vm = recording.spawn(0, 10, ["beam.smp"])
    for n, name in enumerate(["cat", "sort -u", "tcp_inet", "my_drv 7"], 1):
        recording.hit(MS, vm, "erlang:driver__output",
                      dict(port=f"#Port<0.{n}>", port_name=name, bytes=10**n))
    recording.hit(2 * MS, vm, "erlang:driver__stop", dict(port="#Port<0.2>", name="spawn"))
    recording.hit(3 * MS, vm, "beam:callback",
                  dict(callback="output", driver="my_drv", port="#Port<0.4>"), MS)
    erlang = report_of(proctap, recording.end(SECOND).save(tmp_path / "a"))["erlang"]
    expected = [("my_drv", 10_000), ("tcp_inet", 1000), ("spawn", 100), (None, 10)]
    for table in "ports", "drivers":
        assert [(row["driver"], row["bytes"]) for row in erlang[table]] == expected


def test_totals_by_driver_stay_exact_when_ports_are_dropped(proctap, tmp_path):
    recording = Recording()
    vm = recording.spawn(0, 10, ["beam.smp"])
    recording.hit(1, vm, "erlang:driver__start", dict(name="spawn", port="#Port<0.1>"))
    recording.hit(2, vm, "erlang:driver__output", dict(port="#Port<0.1>", port_name="cat", bytes=9))
    for n in range(2, 25_002):
        recording.hit(n, vm, "erlang:driver__outputv",
                      dict(port=f"#Port<0.{n}>", port_name="tcp_inet", bytes=2))
    path = recording.end(SECOND).save(tmp_path / "a")
    erlang = report_of(proctap, path)["erlang"]
    assert [(row["driver"], row["calls"], row["bytes"]) for row in erlang["drivers"]] == [
        ("tcp_inet", 25_000, 50_000), ("spawn", 2, 9)]
    assert (len(erlang["ports"]), erlang["rows_dropped"]) == (15_001, 10_000)
    text = output_of(proctap, "report", path)
    assert section(text, "Erlang ports")[0] == "2 9 0 10 #Port<0.1> spawn cat"
    assert "10,000 small rows" in text


def test_the_busiest_connection_outlasts_many_small_ones(proctap, tmp_path):
    recording = Recording()
    vm = recording.spawn(0, 10, ["beam.smp"])
    for n in range(21_000):
        recording.hit(n, vm, "beam:io", dict(direction="in", kind="udp", peer=f"10.0.0.2:{n}",
                                             bytes=900 if n == 7 else 1))
    erlang = report_of(proctap, recording.end(SECOND).save(tmp_path / "a"))["erlang"]
    assert (erlang["connections"][0]["peer"], erlang["rows_dropped"]) == ("10.0.0.2:7", 10_000)
