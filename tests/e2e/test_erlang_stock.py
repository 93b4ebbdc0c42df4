"""The driver markers of an Erlang VM that has none, from probes on its drivers' callbacks."""

import collections
import json
import os
import re
import secrets
import socket
import struct
import subprocess

import pytest

from harness import children_of, need
from harness.beam import Beam
from tour import DRIVER_FLAGS, DRIVERS, TOUR, assert_same_tour, build_tour, take_tour, tour_in

pytestmark = pytest.mark.otp

LISTEN = "element(2, gen_tcp:listen(0, [{ip, loopback}]))"
# Every built-in driver that needs no terminal: sockets, a port program, and a file in memory.
BUILT_IN = """
    Options = [binary, {ip, loopback}, {active, false}],
    {ok, L} = gen_tcp:listen(0, Options), {ok, N} = inet:port(L),
    {ok, C} = gen_tcp:connect({127, 0, 0, 1}, N, Options), {ok, S} = gen_tcp:accept(L),
    ok = gen_tcp:send(C, <<"hello">>), {ok, _} = gen_tcp:recv(S, 5),
    {error, timeout} = gen_tcp:recv(S, 1, 1),
    {ok, U} = gen_udp:open(0, Options), {ok, UN} = inet:port(U),
    ok = gen_udp:send(U, {127, 0, 0, 1}, UN, <<"abc">>), {ok, _} = gen_udp:recv(U, 0),
    Cat = open_port({spawn, "cat"}, []), port_command(Cat, "abcd"), receive {Cat, _} -> ok end,
    {ok, Ram} = file:open("x", [ram, read]), ok = file:close(Ram),
    [port_close(Each) || Each <- [C, S, L, U, Cat]],
    [self(), C, S, U, Cat]
"""


def ids_in(printed):
    return printed.strip("[]").split(",")


def binaries(paths):
    return [word for path in paths for word in ("--binary", path)]


@pytest.mark.kernel
@pytest.mark.portable
def test_all_15_with_exact_arguments(proctap, stock_beam, programs, workdir):
    drivers = build_tour(programs)
    vm = stock_beam.start(cwd=workdir)
    trace = proctap.trace("-p", vm.pid, "-m", DRIVERS, *binaries(drivers))
    expected = take_tour(vm)
    events = trace.stop()
    assert_same_tour(tour_in(events), expected)
    assert len(events.summary["hits"]) == 15
    assert not events.of("marker", lambda e: "partial" in e) and not events.of("gap")
    assert {(e["file"], e["via"]) for e in events.of("attach")} == {
        (str(file), "functions") for file in [stock_beam.smp, *drivers]}


@pytest.mark.portable
def test_the_built_in_drivers(proctap, stock_beam):
    vm = stock_beam.start()
    trace = proctap.trace("-p", vm.pid, "-m", DRIVERS)
    me, client, server, udp, cat = ids_in(vm.eval(BUILT_IN))
    trace.wait_for("marker", name="driver__stop_select", nth=6)
    hits = trace.stop().of("marker")
    assert not hits.of(where=lambda e: "partial" in e and e["name"] != "driver__stop_select")
    # Drivers share this callback, so the VM's stack may leave its name open, but never wrong.
    closed = collections.Counter(hits.of(name="driver__stop_select").values("args.name"))
    assert closed["tcp_inet"] > 0 and set(closed - collections.Counter(
        tcp_inet=3, udp_inet=1, spawn=2)) <= {None}

    def calls(suffix, port):
        return hits.of(where=lambda e: e["args"].get("port") == port,
                       name=f"driver__{suffix}").values("args")

    for port, driver in [(client, "tcp_inet"), (udp, "udp_inet"), (cat, "spawn")]:
        life = [{"process": me, "name": driver, "port": port}]
        assert (calls("start", port), calls("stop", port)) == (life, life)
    assert calls("start", server) == []  # accepted, and not opened
    on_server = {"process": me, "port": server, "port_name": "tcp_inet"}
    assert calls("timeout", server) == [on_server]
    assert calls("output", cat) + calls("outputv", cat) == [
        {"process": me, "port": cat, "port_name": "cat", "bytes": 4}]
    (sent,) = calls("outputv", client)
    assert sent["process"] == me and 5 <= sent["bytes"] < 64  # later releases add a header


@pytest.mark.portable
@pytest.mark.parametrize("flags", ["", "+P 1024 +Q 1024", "+P 3000000 +Q 500000"])
def test_ids_are_spelt_as_the_vm_prints_them(proctap, stock_beam, flags):
    vm = stock_beam.start(*flags.split())
    vm.eval(f"logger:set_primary_config(level, none), port_close({LISTEN}),"
            "erts_debug:set_internal_state(available_internal_state, true)")
    trace = proctap.trace("-p", vm.pid, "-m", "erlang:driver__start")
    # Each jump takes both counters beyond a table's size, a pid's number, or 32 bits.
    printed = vm.eval(f"""
        Me = self(),
        Open = fun() -> P = spawn(fun() -> Me ! {{self(), {LISTEN}}} end),
                        receive {{P, Port}} -> [P, Port] end end,
        [begin [erts_debug:set_internal_state(Next, N) || Next <- [next_pid, next_port]],
               [Open() || _ <- lists:seq(1, 12)] end
         || N <- [500, 32760, 1048570, 100000000, 268435450, 1 bsl 40 + 12345, 1 bsl 58]]""")
    opened = re.findall(r"(<0\.\d+\.\d+>),(#Port<0\.\d+>)", printed)
    assert len(opened) == 7 * 12 and any(not pid.endswith(".0>") for pid, _ in opened)
    starts = trace.stop().of("marker").values("args")
    assert [(args["process"], args["port"]) for args in starts] == opened


if os.environ.get("PROCTAP_TEST_OTP"):  # OTP 25 does not rotate its ids
    def set_cache_line(vm, file, size):
        """Gives the running VM's tables the masks and shifts that a build for cache lines of `size`
        bytes has. It then prints its ids as that build would. 0 makes the masks disagree."""
        symbols = subprocess.check_output([need("readelf"), "-sW", file], text=True)
        with open(f"/proc/{vm.pid}/maps") as maps:
            base = next(int(line.split("-")[0], 16) for line in maps if str(file) in line)
        with open(f"/proc/{vm.pid}/mem", "r+b", buffering=0) as memory:
            for table, limit in ("erts_proc", "process_limit"), ("erts_port", "port_limit"):
                slots = int(vm.eval(f"erlang:system_info({limit})"))
                address = base + int(re.search(rf": (\w+) .* {table}$", symbols, re.M)[1], 16)
                usual = struct.pack("<QQ", slots - 1, slots // 8 - 1)
                address += os.pread(memory.fileno(), 512, address).index(usual) + 8
                in_line = size // 8 or 8
                lines = slots // in_line if size else 1
                os.pwrite(memory.fileno(),
                          struct.pack("<QQII", lines - 1, in_line - 1, in_line.bit_length() - 1,
                                      lines.bit_length() - 1), address)

    @pytest.mark.parametrize("size", [32, 128, 0])
    def test_ids_follow_the_cache_line_that_the_vm_assumes(proctap, stock_beam, size):
        vm = stock_beam.start()
        ask = "inet:getstat(Socket), [self(), Socket]"
        usual = ids_in(vm.eval(f"Socket = {LISTEN}, {ask}"))
        set_cache_line(vm, stock_beam.smp, size)
        trace = proctap.trace("-p", vm.pid, "-m", "erlang:driver__control")
        printed = ids_in(vm.eval(ask))
        assert printed[0] != usual[0] and printed[1] != usual[1]
        hit = trace.stop().of("marker", lambda e: e["args"]["port_name"] == "tcp_inet")[0]
        assert [hit["args"]["process"], hit["args"]["port"]] == (printed if size else [None, None])
        assert ("partial" in hit) == (size == 0)


def test_data_for_another_node_has_no_process(proctap, stock_beam):
    with socket.create_server(("127.0.0.1", 0)) as free:
        number = free.getsockname()[1]
    flags = f"-setcookie {secrets.token_hex(8)} -start_epmd false -erl_epmd_port {number}".split()
    stock_beam.start("-name", "far@127.0.0.1", *flags, "-kernel", "inet_dist_use_interface",
                     "{127,0,0,1}")
    vm = stock_beam.start("-name", "near@127.0.0.1", *flags, "-dist_listen", "false")
    port = vm.eval("Far = 'far@127.0.0.1', pong = net_adm:ping(Far),"
                   "proplists:get_value(Far, erlang:system_info(dist_ctrl))")
    trace = proctap.trace("-p", vm.pid, "-m", "erlang:driver__outputv", "--where", "bytes > 50000")
    assert vm.eval("rpc:call(Far, erlang, byte_size, [<<0:50000/unit:8>>])") == "50000"
    sent = trace.stop().one("marker")["args"]
    assert (sent["process"], sent["port"]) == (None, port) and sent["bytes"] < 51000


def test_ids_of_a_stripped_vm_can_be_filtered_and_counted_by(proctap, stock_beam):
    subprocess.run([need("strip"), stock_beam.smp], check=True)  # not all are shipped so
    vm = stock_beam.start()
    me, one, other = ids_in(vm.eval(f"A = {LISTEN}, B = {LISTEN}, [self(), A, B]"))
    control = ["-p", vm.pid, "-m", "erlang:driver__control"]
    filtered = proctap.trace(*control, "--where", f"port == '{other}' && process == '{me}'")
    counted = proctap.trace(*control, "--stats", "1h", "--by", "port")
    vm.eval("[inet:getstat(Each) || Each <- [A, B, A, B, A]]")
    assert filtered.stop().of("marker").values("args.port") == [other] * 2
    rows = {row["key"]: row["count"] for row in counted.stop().of("stats") if "key" in row}
    assert (rows[one], rows[other]) == (3, 2)


@pytest.mark.host_only
def test_both_ways_give_the_same_events(proctap, beam, programs, workdir):
    """One build runs one workload twice: with its markers, and with their notes removed.
    docs/erlang.md lists the differences that this allows."""
    drivers = build_tour(programs)

    def record():
        vm = beam.start("+S", "1:1", cwd=workdir)
        trace = proctap.trace("-p", vm.pid, "-m", DRIVERS, *binaries(drivers))
        take_tour(vm)
        ports = ids_in(vm.eval(BUILT_IN))[1:]
        trace.wait_for("marker", lambda e: e["args"].get("port") == ports[-1], name="driver__stop")
        events = trace.stop()
        vm.finish()
        by_port = collections.defaultdict(list)
        for hit in events.of("marker", lambda e: e["args"].get("port") in ports):
            if hit["name"] == "driver__stop":
                del hit["args"]["process"]
            # How often a descriptor is ready depends on timing.
            if hit["name"] != "driver__ready_input":
                by_port[hit["args"]["port"]].append((hit["name"], hit["args"]))
        via = events.one("attach", file=str(beam.smp)).get("via")
        return via, tour_in(events), by_port

    via, marker_tour, marker_ports = record()
    assert via is None
    subprocess.run([need("objcopy"), "-R", ".note.stapsdt", beam.smp], check=True)
    via, tour, ports = record()
    assert via == "functions"
    assert_same_tour(tour, marker_tour)
    assert len({suffix for suffix, _ in tour}) == 15
    assert ports == marker_ports and len(ports) == 4


def test_a_launched_vm_shows_each_driver_from_its_init(proctap, stock_beam, programs, workdir):
    build_tour(programs)
    command = stock_beam.command(" ".join(TOUR.split()))
    events = proctap.record("-m", DRIVERS, "--", *command, cwd=workdir)
    names = events.of("marker", name="driver__init").values("args.name")
    assert {"tcp_inet", "udp_inet"} <= set(names) and None not in names
    # The hold ends after a second, which a busy machine may need to get this far.
    for driver in ("tour", "tour_v"):
        assert driver in names or events.of("gap", file=str(workdir / f"{driver}.so"))


def test_a_driver_that_is_loaded_later_is_armed_with_a_gap(proctap, stock_beam, programs, workdir):
    driver = programs.library("odd_drv.c", *DRIVER_FLAGS, name="odd.so")
    vm = stock_beam.start(cwd=workdir)
    trace = proctap.trace("-p", vm.pid, "-m", DRIVERS)
    vm.eval('ok = erl_ddll:load(".", odd)')
    trace.wait_for("attach", file=str(driver))
    # All its ports have the same data, and it calls `output` and `timeout` itself.
    me, *ports = ids_in(vm.eval("""
        Ports = [open_port({spawn_driver, "odd"}, []) || _ <- [1, 2, 3]],
        [port_control(P, 2, "ab") || P <- Ports], [port_command(P, "abc") || P <- Ports],
        [port_close(P) || P <- Ports], [self() | Ports]"""))
    events = trace.stop()
    hits = events.of("marker", lambda e: "odd" in e["args"].values() or "partial" in e)
    assert [(e["name"], e["args"]["process"], e["args"]["port"]) for e in hits] == [
        (f"driver__{suffix}", me, port)
        for suffix in ("start", "control", "output", "stop") for port in ports]
    assert events.one("gap", file=str(driver))["reason"] == "late"


@pytest.mark.parametrize("flag, cause", [
    ("-DTWO_ROLES", "timeout of odd cannot be probed: one function is both timeout and flush"),
    ("-DFILLED_LATER", "fills in its table of callbacks only when it is loaded"),
    ("-DSET_LATER=1", "may set callbacks when it is loaded, and those are not probed"),
])
def test_a_callback_that_cannot_be_known_is_a_gap(proctap, stock_beam, programs, workdir, flag,
                                                  cause):
    driver = programs.library("odd_drv.c", *DRIVER_FLAGS, flag, "-O0", name="odd.so")
    vm = stock_beam.start(cwd=workdir)
    vm.eval('ok = erl_ddll:load(".", odd)')
    events = proctap.trace("-p", vm.pid, "-m", DRIVERS).stop()
    assert cause in events.of("gap", file=str(driver), reason="refused")[0]["detail"]
    assert cause in proctap.run("list", driver).stderr


@pytest.mark.parametrize("command", ["trace", "collect"])
def test_vms_of_both_kinds_by_their_path(proctap, stock_beam, beam, programs, workdir, command):
    """Both load one driver, which is armed for all processes. Real markers win in their VM."""
    drivers = build_tour(programs)
    trace = proctap.trace("--exe", stock_beam.smp, "--exe", beam.smp, "-m", DRIVERS,
                          *binaries(drivers), command=command)
    vms = [each.start(cwd=workdir) for each in (stock_beam, beam)]
    tours = [take_tour(vm) for vm in vms]
    events = trace.stop()
    for vm, expected in zip(vms, tours):
        assert_same_tour(tour_in(events.of(pid=vm.pid)), expected)
        assert events.of("marker", lambda e: e["args"]["name"] == "tcp_inet", name="driver__init",
                         pid=vm.pid)


def test_a_vm_in_a_container(proctap, stock_beam, children, workdir):
    """Its file is on an overlay that only its own mount namespace has."""
    script = """mount -t tmpfs none "$1" && cd "$1" && mkdir upper work root &&
        mount -t overlay -o "lowerdir=$2,upperdir=upper,workdir=work" overlay root &&
        shift 2 && exec "$PWD/root/erl" "$@" """
    (workdir / "scratch").mkdir()
    evaluate = f'io:format("ready~n"), io:get_line(""), io:format("~p~n", [[self(), {LISTEN}]])'
    container = children.start("unshare", "--mount", "--pid", "--fork", "--kill-child", "sh", "-c",
                               script, "-", workdir / "scratch", stock_beam.folder,
                               *stock_beam.command(evaluate)[1:])
    assert container.read_line() == "ready"
    (pid,) = children_of(container.pid)
    trace = proctap.trace("-p", pid, "-m", "erlang:driver__start")
    me, port = ids_in(container.ask("go"))
    assert trace.end().one("marker", ns_pid=1)["args"] == {
        "process": me, "name": "tcp_inet", "port": port}


def test_list_shows_what_stands_in(proctap, stock_beam):
    result = proctap.run("list", "--json", stock_beam.smp)
    markers = map(json.loads, result.stdout.splitlines())
    listed = {f"{each['provider']}:{each['name']}": each for each in markers}
    control = listed["erlang:driver__control"]
    assert control["signature"] == "process:str, port:str, port_name:str, command:int, bytes:int"
    assert control["via"] == "functions" and listed["beam:callback"]["span"] == "callback"
    assert "cannot be probed" not in result.stderr
    assert "--with-dynamic-trace=systemtap" in result.stderr


def test_other_markers_keep_their_hint(proctap, root, stock_beam):
    vm = stock_beam.start()
    run = proctap.run("trace", "-p", vm.pid, "-m", DRIVERS, "-m", "erlang:message__*")
    assert run.returncode == 1
    assert "erlang:message__*" in run.stderr and "--with-dynamic-trace=systemtap" in run.stderr
    warnings = proctap.trace("-p", vm.pid, "-m", "erlang:*").stop().of("warning")
    assert any("'erlang:*' chooses only those of its drivers" in e["cause"] for e in warnings)


def later_release(image):
    return re.sub(rb"Erlang/OTP \d\d(?=[^\0]*\[erts-)", b"Erlang/OTP 99", image)


def debug_build(image):
    return re.sub(rb"(?<=\[erts-)[^\0]{17}", b"][debug-compiled]", image)


def other_layout(image):
    """The function that gives a port's caller now has the code that gives its id."""
    return (image.replace(b"driver_caller\0", b"driver_cellar\0")
            .replace(b"driver_mk_port\0", b"driver_caller\0\0"))


@pytest.mark.parametrize("change, cause", [
    (later_release, "it is OTP 99, and this proctap knows 25 to"),
    (debug_build, "it is a debug build of OTP"),
    (other_layout, "its ports are not laid out as"),
])
def test_a_build_that_does_not_fit_is_refused_by_name(proctap, root, stock_beam, change, cause):
    stock_beam.smp.write_bytes(change(stock_beam.smp.read_bytes()))
    vm = stock_beam.start()
    for pattern in (DRIVERS, "beam:callback", "beam:io"):
        run = proctap.run("trace", "-p", vm.pid, "-m", pattern)
        assert run.returncode == 1 and cause in run.stderr
    assert cause in proctap.run("list", stock_beam.smp).stderr
    events = proctap.trace("--exe", stock_beam.smp, "-m", DRIVERS).stop()
    assert cause in events.of("gap", reason="refused")[0]["detail"] and not events.of("attach")


@pytest.mark.host_only
@pytest.mark.parametrize("order", [1, -1], ids=["copy first", "copy last"])
def test_vms_with_equal_extents_keep_their_own_layouts(proctap, beam, children, programs, workdir,
                                                       order):
    """One build with its markers, without them, and as a refused release. All load one driver."""
    plain, refused = (Beam(workdir / name, children) for name in ("plain", "refused"))
    subprocess.run([need("objcopy"), "-R", ".note.stapsdt", plain.smp], check=True)
    refused.smp.write_bytes(later_release(plain.smp.read_bytes()))
    drivers = build_tour(programs)
    vms = {each: each.start(cwd=workdir) for each in [plain, beam, refused][::order]}
    trace = proctap.trace(*(word for vm in vms.values() for word in ("-p", vm.pid)), "-m", DRIVERS,
                          *binaries(drivers))
    tours = {each: take_tour(vm) for each, vm in vms.items()}
    for vm in vms.values():
        vm.eval("gen_udp:open(0, [{ip, loopback}])")
    events = trace.stop()
    for each in plain, beam:
        assert_same_tour(tour_in(events.of(pid=vms[each].pid)), tours[each])
        assert events.of("marker", lambda e: e["args"].get("port_name") == "udp_inet",
                         pid=vms[each].pid)  # a built-in driver
    assert not events.of("marker", pid=vms[refused].pid)
    assert set(events.of("gap").values("file")) == {str(refused.smp)}
