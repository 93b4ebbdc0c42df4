"""beam:io reads the kernel's own records of a socket and a file, which differ between kernels.
Linux 6.1 takes long to remove its probes, so there is one trace."""

import socket

import pytest


@pytest.mark.kernel
def test_a_socket_and_a_file_are_named(proctap, stock_beam, workdir):
    vm = stock_beam.start()
    with socket.create_server(("127.0.0.1", 0)) as server:
        number = server.getsockname()[1]
        me = vm.eval("self()")
        port = vm.eval(f"""{{ok, File}} = file:open("{workdir}/file", [raw, write]),
            {{ok, Tcp}} = gen_tcp:connect({{127, 0, 0, 1}}, {number}, [{{active, false}}]), Tcp""")
        connection, (_, own) = server.accept()
        with connection:
            trace = proctap.trace("-p", vm.pid, "-m", "beam:io")
            connection.sendall(b"hello")
            vm.eval("""{ok, _} = gen_tcp:recv(Tcp, 5), ok = gen_tcp:send(Tcp, "abc"),
                       file:write(File, "1234567")""")
            events = trace.stop()
    tcp = {"kind": "tcp", "process": me, "port": port, "peer": f"127.0.0.1:{number}",
           "local": f"127.0.0.1:{own}"}
    file = {"kind": "file", "process": me, "port": None, "peer": f"{workdir}/file", "local": None}
    ours = events.of("marker", lambda hit: hit["args"]["peer"] in (tcp["peer"], file["peer"]))
    assert ours.values("args") == [{"direction": "in", "bytes": 5, **tcp},
                                   {"direction": "out", "bytes": 3, **tcp},
                                   {"direction": "out", "bytes": 7, **file}]
    assert not events.of("gap")
