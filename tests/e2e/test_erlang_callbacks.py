"""beam:callback: how long each callback of an Erlang driver takes."""

import pytest

from tour import DRIVER_FLAGS, DRIVERS, assert_same_tour, build_tour, take_tour, tour_in

either_vm = pytest.mark.parametrize(
    "beam", [pytest.param("stock", marks=[pytest.mark.otp, pytest.mark.portable]), "plain"],
    indirect=True)


@either_vm
def test_each_callback_is_one_span_beside_its_marker(proctap, beam, programs, workdir):
    tour, vectored = build_tour(programs)
    vm = beam.start(cwd=workdir)
    trace = proctap.trace("-p", vm.pid, "-m", "beam:callback", "-m", DRIVERS,
                          "--binary", tour, "--binary", vectored)
    expected = take_tour(vm)
    events = trace.stop()
    assert_same_tour(tour_in(events), expected)

    names = {args["port"]: args["port_name"] for _, args in expected if "port_name" in args}
    spans = events.of("span", lambda e: "tour" in e["args"]["driver"], name="callback")
    assert_same_tour(spans.values("args"), [
        {"callback": suffix, "driver": args.get("name") or args["port_name"].split()[0],
         "process": args.get("process"), "port": args.get("port"),
         "port_name": names.get(args.get("port"))} for suffix, args in expected])
    assert not any(span.get("unfinished") for span in spans)


@either_vm
def test_a_driver_that_blocks_is_the_one_slow_span(proctap, beam, programs, workdir):
    programs.library("odd_drv.c", *DRIVER_FLAGS, name="odd.so")
    vm = beam.start(cwd=workdir)
    me, port = vm.eval('ok = erl_ddll:load(".", odd), P = open_port({spawn_driver, "odd 1"}, []),'
                       "[self(), P]").strip("[]").split(",")
    chosen = ["-p", vm.pid, "-m", "beam:callback", "--where", "driver == odd"]
    every, slow = proctap.trace(*chosen), proctap.trace(*chosen, "--slower-than", "300ms")
    taken = int(vm.eval('{T, _} = timer:tc(erlang, port_control, [P, 1, ""]), T'))
    span = slow.stop().one("span")
    assert span["args"] == {"callback": "control", "driver": "odd", "process": me, "port": port,
                            "port_name": "odd 1"}
    assert 300e6 <= span["duration_ns"] <= (taken + 1) * 1000
    # What the driver calls of its own is no callback.
    vm.eval('port_control(P, 2, ""), port_close(P)')
    assert every.stop().of("span").values("args.callback") == ["control", "control", "stop"]


@pytest.mark.otp
def test_the_built_in_callbacks_all_end(proctap, stock_beam):
    command = stock_beam.command("""
        {ok, L} = gen_tcp:listen(0, [{ip, loopback}]), {ok, N} = inet:port(L),
        {ok, C} = gen_tcp:connect({127, 0, 0, 1}, N, []), {ok, S} = gen_tcp:accept(L),
        gen_tcp:send(C, "x"), receive {tcp, S, _} -> ok end, [gen_tcp:close(P) || P <- [C, S, L]],
        os:cmd("true")""")
    events = proctap.record("-m", "beam:callback", "-m", DRIVERS, "--", *command,
                            cwd=stock_beam.folder)
    spans = events.of("span")
    assert sorted("driver__" + name for name in spans.values("args.callback")) == sorted(
        events.of("marker").values("name"))
    on_sockets = spans.of(where=lambda e: e["args"]["driver"] == "tcp_inet" and e["args"]["port"])
    assert set(on_sockets.values("args.callback")) >= {"start", "control", "outputv", "stop"}
    assert not any(span.get("unfinished") for span in on_sockets)


def test_only_its_provider_chooses_it(proctap, stock_beam):
    vm = stock_beam.start()
    hits = proctap.trace("-p", vm.pid, "-m", "*:*callback*", "-m", DRIVERS, "--wait").stop().summary
    assert "beam:callback" not in hits["hits"] and hits["unmatched"] == ["*:*callback*"]
