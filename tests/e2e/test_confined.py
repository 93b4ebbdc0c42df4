"""proctap under the limits that a service manager or a container sets."""

import json
import os
import subprocess
from pathlib import Path

from harness import need


def test_a_lack_of_locked_memory_has_its_own_hint(proctap, target, root):
    """Each user has an allowance for perf's buffers, and a few traces use that up."""
    capabilities = "+bpf,+perfmon,+sys_admin,+sys_ptrace,+dac_read_search"
    via = [need("prlimit"), "--memlock=0:0",
           need("setpriv"), f"--reuid={60000 + os.getpid() % 4000}",
           f"--inh-caps={capabilities}", f"--ambient-caps={capabilities}"]
    allowance = int(Path("/proc/sys/kernel/perf_event_mlock_kb").read_text())
    for _ in range(allowance // 132 + 1):
        trace = proctap.trace("-p", target.pid, "-m", "test:tick", via=via)
    assert "locked memory" in trace.stderr and "CAP_SYS_ADMIN" not in trace.stderr
    checks = json.loads(proctap.run("doctor", "--json", via=via).stdout)["checks"]
    (check,) = (check for check in checks if check["name"] == "libraries")
    assert check["verdict"] == "limited" and "ulimit -l" in check["remedy"]


def test_wait_is_suggested_only_where_it_would_help(proctap, programs, root):
    plain = programs.build("plain.c", "-static", text="""
        #include <unistd.h>
        char byte;
        int main(void) { return write(1, "ready\\n", 6) < 0 || read(0, &byte, 1) < 0; }""")
    subprocess.run([need("objcopy"), "-R", ".note.stapsdt", plain], check=True)
    hint = proctap.record("-m", "none:such", "--", plain).one("warning")["hint"]
    assert "-p" not in hint and "--wait" not in hint
    run = proctap.run("trace", "-m", "none:such", "-p", programs.start(plain).pid)
    assert "--wait" in run.stderr
