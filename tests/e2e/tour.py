"""A workload that makes an Erlang VM call every callback of a driver, and what that must give."""

import re
from pathlib import Path

DRIVERS = "erlang:driver__*"
HEADERS = Path("/usr/lib/erlang/usr/include")
DRIVER_FLAGS = [f"-I{HEADERS}", "-Wno-unused-parameter"]

# The numbers are the control commands of programs/tour_drv.c. Ports are closed by message,
# since otherwise the VM leaves the `process` of driver__stop uninitialised. The names are short
# since it cuts the `name` of driver__stop_select to 7 bytes.
TOUR = """
    ok = erl_ddll:load(".", tour),
    P = open_port({spawn_driver, "tour east"}, []),
    Await = fun(Port, Byte) -> receive {Port, {data, [Byte]}} -> ok end end,
    port_command(P, <<"12345">>), Await(P, 0),
    [] = erlang:port_call(P, 42, ok),
    [begin port_control(P, N, binary:copy(<<"x">>, 10 * N)), Await(P, N) end || N <- [1, 2, 3, 4]],
    Helper = spawn(erlang, port_control, [P, 5, <<>>]), Await(P, 5),
    port_control(P, 6, <<>>),
    Close = fun(Port, Driver) ->
        Gone = erl_ddll:monitor(driver, {Driver, unloaded}),
        Port ! {self(), close}, receive {Port, closed} -> ok end,
        ok = erl_ddll:unload(Driver), receive {'DOWN', Gone, _, _, _} -> ok end
    end,
    Close(P, tour),
    ok = erl_ddll:load(".", tour_v),
    V = open_port({spawn_driver, "tour_v"}, []),
    port_command(V, [<<"123">>, <<"4567">>]), Await(V, 0),
    Close(V, tour_v),
    [self(), Helper, P, V, byte_size(term_to_binary(ok))]
"""


def header_constant(name):
    text = (HEADERS / "erl_driver.h").read_text()
    return int(re.search(rf"#define ERL_DRV_EXTENDED_{name}_VERSION\s+(\d+)", text)[1])


def take_tour(vm):
    """Returns what each marker must then have said, as (suffix, arguments), in order."""
    me, helper, port, vectored, term_size = vm.eval(TOUR).strip("[]").split(",")
    version = {"major": header_constant("MAJOR"), "minor": header_constant("MINOR"), "flags": 1}
    on_port = {"process": me, "port": port, "port_name": "tour east"}
    driver = {"process": me, "name": "tour", "port": port}
    vectored_driver = {"process": me, "name": "tour_v", "port": vectored}

    def control(command, size, process=me):
        return "control", {**on_port, "process": process, "command": command, "bytes": size}

    return [
        ("init", {"name": "tour", **version}),
        ("start", driver),
        ("output", {**on_port, "bytes": 5}),
        ("call", {**on_port, "command": 42, "bytes": int(term_size)}),
        control(1, 10),
        ("ready_input", on_port),
        control(2, 20),
        ("ready_output", on_port),
        ("stop_select", {"name": "tour"}),
        control(3, 30),
        ("timeout", on_port),
        control(4, 40),
        ("ready_async", on_port),
        control(5, 0, helper),
        ("process_exit", on_port),
        control(6, 0),
        ("flush", on_port),
        ("stop", driver),
        ("finish", {"name": "tour"}),
        ("init", {"name": "tour_v", **version}),
        ("start", vectored_driver),
        ("outputv", {"process": me, "port": vectored, "port_name": "tour_v", "bytes": 7}),
        ("stop", vectored_driver),
        ("finish", {"name": "tour_v"}),
    ]


def assert_same_tour(actual, expected):
    """stop_select runs on a polling thread, so it alone has no fixed place."""

    def in_order(items):
        return sorted(items, key=lambda item: "stop_select" in str(item))

    assert in_order(actual) == in_order(expected)


def build_tour(programs):
    """Returns the two drivers, which are in the test's folder."""
    return [programs.library("tour_drv.c", *DRIVER_FLAGS, name="tour.so"),
            programs.library("tour_drv.c", *DRIVER_FLAGS, "-DVECTORED", name="tour_v.so")]


def tour_in(events):
    """The tour's driver markers, in the form of take_tour."""
    hits = events.of("marker", lambda e: "tour" in str(e["args"]), provider="erlang")
    return [(e["name"].removeprefix("driver__"), e["args"]) for e in hits]
