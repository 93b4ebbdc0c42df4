"""proctap under the limits that a service manager or a container sets."""

import json
import random
import subprocess
from pathlib import Path

from harness import need

WITHOUT_OPENAT2 = r"""
    // Runs a command as systemd's RestrictSUIDSGID does.
    #include <errno.h>
    #include <linux/filter.h>
    #include <linux/seccomp.h>
    #include <sys/prctl.h>
    #include <sys/syscall.h>
    #include <unistd.h>
    int main(int argc, char** argv) {
      struct sock_filter steps[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
                                    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_openat2, 0, 1),
                                    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
                                    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
      struct sock_fprog filter = {4, steps};
      return argc < 2 || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) ||
             execv(argv[1], argv + 1);
    }"""


def test_a_debug_file_in_a_container_is_found_without_openat2(proctap, programs, workdir, root):
    program = programs.build("waiting.c", "-static", "-Wl,--build-id=0xabcdef02", text="""
        #include <stdio.h>
        #include <sys/sdt.h>
        int answer = 42;
        int main(void) {
          puts("ready");
          fflush(stdout);
          getchar();
          STAP_PROBE1(test, hit, answer);
        }""")
    subprocess.run([need("objcopy"), "--only-keep-debug", program, workdir / "symbols"], check=True)
    subprocess.run([need("objcopy"), "--strip-all", program], check=True)
    link = workdir / "usr/lib/debug/.build-id/ab/cdef02.debug"
    link.parent.mkdir(parents=True)
    link.symlink_to("/symbols")
    target = programs.start(need("chroot"), workdir, "/waiting")
    trace = proctap.trace("-p", target.pid, "-m", "test:hit",
                          via=[programs.build("confine.c", text=WITHOUT_OPENAT2)])
    target.finish()
    assert trace.end().one("marker")["args"] == {"arg1": 42}


def test_a_lack_of_locked_memory_has_its_own_hint(proctap, target, root):
    """Each user has an allowance for perf's buffers, and a few traces use that up."""
    capabilities = "+bpf,+perfmon,+sys_admin,+sys_ptrace,+dac_read_search"
    via = [need("prlimit"), "--memlock=0:0",
           need("setpriv"), f"--reuid={60000 + random.randrange(4000)}",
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
