"""-F on private copies of Debian's own programs, which have no markers and are stripped."""

import platform
import socket
import subprocess

import pytest

from harness import need, wait_until

pytestmark = pytest.mark.host_only


def test_the_lines_that_bash_reads(proctap, programs, children, workdir):
    bash = children.start(programs.copy("/bin/bash"), "--norc", "-i",
                          env={"HISTFILE": "", "HOME": str(workdir)})
    assert bash.ask("echo up") == "up"
    trace = proctap.trace("-p", bash.pid, "-F", "bash:readline() -> str")
    # bash may be waiting in a call that began before the trace.
    assert bash.ask("echo first") == "first"
    assert bash.ask("echo 'grüße' | cat") == "grüße"
    assert bash.ask("echo last") == "last"
    spans = trace.stop().of("span", lambda span: not span.get("unfinished"))
    assert spans.values("args.result")[-2:] == ["echo 'grüße' | cat", "echo last"]
    assert set(spans.values("module")) == {"bash"}


def test_the_plain_text_that_curl_encrypts(proctap, programs, children, workdir):
    subprocess.run([need("openssl"), "req", "-x509", "-newkey", "ec", "-pkeyopt",
                    "ec_paramgen_curve:P-256", "-nodes", "-subj", "/CN=test", "-keyout", "key",
                    "-out", "cert"], cwd=workdir, check=True, capture_output=True)
    server = children.start("openssl", "s_server", "-accept", "127.0.0.1:0", "-www", "-key", "key",
                            "-cert", "cert", cwd=workdir)
    while not (line := server.read_line()).startswith("ACCEPT"):
        continue
    address = line.split()[1]
    library = programs.copy(f"/usr/lib/{platform.machine()}-linux-gnu/libssl.so.3")
    events = proctap.record(
        "-F", "libssl*:SSL_write(ssl:ptr, data:str[size], size:int) -> int", "--",
        "env", f"LD_LIBRARY_PATH={workdir}", programs.copy(need("curl")), "-q", "-sk", "--noproxy",
        "*", "-o", "/dev/null", "-A", "tester", f"https://{address}/secret")
    request = (f"GET /secret HTTP/1.1\r\nHost: {address}\r\nUser-Agent: tester\r\n"
               "Accept: */*\r\n\r\n")
    args = events.one("span")["args"]
    assert (args["data"], args["size"], args["result"]) == (request, len(request), len(request))
    assert set(events.of("attach").values("file")) == {str(library)}


def test_the_latency_of_a_redis_command(proctap, programs, children, workdir):
    path = workdir / "socket"
    server = children.start(programs.copy(need("redis-server")), "--port", 0, "--unixsocket", path,
                            "--save", "", "--enable-debug-command", "yes", cwd=workdir)
    wait_until(lambda: "ready to accept" in server.stdout.lower(), "redis to listen")
    # The second argument of lookupKey is an object, with its text after 8 bytes.
    trace = proctap.trace("-p", server.pid, "-F", "redis-server:debugCommand -> void",
                          "-F", "redis-server:lookupKey(key:str = *(arg2 + 8))")
    with socket.socket(socket.AF_UNIX) as client:
        client.connect(str(path))
        replies = client.makefile("rb")
        client.sendall(b"GET colour\r\nDEBUG SLEEP 0.05\r\nSLOWLOG GET 1\r\n")
        lines = [replies.readline() for _ in range(7)]
    events = trace.stop()
    assert lines[:2] == [b"$-1\r\n", b"+OK\r\n"]
    assert events.one("marker")["args"] == {"key": "colour"}
    by_redis_ns = (int(lines[6][1:]) + 1) * 1000
    assert 50_000_000 <= events.one("span", name="debugCommand")["duration_ns"] <= by_redis_ns
