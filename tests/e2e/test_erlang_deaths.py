"""Three deaths of a stock Erlang VM under the flight recorder. One report explains each."""

import json
import re

import pytest

from test_deaths import memory  # noqa: F401
from tour import DRIVER_FLAGS, DRIVERS

MODULE = """-module(faulty).
-export([load/0, crash/0]).
load() -> erlang:load_nif("./faulty", 0).
crash() -> not_loaded.
"""
CONNECT = """{ok, L} = gen_tcp:listen(0, [{ip, loopback}]), {ok, Number} = inet:port(L),
             {ok, S} = gen_tcp:connect({127, 0, 0, 1}, Number, []), S"""
SEND = "ok = gen_tcp:send(S, binary:copy(<<0>>, 137)), "

pytestmark = pytest.mark.host_only


def explain(proctap, trace, vm):
    """The first death in the report of the ended trace, the text report, and the events."""
    events = trace.end()
    death = json.loads(proctap.run("report", "--json", trace.stdout_path).stdout)["deaths"][0]
    assert death["pid"] == vm.pid
    assert events.one("dump", trigger="crash")["seq"] < events.one("exit", pid=vm.pid)["seq"]
    return death, " ".join(proctap.run("report", trace.stdout_path).stdout.split()), events


def assert_shows_the_send(death, text, port):
    # OTP 27 puts a header of 28 bytes before the 137.
    (send,) = [event["text"] for event in death["last_events"]
               if re.search(r"outputv.*\b(137|165)\b", event["text"])]
    assert port in send and port in text and death["cause"] in text


def test_a_scripts_kill(proctap, stock_beam, children, workdir):
    vm = stock_beam.start()
    port = vm.eval(CONNECT)
    trace = proctap.trace("-p", vm.pid, "-m", DRIVERS, "--flight", "1m")
    vm.eval(SEND + "ok")
    script = workdir / "nightly.sh"
    script.write_text(f"#!/bin/sh\nkill -9 {vm.pid}\n")
    script.chmod(0o755)
    killer = children.start(script)
    death, text, _ = explain(proctap, trace, vm)
    assert "nightly.sh" in death["cause"] and str(killer.pid) in death["cause"]
    assert_shows_the_send(death, text, port)


def test_an_oom_kill(proctap, stock_beam, memory):  # noqa: F811
    vm = stock_beam.start()
    port = vm.eval(CONNECT)
    memory.confine(vm.pid, 32 << 20)
    trace = proctap.trace("-p", vm.pid, "-m", DRIVERS, "--flight", "1m")
    vm.send(SEND + "byte_size(binary:copy(<<1, 2, 3, 4>>, 50000000)).")
    death, text, _ = explain(proctap, trace, vm)
    assert "out of memory" in death["cause"] and memory.path in death["cause"]
    assert_shows_the_send(death, text, port)


def test_a_nif_that_faults(proctap, stock_beam, programs, workdir):
    library = programs.library("faulty_nif.c", *DRIVER_FLAGS, "-g", name="faulty.so")
    (workdir / "faulty.erl").write_text(MODULE)
    vm = stock_beam.start(cwd=workdir)
    port = vm.eval('{ok, faulty} = c:c("faulty.erl"), ok = faulty:load(), ' + CONNECT)
    trace = proctap.trace("-p", vm.pid, "-m", DRIVERS, "--flight", "1m", "--slower-than", "1h",
                          "-F", f"{library.name}:crash_nif() -> void")
    vm.send(SEND + "faulty:crash().")
    death, text, events = explain(proctap, trace, vm)
    assert "crash_nif" in death["cause"] and "0x8" in death["cause"]
    assert events.one("span", name="crash_nif")["unfinished"]
    assert_shows_the_send(death, text, port)
