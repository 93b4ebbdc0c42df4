"""Holding a launched command with ptrace, --no-hold and --stopped."""

import os
import signal
from pathlib import Path

import pytest

from harness import REPO, is_alive, need, process_status, wait_until
from test_library import installed  # noqa: F401
from test_users import NOBODY, capable  # noqa: F401

FIRST = ["-m", "test:first"]
NEVER = ["-m", "test:never"]  # matches nothing, so the command stays held
LOADED = ["-m", "plugin:loaded"]
STEP = ["-m", "test:step"]


def state_of(pid):
    status = process_status(pid)
    return status["State"][0], int(status["TracerPid"])


@pytest.mark.kernel
@pytest.mark.parametrize("flags", [[], ["-static"]], ids=["dynamic", "static"])
def test_stopped_waits_armed_and_without_a_tracer(proctap, programs, flags):
    program = programs.build("marker.c", *flags)
    trace = proctap.trace("--stopped", *FIRST, "--", program, "exit 7")
    pid = trace.wait_for("stopped")["pid"]
    assert state_of(pid) == ("T", 0)
    assert os.readlink(f"/proc/{pid}/exe") == str(program)
    with open(f"/proc/{pid}/maps") as maps:
        assert "libc.so" not in maps.read()
    assert trace.events.of("attach", file=str(program)) and not trace.events.of("marker")
    os.kill(pid, signal.SIGCONT)
    assert trace.end(status=7).of(pid=pid).values("type") == ["exec", "stopped", "marker", "exit"]


@pytest.mark.host_only
def test_gdb_finds_it_at_its_first_instruction(proctap, children, marker):
    trace = proctap.trace("--stopped", *FIRST, "--", marker, "exit 7")
    pid = trace.wait_for("stopped")["pid"]
    gdb = children.start(
        need("gdb"), "-nx", "-batch", "-p", pid, "-ex", "print (long) $pc", "-ex", "info auxv"
    )
    assert gdb.wait() == 0
    lines = [line.split() for line in gdb.stdout.splitlines()]
    (counter,) = (int(words[-1]) for words in lines if words[:1] == ["$1"])
    (loader,) = (int(words[-1], 16) for words in lines if "AT_BASE" in words)
    with open(f"/proc/{pid}/mem", "rb") as memory:
        memory.seek(loader + 24)  # e_entry
        assert counter == loader + int.from_bytes(memory.read(8), "little")
    os.kill(pid, signal.SIGCONT)
    assert len(trace.end(status=7).of("marker")) == 1


def test_stopped_arms_binary_files_too(proctap, programs, marker):
    plugin = programs.library("plugin.c")
    trace = proctap.trace(
        "--stopped", "--binary", plugin, "-m", "plugin:loaded", "--", marker, f"dlopen {plugin}"
    )
    os.kill(trace.wait_for("stopped")["pid"], signal.SIGCONT)
    assert len(trace.end().of("marker")) == 1


def test_a_stopped_command_that_is_killed(proctap, marker):
    trace = proctap.trace("--stopped", "--", marker)
    os.kill(trace.wait_for("stopped")["pid"], signal.SIGKILL)
    assert trace.end(status=137).one("exit")["signal"] == "SIGKILL"


def test_a_signal_to_proctap_ends_a_stopped_command(proctap, marker):
    trace = proctap.trace("--stopped", "--", marker)
    trace.wait_for("stopped")
    assert trace.stop(status=143).one("exit")["signal"] == "SIGTERM"


def test_a_command_that_fails_before_it_can_be_stopped(proctap, root, workdir):
    script = workdir / "script"
    script.write_text("#!/no/such/interpreter\n")
    script.chmod(0o755)
    run = proctap.run("trace", "--stopped", "--", script)
    assert run.returncode == 127 and str(script) in run.stderr
    assert '"type":"stopped"' not in run.stdout


@pytest.mark.no_sanitizer
def test_a_command_that_the_kernel_kills_inside_its_exec(proctap, root, programs):
    huge = programs.build("huge.c", text="char big[1 << 30]; int main(void) { return big[0]; }")
    # It inherits the limit, which the kernel finds too low only once the old program is gone.
    run = proctap.run("trace", "--stopped", "--", huge, via=["prlimit", f"--data={1 << 29}"])
    assert run.returncode == 128 + signal.SIGSEGV and "SIGSEGV" in run.stdout + run.stderr
    assert '"type":"stopped"' not in run.stdout


def test_no_hold_never_traces_the_command(proctap):
    trace = proctap.trace("--no-hold", *NEVER, "--", "grep", "TracerPid", "/proc/self/status")
    trace.end()
    assert "TracerPid:\t0\n" in trace.stderr


def test_no_hold_loses_nothing_in_the_command_or_in_binary_files(proctap, programs, marker):
    plugin = programs.library("plugin.c")
    options = ["--no-hold", "--binary", plugin, *FIRST, "-m", "plugin:loaded"]
    events = proctap.record(*options, "--", marker, f"dlopen {plugin}")
    assert events.of("marker").values("name") == ["first", "loaded"]


def test_no_hold_arms_other_files_late(proctap, marker):
    trace = proctap.trace("--no-hold", "-m", "test:tick", "--", "env", marker)
    assert trace.wait_for("attach")["late_ns"] > 0
    trace.send("tick 2")
    trace.close_stdin()
    assert len(trace.end().of("marker")) == 2


@pytest.mark.parametrize(
    "scenario, status",
    [
        (["leader-first", "group"], 7),
        (["stampedes", "group", 3], 0),
        (["thread-exec", "/bin/sh", "-c", "exit 9"], 9),
        (["vfork", "/bin/true"], 0),
        (["die", int(signal.SIGUSR1), 0], 128 + signal.SIGUSR1),
        (["die", int(signal.SIGTRAP), 0], 128 + signal.SIGTRAP),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else int(value),
)
def test_a_held_command_behaves_as_ever(proctap, lifecycle, scenario, status):
    events = proctap.record(*NEVER, "--", lifecycle, *scenario, status=status)
    assert len(events.of("exit")) == len(events.of("fork")) + 1


def test_a_held_command_can_be_stopped_and_continued(proctap, marker):
    trace = proctap.trace(*FIRST, *NEVER, "--", "sh", "-c", f"kill -STOP $$; exec {marker}")
    pid = trace.wait_for("exec")["pid"]
    wait_until(lambda: os.kill(pid, signal.SIGCONT) or trace.events.of("marker"), "it to go on")
    trace.close_stdin()
    trace.end()


@pytest.mark.kernel
def test_a_held_command_is_let_go_when_the_trace_ends(proctap, marker):
    trace = proctap.trace(*FIRST, *NEVER, "--count", 1, "--", marker)
    pid = trace.end().one("marker")["pid"]
    wait_until(lambda: state_of(pid) == ("S", 0), "it to wait for input, untraced")
    trace.close_stdin()
    wait_until(lambda: not is_alive(pid), "it to end")


def is_untraced(pid):
    return state_of(pid)[1] == 0


def run_held(proctap, *args, **options):
    """Its `stderr` has what the command has printed."""
    trace = proctap.trace(*args, **options)
    trace.close_stdin()
    trace.end()
    return trace


def let_go(events):
    return events.of("warning", where=lambda event: "--no-hold" in event["hint"]).values("cause")


class TestArming:
    @pytest.mark.parametrize("way", [
        "plain", "handlers", "thread", "blocked-thread", "handlers-blocked",
        pytest.param("memfd", marks=pytest.mark.kernel),
        pytest.param("blocked", marks=[pytest.mark.kernel, pytest.mark.portable])])
    def test_a_library_is_armed_before_its_constructor_unnoticed(self, proctap, programs, way):
        command = programs.build("loads.c"), way, programs.library("plugin.c")
        events = proctap.record(*LOADED, "--", *command)
        assert len(events.of("marker")) == 1
        assert "late_ns" not in events.one("attach") and not events.of("gap")

    @pytest.mark.parametrize("first", ["PROT_READ", "PROT_READ|PROT_EXEC"])
    def test_a_static_program_maps_code_itself(self, proctap, programs, first):
        code = programs.library("code.c", "-Wl,-e,step", text="""#include <sys/sdt.h>
            void step(void) { STAP_PROBE(test, step); }""")
        program = programs.build("mapper.c", "-static", f"-DFIRST=({first})", text="""
            #include <elf.h>
            #include <fcntl.h>
            #include <sys/mman.h>
            int main(int argc, char** argv) {
              char* file = mmap(0, 8192, FIRST, MAP_PRIVATE, open(argv[argc - 1], O_RDONLY), 0);
              if (!(FIRST & PROT_EXEC)) mprotect(file, 8192, PROT_READ | PROT_EXEC);
              ((void (*)(void))(file + ((Elf64_Ehdr*)file)->e_entry))();
            }""")
        events = proctap.record(*STEP, "--", program, code)
        assert len(events.of("marker")) == 1 and not events.of("gap")

    def test_no_stop_is_missed_in_a_crowd(self, proctap, programs):
        loads, plugin = programs.build("loads.c"), programs.library("plugin.c")
        script = f"for i in $(seq 20); do {loads} memfd {plugin} || exit; done"
        events = proctap.record(*LOADED, *NEVER, "--", "sh", "-c", f"({script}) & " * 4 + "wait")
        assert len(events.of("marker")) == 80 and not events.of("gap")

    @pytest.mark.kernel
    def test_a_file_that_had_nothing_to_arm_is_rewritten(self, proctap, programs, marker):
        plugin = programs.library("plugin.c")
        library = programs.library("empty.c", text="int empty;")
        program = programs.build("nothing.c", text="int main(void) { return 0; }")
        script = (f"for i in 1 2; do {marker} 'dlopen {library}'; {program} 'tick 1';"
                  f" cat {plugin} >{library}; cat {marker} >{program}; done")
        events = proctap.record(*LOADED, "-m", "test:tick", *NEVER, "--", "sh", "-c", script)
        assert events.of("marker").values("name") == ["loaded", "tick"]

    def test_system_calls_do_not_stop_it(self, proctap):
        script = """import os, resource
switches = lambda: resource.getrusage(resource.RUSAGE_SELF).ru_nvcsw
before = switches()
for _ in range(5000): os.getppid()
print(switches() - before, "TracerPid:\\t0" in open("/proc/self/status").read())"""
        trace = run_held(proctap, *NEVER, "--", "/usr/bin/python3", "-c", script)
        switches, untraced = trace.stderr.split()[:2]
        assert int(switches) < 50 and untraced == "False"

    def test_each_child_gets_its_own_link_in_time(self, proctap, marker):
        options = ["--scope", "process", "-m", "test:tick", *NEVER]
        events = proctap.record(*options, "--", marker, "fork 2", "fork 2")
        assert len(events.of("marker")) == 4 and not events.of("gap")

    @pytest.mark.host_only
    def test_a_stop_that_fails_is_a_gap(self, proctap, programs):
        """More threads gain code at once than can wait for a frozen proctap."""
        program = programs.build("crowd.c", text="""#include <pthread.h>
            #include <stdio.h>
            #include <sys/mman.h>
            #include <unistd.h>
            enum { THREADS = 4100 };
            pthread_barrier_t all;
            void* change(void* page) {
              pthread_barrier_wait(&all);
              pthread_barrier_wait(&all);
              mprotect(page, 1, PROT_READ | PROT_EXEC);
              fputs("passed\\n", stderr);
              for (;;) pause();
            }
            int main(void) {
              void* page = mmap(0, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
              pthread_attr_t small;
              pthread_attr_init(&small);
              pthread_attr_setstacksize(&small, 1 << 17);
              pthread_attr_setguardsize(&small, 0);
              pthread_barrier_init(&all, 0, THREADS + 1);
              for (int i = 0; i < THREADS; ++i) {
                if (pthread_create(&(pthread_t){0}, &small, change, page)) return 1;
              }
              pthread_barrier_wait(&all);
              fputs("ready\\n", stderr);
              getchar();
              pthread_barrier_wait(&all);
              pause();
            }""")
        trace = proctap.trace(*NEVER, "--", program)
        pid = trace.wait_for("exec")["pid"]
        trace.until(lambda: "ready" in trace.stderr, "its threads to start")
        trace.freeze()
        trace.send("")
        wait_until(lambda: "passed" in trace.stderr, "a thread to miss its stop")
        os.kill(pid, signal.SIGKILL)
        trace.thaw()
        events = trace.end(status=137)
        assert events.of("lost", stage="recursion") and events.of("gap", reason="unwatched")

    def test_a_killed_proctap_leaves_no_thread_stopped(self, proctap, programs):
        """The thread that loads blocks every signal, and proctap never sees its stop."""
        program = programs.build("later.c", text="""#include <dlfcn.h>
            #include <signal.h>
            #include <stdio.h>
            int main(int argc, char** argv) {
              sigset_t all;
              sigfillset(&all);
              sigprocmask(SIG_BLOCK, &all, 0);
              fputs("ready\\n", stderr);
              getchar();
              return fputs(dlopen(argv[argc - 1], RTLD_NOW) ? "loaded" : "failed", stderr) < 0;
            }""")
        trace = proctap.trace(*LOADED, "--", program, programs.library("plugin.c"))
        pid = trace.wait_for("exec")["pid"]
        trace.until(lambda: "ready" in trace.stderr, "it to start")
        trace.freeze()
        trace.send("")
        wait_until(lambda: state_of(pid)[0] == "t", "it to be stopped")
        trace.kill()
        wait_until(lambda: "loaded" in trace.stderr, "it to go on")


class TestWaits:
    @staticmethod
    def outcome(proctap, programs, call, ending):
        trace = run_held(proctap, *NEVER, "--", programs.build("waits.c"), call, ending)
        result, error, milliseconds = trace.stderr.split()[:3]
        return int(result), error, int(milliseconds)

    @pytest.mark.parametrize("call, expected", [
        pytest.param("epoll_wait", (0, "-"), marks=[pytest.mark.kernel, pytest.mark.portable]),
        ("epoll_pwait2", (0, "-")), ("sigtimedwait", (-1, "EAGAIN")),
        ("semtimedop", (-1, "EAGAIN")), ("io_getevents", (0, "-")),
        pytest.param("recv", (-1, "EAGAIN"), marks=pytest.mark.kernel)])
    def test_ignored_signals_neither_end_nor_stretch_one(self, proctap, programs, call, expected):
        """The signals never cease, so a timeout that began afresh at each would never come."""
        result, error, milliseconds = self.outcome(proctap, programs, call, "timeout")
        assert (result, error) == expected and milliseconds >= 590

    @pytest.mark.kernel
    def test_a_signal_that_another_thread_takes(self, proctap, root, programs):
        """SIGCHLD wakes the waiter while the thread that forks is stopped, and either takes it."""
        program = programs.build("rival.c", text="""#include <pthread.h>
            #include <sys/epoll.h>
            #include <sys/wait.h>
            #include <unistd.h>
            void* spawn(void* unused) {
              for (;;) {
                for (int i = 0; i < 4; ++i) if (fork() == 0) _exit(0);
                while (wait(0) > 0) continue;
              }
              return unused;
            }
            int main(void) {
              pthread_create(&(pthread_t){0}, 0, spawn, 0);
              return epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, 500) != 0;
            }""")
        run = proctap.start("trace", "-o", "/dev/null", *NEVER, "--", program)
        assert run.finish() == 0

    @pytest.mark.kernel
    def test_a_repeated_wait_outlasts_the_hold_of_its_process(self, proctap, programs):
        """A clone such as LeakSanitizer's has the process let go."""
        program = programs.build("leaver.c", text="""#define _GNU_SOURCE
            #include <fcntl.h>
            #include <pthread.h>
            #include <signal.h>
            #include <string.h>
            #include <sys/epoll.h>
            #include <sys/syscall.h>
            #include <unistd.h>
            int ends[2];
            void await(const char* file, const char* text) {
              for (char now[4096] = ""; !strstr(now, text); usleep(1000)) {
                const int fd = open(file, O_RDONLY);
                now[read(fd, now, sizeof(now) - 1)] = 0;
                close(fd);
              }
            }
            void* disturb(void* unused) {
              await("/proc/self/stat", ") S ");
              tgkill(getpid(), getpid(), SIGURG);
              await("/proc/self/stat", ") S ");
              if (syscall(SYS_clone, CLONE_UNTRACED, 0, 0, 0, 0) == 0) _exit(0);
              await("/proc/self/status", "TracerPid:\\t0");
              await("/proc/self/stat", ") S ");
              return write(ends[1], "", 1) == 1 ? unused : 0;
            }
            int main(void) {
              struct epoll_event event = {.events = EPOLLIN};
              const int poller = epoll_create1(0);
              if (pipe(ends) || epoll_ctl(poller, EPOLL_CTL_ADD, ends[0], &event)) return 2;
              pthread_create(&(pthread_t){0}, 0, disturb, 0);
              return epoll_wait(poller, &event, 1, 60000) != 1;
            }""")
        assert let_go(proctap.record(*NEVER, "--", program))

    def test_a_wait_that_is_stopped_and_continued_ends_in_time(self, proctap, programs):
        program = programs.build("waiter.c", text="""#include <stdio.h>
            #include <sys/epoll.h>
            int main(void) {
              fputs("ready\\n", stderr);
              return epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, 2000) != 0;
            }""")
        trace = proctap.trace(*NEVER, "--", program)
        pid = trace.wait_for("exec")["pid"]
        trace.until(lambda: "ready" in trace.stderr and state_of(pid)[0] == "S", "it to wait")
        os.kill(pid, signal.SIGSTOP)
        wait_until(lambda: state_of(pid)[0] == "t", "it to stop")
        os.kill(pid, signal.SIGCONT)
        trace.end()

    @pytest.mark.parametrize("call", ["epoll_wait", "recv"])
    def test_a_repeated_wait_gets_its_event(self, proctap, programs, call):
        assert self.outcome(proctap, programs, call, "event")[:2] == (1, "-")

    @pytest.mark.parametrize(
        "call", [pytest.param("epoll_wait", marks=pytest.mark.portable), "sigtimedwait", "recv"])
    def test_a_handled_signal_still_ends_it(self, proctap, programs, call):
        assert self.outcome(proctap, programs, call, "handled")[:2] == (-1, "EINTR")


@pytest.mark.host_only
class TestOtherTracers:
    @pytest.mark.parametrize("flags", [[], ["-static-libasan"]], ids=["shared", "static"])
    def test_leak_sanitizer_works_and_it_is_held_until_then(self, proctap, programs, flags):
        program = programs.build("leaks.c", "-fsanitize=address", "-O0", *flags, text="""
            #include <dlfcn.h>
            #include <pthread.h>
            #include <stdlib.h>
            #include <unistd.h>
            void* idle(void* unused) { pause(); return unused; }
            int main(int argc, char** argv) {
              pthread_create(&(pthread_t){0}, 0, idle, 0);
              for (int i = 0; i < 10; ++i) *(volatile char*)malloc(77) = 0;
              return !dlopen(argv[argc - 1], RTLD_NOW);
            }""")
        script = f"{program} {programs.library('plugin.c')} 2>&1 | grep -o 'Direct leak of .* byte'"
        trace = run_held(proctap, *LOADED, *NEVER, "--", "sh", "-c", script)
        assert len(trace.events.of("marker")) == 1 and "Direct leak" in trace.stderr
        assert [str(program) in cause for cause in let_go(trace.events)] == [True]

    @pytest.mark.parametrize("script, proof", [
        ("strace -f -e trace=exit_group {program} 'exit 7'", "exit_group(7)"),
        ("gdb -nx -batch -ex run --args {program} 'exit 7'", "exited with code 07"),
        ("{program} 'threads 2 1' 'sleep 60000' & until grep -q nanosleep /proc/$!/wchan; do :;"
         " done; gdb -nx -batch -p $! -ex 'info registers pc' -ex kill", ") killed]"),
    ], ids=["strace", "gdb", "gdb-attach"])
    def test_a_debugger_works_and_the_rest_is_held(self, proctap, programs, marker, script, proof):
        need("gdb")
        need("strace")
        plugin = programs.library("plugin.c")
        script = script.format(program=marker) + f"; {marker} 'dlopen {plugin}'"
        trace = run_held(proctap, *LOADED, "--", "sh", "-c", script)
        assert proof in trace.stderr and let_go(trace.events)
        assert len(trace.events.of("marker")) == 1 and "late_ns" not in trace.events.one("attach")

    def test_what_is_loaded_after_letting_go_is_late(self, proctap, programs, marker):
        plugin = programs.library("plugin.c")
        command = need("strace"), "-o", "/dev/null", "sh", "-c", f"{marker}; true"
        trace = proctap.trace(*LOADED, "--", *command)
        trace.send(f"dlopen {plugin}")
        assert trace.wait_for("attach")["late_ns"] > 0
        trace.close_stdin()
        assert trace.end().of("gap", reason="late", file=str(plugin))


@pytest.mark.no_sanitizer
class TestPrivilege:
    @pytest.fixture
    def setuid(self, programs):
        """Prints its effective user, its last argument and a variable."""
        program = programs.build("whoami.c", text="""#include <stdio.h>
            #include <stdlib.h>
            #include <unistd.h>
            int main(int argc, char** argv) {
              return printf("<%d %s %s>", geteuid(), argv[argc - 1], getenv("WORD")) < 0;
            }""")
        os.chown(program, 1, 1)
        program.chmod(0o4755)
        return program

    def test_under_root_it_is_kept_and_held(self, proctap, setuid):
        trace = run_held(proctap, "--user", "nobody", *NEVER, "--", "env", "WORD=b", setuid, "a")
        assert "<1 a b>" in trace.stderr and not let_go(trace.events)

    @pytest.mark.kernel
    def test_without_the_capability_it_is_let_go(self, capable, setuid):  # noqa: F811
        script = f"WORD=b {setuid} a; cd {setuid.parent}; WORD=d ./{setuid.name} c"
        trace = run_held(capable, *NEVER, "--", "sh", "-c", script, **NOBODY)
        assert "<1 a b>" in trace.stderr and "<1 c d>" in trace.stderr
        assert str(setuid) in let_go(trace.events)[0]

    @pytest.mark.parametrize("mode", [0o4755, 0o4111], ids=oct)
    def test_as_the_command_it_is_never_held(self, capable, setuid, mode):  # noqa: F811
        setuid.chmod(mode)
        trace = run_held(capable, *NEVER, "--", setuid, "a", **NOBODY)
        assert "<1 a " in trace.stderr and let_go(trace.events)

    def test_stopped_warns_that_it_is_lost(self, capable, setuid):  # noqa: F811
        trace = capable.trace("--stopped", "--", setuid, "a", **NOBODY)
        os.kill(trace.wait_for("stopped")["pid"], signal.SIGCONT)
        causes = trace.end().of("warning").values("cause")
        assert "<65534 a " in trace.stderr
        assert any(f"{setuid} starts without its privilege" in cause for cause in causes)

    def test_what_counts_is_the_user_of_the_command(self, proctap, setuid):
        os.chown(setuid, 0, 0)
        setuid.chmod(0o4755)
        trace = run_held(proctap, "--user", "nobody", *NEVER, "--", setuid, "a",
                         via=["setpriv", "--bounding-set=-sys_ptrace"])
        assert "<0 a " in trace.stderr and "lose its privilege" in let_go(trace.events)[0]


class TestCopiedCode:
    @pytest.fixture
    def copier(self, programs):
        return programs.build("copier.c")

    @pytest.mark.parametrize("steps", [
        pytest.param("mremap step", marks=[pytest.mark.kernel, pytest.mark.portable]),
        pytest.param("writable step", marks=[pytest.mark.kernel, pytest.mark.portable]),
        "overwrite step", "elsewhere step step", "fork mremap step", "overwrite fork step",
        "writable fork step"])
    def test_it_lives_and_the_copy_is_a_gap(self, proctap, copier, steps):
        trace = run_held(proctap, *STEP, "--", copier, *steps.split())
        assert "alive" in trace.stderr and len(trace.events.of("marker")) == 1
        last = (trace.events.of("fork") or trace.events.of("exec"))[-1]["pid"]
        assert trace.events.of("gap", reason="copied_code", file=str(copier), pid=last)

    @pytest.mark.parametrize("way", ["mremap", "elsewhere"])
    def test_the_entry_of_a_function_is_repaired_too(self, proctap, copier, way):
        trace = run_held(proctap, "-F", f"{copier.name}:step", "--", copier, way, "step")
        assert "alive" in trace.stderr and trace.events.of("gap", reason="copied_code")

    @pytest.mark.host_only
    def test_its_own_change_beside_a_site_is_kept(self, proctap, copier):
        assert "alive" in run_held(proctap, *STEP, "--", copier, "edit", "step").stderr

    @pytest.mark.parametrize("named", [False, True])
    def test_every_run_of_a_script_lives(self, proctap, copier, named):
        script = f"for i in 1 2 3; do sleep 0.2; {copier} mremap step || exit; done"
        options = ["--binary", copier] if named else []
        trace = run_held(proctap, *options, *STEP, "--", "sh", "-c", script)
        assert trace.stderr.count("alive") == 3

    def test_a_copy_after_its_start_up(self, proctap, copier):
        trace = proctap.trace(*STEP, "--", copier, "pause", "mremap", "step")
        pid = trace.wait_for("marker")["pid"]
        trace.until(lambda: state_of(pid)[0] == "S", "it to wait")
        trace.close_stdin()
        assert trace.end().of("gap", reason="copied_code")

    @pytest.mark.parametrize("way", ["mremap", "overwrite"])
    def test_the_copy_outlives_proctap(self, proctap, copier, way):
        trace = proctap.trace(*STEP, "--", copier, way, "pause", "step")
        trace.until(lambda: "ready" in trace.stderr, "it to copy")
        trace.kill()
        trace.close_stdin()
        wait_until(lambda: "alive" in trace.stderr, "it to run the copy")

    def test_its_own_breakpoint_still_kills_it(self, proctap, copier):
        proctap.record(*STEP, "--", copier, "mremap", "trap", status=128 + signal.SIGTRAP)

    def test_a_server_is_let_go_while_its_script_stays_held(self, proctap, copier):
        script = f"{copier} pause && {copier} mremap step"
        trace = proctap.trace(*STEP, "--", "sh", "-c", script)
        server = trace.wait_for("marker")["pid"]
        wait_until(lambda: is_untraced(server), "it to be let go")
        trace.close_stdin()
        assert not let_go(trace.end()) and trace.stderr.count("alive") == 2


@pytest.mark.host_only
@pytest.mark.no_sanitizer
def test_a_sink_that_throws_lets_the_command_go(installed, root, children, programs,  # noqa: F811
                                                marker):
    """The events after `start` and `ready` come while the command is stopped, or about to be."""
    embedder = installed.build(REPO / "tests/e2e/programs/throwing_sink.cpp")
    plugin = programs.library("plugin.c")
    script = f"{marker} 'dlopen {plugin}' && echo done"
    for event in range(3, 7):
        run = children.start(embedder, event, "sh", "-c", script, env=installed.env)
        assert run.read_line() == "done"
        run.until(lambda: "thrown" in run.stderr, "the exception to leave run()")
        # The tracer still exists, but keeps no lease that a writer would wait for.
        run.until(lambda: f" {run.pid} " not in Path("/proc/locks").read_text(), "no lease")
        assert run.finish() == 0
    # At the exec, nobody has yet been told of a command that would wait for a debugger.
    run = children.start(embedder, 3, "echo", "done", env={**installed.env, "STOPPED": "1"})
    assert run.read_line() == "done"
    assert run.finish() == 0 and "thrown" in run.stderr
