"""beam:io. The truth is the VM's own: inet:getstat, socket:info, and what the other end has."""

import collections
import ipaddress
import json
import os
import socket

import pytest

from harness import wait_until
from recording import report_of

pytestmark = [pytest.mark.host_only, pytest.mark.otp]

LOOPBACK = "{ip, {127,0,0,1}}"


def totals(events, *names):
    """The bytes for each direction and each value of the named arguments."""
    sums = collections.Counter()
    for hit in events.of("marker", provider="beam"):
        sums[tuple(hit["args"][name] for name in ("direction", *names))] += hit["args"]["bytes"]
    return dict(sums)


def of_kind(events, kind):
    return events.of("marker", lambda hit: hit["args"]["kind"] == kind)


def stop(trace):
    events = trace.stop()
    assert not events.of("gap") and events.summary["lost"] == 0
    assert [hit for hit in events.of("marker") if "partial" in hit] == []
    return events


def octets(vm, port):
    """[received, sent]"""
    return [int(vm.eval(f"element(2, hd(element(2, inet:getstat({port}, [{name}]))))"))
            for name in ("recv_oct", "send_oct")]


def name_of(address):
    return "{}:{}".format(*address)


def receive(connection, size):
    while size:
        size -= len(connection.recv(size)) or pytest.fail("the connection has ended")


def listen(vm, options=""):
    return int(vm.eval(f"""{{ok, Listener}} = gen_tcp:listen(0, [{options} binary, {LOOPBACK},
                                                                 {{active, false}}]),
                           element(2, inet:port(Listener))"""))


@pytest.fixture(params=["stock_beam", "beam"])
def any_beam(request):
    return request.getfixturevalue(request.param)


def test_tcp_agrees_with_getstat(proctap, any_beam):
    """One socket was accepted before the trace, and one in it. The large write is queued, and so
    goes out in pieces."""
    vm = any_beam.start()
    address = "127.0.0.1", listen(vm)
    with socket.create_connection(address) as early:
        me, old = vm.eval("self()"), vm.eval("{ok, Old} = gen_tcp:accept(Listener), Old")
        trace = proctap.trace("-p", vm.pid, "-m", "beam:io")
        with socket.create_connection(address) as late:
            new = vm.eval("{ok, New} = gen_tcp:accept(Listener), New")
            vm.send("{ok, _} = gen_tcp:recv(Old, 11800000), gen_tcp:send(Old, \"thanks\").")
            early.sendall(bytes(11_800_000))
            assert vm.read_line() == "ok"
            owner = vm.eval("""Owner = spawn(timer, sleep, [infinity]),
                               ok = gen_tcp:controlling_process(New, Owner), Owner""")
            vm.send("gen_tcp:send(New, binary:copy(<<7>>, 30000000)).")
            receive(late, 30_000_000)
            receive(early, 6)
            assert vm.read_line() == "ok"
            assert (octets(vm, "Old"), octets(vm, "New")) == ([11_800_000, 6], [0, 30_000_000])
            tcp = of_kind(stop(trace), "tcp")
            assert totals(tcp, "process", "port", "peer", "local") == {
                ("in", me, old, name_of(early.getsockname()), name_of(address)): 11_800_000,
                ("out", me, old, name_of(early.getsockname()), name_of(address)): 6,
                ("out", owner, new, name_of(late.getsockname()), name_of(address)): 30_000_000}


def test_udp_has_the_peer_of_each_datagram(proctap, stock_beam):
    vm = stock_beam.start()
    trace = proctap.trace("-p", vm.pid, "-m", "beam:io")
    port = vm.eval(f"{{ok, Udp}} = gen_udp:open(0, [binary, {LOOPBACK}, {{active, false}}]), Udp")
    address = "127.0.0.1", int(vm.eval("element(2, inet:port(Udp))"))
    expected = {}
    for size in 100, 700:
        with socket.socket(type=socket.SOCK_DGRAM) as peer:
            peer.bind(("127.0.0.1", 0))
            peer.sendto(bytes(size), address)
            vm.eval("""(fun({ok, {Address, Number, Data}}) ->
                           ok = gen_udp:send(Udp, Address, Number, [Data, "!"])
                        end)(gen_udp:recv(Udp, 0))""")
            name = name_of(peer.getsockname())
        expected |= {("in", port, name): size, ("out", port, name): size + 1}
    received, _ = octets(vm, "Udp")
    assert received == 800
    assert totals(of_kind(stop(trace), "udp"), "port", "peer") == expected


def test_ipv6_addresses_are_spelt_as_usual(proctap, stock_beam):
    """The VM has a network of its own, in which every address is local and nothing leaves."""
    addresses = ["::1", "2001:db8::7", "2001:db8:0:1:0:0:0:a0", "2001:0:0:1:0:0:1:1", "2001:db8::",
                 "2001:db8:0:1:20:300:4000:ffff", "2001:0:1:0:1:0:1:0"]
    setup = "ip link set lo up && ip route add local 2001::/16 dev lo && exec \"$@\""
    vm = stock_beam.start(via=["unshare", "--net", "sh", "-c", setup, "sh"])
    trace = proctap.trace("-p", vm.pid, "-m", "beam:io")
    vm.eval(f"""{{ok, Udp}} = gen_udp:open(7, [inet6]),
        [ok = gen_udp:send(Udp, element(2, inet:parse_address(Text)), 65535, "x")
         || Text <- {json.dumps(addresses + ["::ffff:127.0.0.9"])}]""")
    udp = of_kind(stop(trace), "udp")
    assert udp.values("args.peer") == [
        *(f"[{ipaddress.ip_address(text)}]:65535" for text in addresses), "127.0.0.9:65535"]
    assert set(udp.values("args.local")) == {"[::]:7"}


def test_distribution_agrees_with_getstat(proctap, stock_beam):
    """Without epmd: a node that is told its own port takes the others to have the same."""
    with socket.create_server(("127.0.0.1", 0)) as spare:
        number = spare.getsockname()[1]
    flags = f"-setcookie test -start_epmd false -erl_epmd_port {number}".split()
    stock_beam.start(*flags, "-name", "far@127.0.0.1",
                     "-kernel", "inet_dist_use_interface", "{127,0,0,1}")
    vm = stock_beam.start(*flags, "-name", "near@127.0.0.1", "-dist_listen", "false",
                          "-kernel", "net_ticktime", "3600")
    trace = proctap.trace("-p", vm.pid, "-m", "beam:io")
    vm.eval("""30000000 = rpc:call('far@127.0.0.1', erlang, byte_size, [<<0:240000000>>]),
               <<_:5000000/binary>> = rpc:call('far@127.0.0.1', binary, copy, [<<1>>, 5000000]),
               ok""")
    port = vm.eval("[{_, Dist}] = erlang:system_info(dist_ctrl), Dist")
    owner = vm.eval("element(2, erlang:port_info(Dist, connected))")
    before = octets(vm, "Dist")
    tcp = of_kind(stop(trace), "tcp")
    after = octets(vm, "Dist")
    moved = totals(tcp, "port", "peer")
    assert set(moved) == {(way, port, f"127.0.0.1:{number}") for way in ("in", "out")}
    # The far node may send a tick at any time.
    for way, least, most, payload in zip(("in", "out"), before, after, (5_000_000, 30_000_000)):
        assert payload < least <= moved[way, port, f"127.0.0.1:{number}"] <= most
    assert tcp[-1]["args"]["process"] == owner


if os.environ.get("PROCTAP_TEST_OTP") != "trixie":  # only its erlang-base is fetched
    def test_ssl_counts_the_encrypted_bytes_of_the_connections_process(proctap, stock_beam):
        vm = stock_beam.start()
        vm.eval(f"""{{ok, _}} = application:ensure_all_started(ssl),
            logger:set_primary_config(level, none),
            Key = [{{key, {{namedCurve, secp256r1}}}}, {{digest, sha256}}],
            Keys = public_key:pkix_test_data(#{{root => Key, peer => Key}}),
            {{ok, Listener}} = ssl:listen(0, [binary, {LOOPBACK}, {{active, false}} | Keys]),
            {{ok, {{_, Number}}}} = ssl:sockname(Listener),
            spawn(fun() -> {{ok, Raw}} = ssl:transport_accept(Listener),
                           {{ok, Server}} = ssl:handshake(Raw),
                           {{ok, _}} = ssl:recv(Server, 100000),
                           ssl:send(Server, "done"), timer:sleep(infinity) end)""")
        trace = proctap.trace("-p", vm.pid, "-m", "beam:io")
        port = vm.eval("""{ok, Tcp} = gen_tcp:connect({127, 0, 0, 1}, Number, [{active, false}]),
            {ok, Client} = ssl:connect(Tcp, [{verify, verify_none}]),
            ok = ssl:send(Client, <<0:800000>>), {ok, "done"} = ssl:recv(Client, 4), Tcp""")
        owner = vm.eval("element(2, erlang:port_info(Tcp, connected))")
        received, sent = octets(vm, "Tcp")
        assert sent > 100_000 and owner != vm.eval("self()")
        hits = stop(trace).of("marker", lambda hit: hit["args"]["port"] == port)
        assert totals(hits, "process") == {("in", owner): received, ("out", owner): sent}


def test_a_port_program_and_nothing_of_the_vms_own(proctap, stock_beam):
    vm = stock_beam.start()
    me = vm.eval("self()")
    port = vm.eval("""Cat = open_port({spawn, "cat -u"}, [binary]),
        Echo = fun(Size) ->
            port_command(Cat, <<0:Size/unit:8>>),
            (fun Wait(0) -> ok;
                 Wait(Left) -> receive {Cat, {data, Data}} -> Wait(Left - byte_size(Data)) end
             end)(Size)
        end, Echo(1), timer:sleep(1), Cat""")
    before = len(vm.stdout)
    trace = proctap.trace("-p", vm.pid, "-m", "beam:io")
    request = "Echo(300000), [timer:sleep(1) || _ <- lists:seq(1, 20)], erlang:display(x), done"
    vm.send(request + ".")
    wait_until(lambda: "done\n" in vm.stdout[before:], "the answer")
    assert vm.finish() == 0
    events = trace.end()
    moved = totals(events, "kind", "process", "port", "peer")
    assert moved.pop(("in", "pipe", me, port, "cat -u")) == 300_000
    assert moved.pop(("out", "pipe", me, port, "cat -u")) == 300_000
    # The rest is the VM's standard input and output, and modules that it loads.
    rest = {key: size for key, size in moved.items() if not (key[4] or "").endswith(".beam")}
    assert sorted((key[:2], size) for key, size in rest.items()) == [
        (("in", "pipe"), len(request) + 2), (("out", "file"), len("done\n"))]
    assert all(process for _, _, process, _, _ in rest)


def test_the_socket_nif(proctap, stock_beam, workdir):
    vm = stock_beam.start()
    me = vm.eval("self()")
    with (socket.create_server(("127.0.0.1", 0)) as server,
          socket.socket(type=socket.SOCK_DGRAM) as udp,
          socket.create_server(str(workdir / "socket"), family=socket.AF_UNIX)):
        udp.bind(("127.0.0.1", 0))
        address = "#{{family => inet, addr => loopback, port => {}}}".format
        vm.eval(f"""{{ok, Tcp}} = socket:open(inet, stream, tcp),
                    socket:connect(Tcp, {address(server.getsockname()[1])})""")
        trace = proctap.trace("-p", vm.pid, "-m", "beam:io")
        with server.accept()[0] as connection:
            connection.sendall(bytes(5000))
            writer = vm.eval("""{ok, _} = socket:recv(Tcp, 10, [peek]),
                {ok, _} = socket:recv(Tcp, 5000),
                {Writer, Monitor} = spawn_monitor(fun() ->
                    ok = socket:send(Tcp, <<0:800>>), ok = socket:sendmsg(Tcp, #{iov => [<<1, 2>>]})
                end),
                receive {_, Monitor, _, _, normal} -> Writer end""")
            assert vm.eval("""#{counters := #{write_byte := Written}} = socket:info(Tcp),
                              Written""") == "102"
        vm.eval(f"""{{ok, Udp}} = socket:open(inet, dgram, udp),
                    ok = socket:bind(Udp, {address(0)}),
                    ok = socket:sendto(Udp, <<1, 2, 3>>, {address(udp.getsockname()[1])})""")
        sender = udp.recvfrom(10)[1]
        udp.sendto(bytes(40), sender)
        udp.sendto(bytes(500), sender)
        vm.eval(f"""{{ok, _}} = socket:recvfrom(Udp), {{ok, _}} = socket:recvmsg(Udp),
            {{ok, Unix}} = socket:open(local, stream),
            ok = socket:connect(Unix, #{{family => local, path => "{workdir}/socket"}}),
            ok = socket:send(Unix, <<0:72>>)""")
        sockets = stop(trace).of("marker", lambda hit: hit["args"]["kind"] not in ("file", "pipe"))
        assert totals(sockets, "kind", "process", "port", "peer") == {
            ("in", "tcp", me, None, name_of(server.getsockname())): 5000,
            ("out", "tcp", writer, None, name_of(server.getsockname())): 102,
            ("out", "udp", me, None, name_of(udp.getsockname())): 3,
            ("in", "udp", me, None, name_of(udp.getsockname())): 540,
            ("out", "unix", me, None, str(workdir / "socket")): 9}


def test_sendfile_is_output_of_the_socket(proctap, stock_beam, workdir):
    vm = stock_beam.start()
    (workdir / "page").write_bytes(bytes(9000))
    with socket.create_connection(("127.0.0.1", listen(vm))) as client:
        port = vm.eval("{ok, Socket} = gen_tcp:accept(Listener), Socket")
        trace = proctap.trace("-p", vm.pid, "-m", "beam:io")
        assert vm.eval(f'file:sendfile("{workdir}/page", Socket)') == "{ok,9000}"
        assert totals(of_kind(stop(trace), "tcp"), "port", "peer") == {
            ("out", port, name_of(client.getsockname())): 9000}


if os.environ.get("PROCTAP_TEST_OTP") == "29":  # the first release that has these calls
    def test_many_datagrams_in_one_call(proctap, stock_beam):
        vm = stock_beam.start()
        trace = proctap.trace("-p", vm.pid, "-m", "beam:io")
        number = vm.eval("""{ok, Udp} = socket:open(inet, dgram, udp),
            ok = socket:bind(Udp, #{family => inet, addr => loopback, port => 0}),
            {ok, Self} = socket:sockname(Udp),
            [begin
                socket:sendmmsg(Udp, [#{addr => Self, iov => [<<0:Size/unit:8>>]} || Size <- Sizes],
                                [], infinity),
                {ok, _} = socket:recvmmsg(Udp, 8, 0, 0, [], infinity)
             end || Sizes <- [[5], [10, 200, 1000]]],
            maps:get(port, Self)""")
        assert totals(of_kind(stop(trace), "udp"), "peer") == {
            (way, peer): size for way in ("in", "out")
            for peer, size in ((f"127.0.0.1:{number}", 5), (None, 1210))}


def test_the_file_nif(proctap, any_beam, workdir):
    vm = any_beam.start()
    me, old, new = vm.eval("self()"), str(workdir / "old"), str(workdir / "caf\u00e9" / "new")
    os.mkdir(os.path.dirname(new))
    vm.eval(f'{{ok, Old}} = file:open("{old}", [raw, read, write, binary]), ok')
    trace = proctap.trace("-p", vm.pid, "-m", "beam:io")
    vm.eval(f"""ok = file:write(Old, <<0:8000>>), ok = file:write(Old, [<<0:80000>>, <<1:80000>>]),
        ok = file:pwrite(Old, 5, <<"abc">>), {{ok, _}} = file:pread(Old, 20990, 500),
        {{ok, 0}} = file:position(Old, bof), {{ok, _}} = file:read(Old, 300),
        New = <<{",".join(map(str, new.encode()))}>>,
        ok = prim_file:write_file(New, <<0:56>>), {{ok, _}} = prim_file:read_file(New), ok""")
    ours = stop(trace).of("marker", lambda hit: hit["args"]["peer"] in (old, new))
    assert totals(ours, "kind", "process", "port", "peer", "local") == {
        ("out", "file", me, None, old, None): 21_003, ("in", "file", me, None, old, None): 310,
        ("out", "file", me, None, new, None): 7, ("in", "file", me, None, new, None): 7}


def test_a_long_path_keeps_its_start(proctap, stock_beam, workdir):
    vm = stock_beam.start()
    path = str(workdir / ("x" * 200))
    trace = proctap.trace("-p", vm.pid, "-m", "beam:io", "--max-string", 40, "--where", "bytes==77")
    vm.eval(f'file:write_file("{path}", <<0:616>>)')
    hit = trace.stop().one("marker")
    assert (hit["args"]["peer"], hit["partial"]) == (path[:40], {"args.peer": "truncated"})


def test_where_by_and_the_report(proctap, stock_beam, tmp_path):
    vm = stock_beam.start()
    address = "127.0.0.1", listen(vm)
    with socket.create_connection(address) as first, socket.create_connection(address) as second:
        vm.eval("[A, B] = [element(2, gen_tcp:accept(Listener)) || _ <- [1, 2]], ok")
        peers = [name_of(each.getsockname()) for each in (first, second)]
        common = "-p", vm.pid, "-m", "beam:io", "--where"
        chosen = proctap.trace(*common, f'peer=="{peers[1]}"')
        counted = proctap.trace(*common, "kind==tcp", "--stats", "1h", "--by", "peer")
        vm.eval('[ok = gen_tcp:send(Socket, "hello") || Socket <- [A, B, A, A, B]]')
        assert totals(chosen.stop(), "peer") == {("out", peers[1]): 10}
        rows = collections.Counter()
        for row in counted.stop().of("stats"):
            rows[row["key"]] += row["count"]
        assert rows == {peers[0]: 3, peers[1]: 2}
    (row,) = report_of(proctap, chosen.stdout_path)["erlang"]["connections"]
    assert (row["port"], row["peer"], row["bytes_out"]) == (vm.eval("B"), peers[1], 10)


def test_hits_that_are_dropped_are_counted(proctap, stock_beam, workdir):
    vm = stock_beam.start()
    vm.eval(f'{{ok, File}} = file:open("{workdir}/file", [raw, write]), ok')
    trace = proctap.trace("-p", vm.pid, "-m", "beam:io", "--rate-limit", 1, "--where", "bytes==77")
    vm.eval("[ok = file:write(File, <<0:616>>) || _ <- lists:seq(1, 500)], ok")
    hits = trace.stop().summary["hits"]["beam:io"]
    assert hits["written"] + hits["lost"] == 500 and hits["lost"] > 0
