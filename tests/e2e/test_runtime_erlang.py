"""The Erlang VM's markers for processes, messages and collections, by their built-in names."""

import pytest

pytestmark = [
    pytest.mark.host_only,
    pytest.mark.parametrize("beam", ["plain", *(pytest.param(build, marks=pytest.mark.slow)
                                                for build in ("jit", "debug"))], indirect=True),
]


def about(events, field, process):
    return [(hit["name"], hit["args"]) for hit in events.of("marker")
            if hit["args"].get(field) == process]


def test_a_spawn_and_an_exit(proctap, beam):
    vm = beam.start()
    trace = proctap.trace("-p", vm.pid, "-m", "erlang:process__spawn", "-m", "erlang:process__exit")
    child = vm.eval("""{Child, Monitor} = spawn_monitor(erlang, exit, [{gone, 42}]),
                       receive {_, Monitor, _, _, _} -> Child end""")
    assert about(trace.stop(), "process", child) == [
        ("process__spawn", {"process": child, "mfa": "erlang:exit/1"}),
        ("process__exit", {"process": child, "reason": "{gone,42}"}),
    ]


def test_a_message_with_and_without_a_trace_token(proctap, beam):
    vm = beam.start()
    me = vm.eval("self()")
    receiver = vm.eval("Receiver = spawn(timer, sleep, [infinity])")
    trace = proctap.trace("-p", vm.pid, "-m", "erlang:message__send")
    vm.eval("""Receiver ! list_to_tuple(lists:seq(1, 9)),
               seq_trace:set_token(label, 77), seq_trace:set_token(serial, {3, 8}),
               Receiver ! lists:seq(1, 3),
               seq_trace:set_token([]), ok""")
    ends = {"sender": me, "receiver": receiver}
    # A tuple takes a word more than its elements, a list twice as many. A send raises the serial.
    assert [args for _, args in about(trace.stop(), "receiver", receiver)] == [
        {**ends, "size": 10, "token_label": 0, "token_previous": 0, "token_current": 0},
        {**ends, "size": 6, "token_label": 77, "token_previous": 3, "token_current": 9},
    ]


def test_a_collection_is_a_span_of_its_process(proctap, beam):
    vm = beam.start()
    idle = vm.eval("Idle = spawn(timer, sleep, [infinity])")
    trace = proctap.trace("-p", vm.pid, "-m", "erlang:gc_major__*", "--spans")
    vm.eval("[garbage_collect(Idle) || _ <- [1, 2, 3]]")
    spans = trace.stop().of("span", lambda span: span["args"]["process"] == idle)
    assert [(span["name"], list(span["args"])) for span in spans] == [
        ("gc_major", ["process", "need", "reclaimed"])] * 3


def test_a_ports_life(proctap, beam):
    vm = beam.start()
    me = vm.eval("self()")
    trace = proctap.trace("-p", vm.pid, "-m", "erlang:port__*")
    port = vm.eval("""Port = open_port({spawn, "cat"}, []), port_command(Port, "x"),
                      receive {Port, _} -> port_close(Port) end, Port""")
    args = {"process": me, "port": port, "port_name": "cat"}
    assert about(trace.stop(), "port", port) == [
        ("port__open", args),
        ("port__command", {**args, "command_type": "command"}),
        ("port__exit", {**args, "reason": "normal"}),
    ]


def test_dyntrace_fires_a_marker(proctap, beam):
    vm = beam.start()
    me = vm.eval("self()")
    trace = proctap.trace("-p", vm.pid, "-m", "erlang:user_trace__i4s4")
    assert vm.eval('dyntrace:p(7, "order")') == "true"
    args = trace.stop().one("marker")["args"]
    assert (args["process"], args["i1"], args["s1"], args["s2"]) == (me, 7, "order", None)
