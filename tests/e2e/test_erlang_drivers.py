"""The 15 driver markers of a real Erlang VM."""

import pytest

from tour import DRIVERS, assert_same_tour, build_tour, take_tour, tour_in

SLOW_BUILDS = [pytest.param(variant, marks=pytest.mark.slow) for variant in ("jit", "debug")]
MESSAGE_WORDS = {"process": "pid", "name": "driver name", "port_name": "port name"}


def message_of(suffix, args):
    words = {**MESSAGE_WORDS, "name": "name"} if suffix == "init" else MESSAGE_WORDS
    return " ".join([f"driver {suffix}", *(f"{words.get(k, k)} {v}" for k, v in args.items())])


@pytest.fixture
def vm(beam, programs, workdir):
    build_tour(programs)
    return beam.start(cwd=workdir)


@pytest.mark.kernel
@pytest.mark.parametrize("beam", ["plain", *SLOW_BUILDS], indirect=True)
def test_all_15_fire_with_exact_arguments(proctap, beam, vm):
    trace = proctap.trace("-p", vm.pid, "-m", DRIVERS)
    expected = take_tour(vm)
    events = trace.stop()
    assert_same_tour(tour_in(events.of(pid=vm.pid)), expected)
    assert {f"erlang:driver__{suffix}" for suffix, _ in expected} == set(events.summary["hits"])
    assert len(events.summary["hits"]) == 15
    assert not any("partial" in event for event in events.of("marker"))
    assert events.one("attach")["file"] == str(beam.smp)


@pytest.mark.host_only
def test_all_15_messages(proctap, root, vm):
    trace = proctap.start("trace", "-p", vm.pid, "-m", DRIVERS, "--format", "bare")
    touch = "gen_udp:close(element(2, gen_udp:open(0, [{ip, loopback}])))"
    trace.until(lambda: vm.eval(touch) and trace.stdout, "a driver's message to show")
    expected = [message_of(*hit) for hit in take_tour(vm)]
    assert vm.finish() == trace.wait() == 0
    assert_same_tour([line for line in trace.stdout.splitlines() if "tour" in line], expected)
    assert expected[0] == "driver init name tour major 3 minor 3 flags 1"


@pytest.mark.kernel
def test_a_launched_erl_shows_driver_init(proctap, beam):
    events = proctap.record(
        "-m", "erlang:driver-init", "--", *beam.command("ok", "-setcookie", "hush")
    )
    assert {"tcp_inet", "udp_inet"} <= set(events.of("marker").values("args.name"))
    vm = events.of("exec", pid=events.of("marker")[0]["pid"])
    assert vm.values("comm") == ["erl", "erlexec", "beam.smp"]
    assert "hush" not in str(events)


@pytest.mark.host_only
def test_of_two_vms_only_the_chosen_one_appears(proctap, beam):
    chosen, other = beam.start(), beam.start()
    trace = proctap.trace("-p", chosen.pid, "-m", DRIVERS)
    listen = "element(2, gen_tcp:listen(0, [{ip, loopback}]))"
    other.eval(listen)
    port = chosen.eval(listen)
    other.finish()
    events = trace.stop()
    assert {event["pid"] for event in events if "pid" in event} == {chosen.pid}
    assert events.one("marker", name="driver__start")["args"] == {
        "process": chosen.eval("self()"),
        "name": "tcp_inet",
        "port": port,
    }
