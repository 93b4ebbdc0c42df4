"""--failed-execs."""

import os
import re
import subprocess
import sys

import pytest

from harness import need

pytestmark = pytest.mark.usefixtures("root")


@pytest.fixture
def script(workdir):
    def write(name, text, mode=0o755):
        path = workdir / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(text.encode())
        path.chmod(mode)
        return path
    return write


@pytest.fixture
def search_path(workdir):
    return "PATH=" + ":".join(str(workdir / name) for name in "abc")


def failures(events):
    return [(each["filename"], each["error"]) for each in events.of("exec_failed")]


def test_three_ways_in_which_make_exits_127(proctap, script, workdir):
    script("interpreter.sh", "#!/no/such/shell\n")
    script("crlf.sh", "#!/bin/sh\r\nexit 0\r\n")
    script("Makefile", "all: a b c\na:\n\t./interpreter.sh one\nb:\n\t./crlf.sh\n"
           "c:\n\tenv no-such-tool -x\n")
    events = proctap.record("--failed-execs", "--", need("make"), "-sk", cwd=workdir, status=2)
    assert failures(events) == [(name, "ENOENT")
                                for name in ("./interpreter.sh", "./crlf.sh", "no-such-tool")]
    first = events.of("exec_failed")[0]
    assert (first["argv"], first["cwd"]) == (["./interpreter.sh", "one"], str(workdir))
    assert events.of(pid=first["pid"]).values("type") == ["fork", "exec_failed", "exit"]
    assert events.of("warning").values("cause") == [
        "./interpreter.sh cannot start: its interpreter /no/such/shell is missing",
        "./crlf.sh cannot start: its #! line ends in CRLF"]


def test_an_interpreter_that_is_there_is_not_called_missing(proctap, script):
    inner = script("inner", "#! /no/such/shell -e\n")
    outer = script("outer", f"#!{inner}\n")
    events = proctap.record("--failed-execs", "--", "sh", "-c", f"{outer}; {inner}; exit 0")
    assert failures(events) == [(str(outer), "ENOENT"), (str(inner), "ENOENT")]
    assert events.one("warning")["cause"] == (
        f"{inner} cannot start: its interpreter /no/such/shell is missing")


@pytest.mark.parametrize("program", ["erl", "/no/erl"])
def test_a_command_line_that_is_taken_for_a_file_is_redacted(proctap, search_path, program):
    events = proctap.record("--failed-execs", "--", "env", search_path,
                            f"{program} -setcookie s3cret -noshell", status=127)
    assert failures(events) == [(f"{program} -setcookie  -noshell", "ENOENT")]


@pytest.mark.parametrize("text, mode, status, expected", [
    (None, 0, 127, [("tool", "ENOENT")]),
    ("#!/bin/sh\n", 0o755, 0, []),
    ("#!/bin/sh\n", 0o644, 126, [("{}", "EACCES")]),
    ("#!/no/such/shell\n", 0o755, 127, [("{}", "ENOENT")]),
    ("exit 3\n", 0o755, 3, [("{}", "ENOEXEC")]),
])
def test_a_search_along_path(proctap, script, search_path, text, mode, status, expected):
    tool = script("b/tool", text, mode) if text else None
    events = proctap.record("--failed-execs", "--", "env", search_path, "tool", status=status)
    assert failures(events) == [(name.format(tool), error) for name, error in expected]


def test_a_search_that_ends_in_a_program_which_is_no_target(proctap, programs, script, search_path,
                                                            children, unique_name):
    env = programs.copy(need("env"), unique_name)
    programs.copy(need("true"), "c/tool")
    trace = proctap.trace("--failed-execs", "--exe", env)
    assert children.start(env, search_path, "tool").wait() == 0
    trace.wait_for("untracked")
    assert failures(trace.stop()) == []


def test_a_process_that_lives_on_after_its_failures(proctap, children):
    code = ("import os\nprint('ready', flush=True); input()\n"
            "for name in '/no/one', '/no/two':\n"
            "    try: os.execv(name, ['x', '-setcookie', 'secret', 'y' * 9000, 'z' * 9000])\n"
            "    except OSError: pass\ninput()")
    process = children.start(sys.executable, "-c", code)
    process.read_line()
    trace = proctap.trace("--failed-execs", "--max-argv", "10K", "-p", process.pid)
    process.send("")
    last = trace.wait_for("exec_failed", nth=2)
    assert failures(trace.events) == [("/no/one", "ENOENT"), ("/no/two", "ENOENT")]
    assert last["argv"] == ["x", "-setcookie", "", "y" * 9000, "z" * (10240 - 9001 - 20)]
    assert last["partial"] == {"argv": "truncated"}


@pytest.mark.kernel
@pytest.mark.portable
def test_execveat_and_wild_pointers(proctap, programs, script, workdir):
    program = programs.build("starts.c", text="""
        #define _GNU_SOURCE
        #include <fcntl.h>
        #include <sys/syscall.h>
        #include <unistd.h>
        int main(void) {
          char word[] = "word", *argv[] = {word, word + 4, word + 3, NULL};
          syscall(SYS_execveat, open(".", O_PATH), "missing", argv, NULL, 0);
          syscall(SYS_execveat, open("plain", O_RDONLY), "", argv, NULL, AT_EMPTY_PATH);
          syscall(SYS_execveat, 99, "closed", NULL, NULL, 0);
          syscall(SYS_execveat, AT_FDCWD, "here", argv, NULL, 0);
          syscall(SYS_execve, 8, 8, NULL);
        }""")
    script("plain", "", 0o644)
    events = proctap.record("--failed-execs", "--", program, cwd=workdir)
    assert failures(events) == [(f"{workdir}/missing", "ENOENT"), (f"{workdir}/plain", "EACCES"),
                                ("/dev/fd/99/closed", "EBADF"), ("here", "ENOENT"),
                                (None, "EFAULT")]
    words = ["word", "", "d"]
    assert events.of("exec_failed").values("argv") == [words, words, [], words, None]


@pytest.mark.host_only
def test_against_strace_on_a_configure_script(proctap, script, workdir):
    """It looks for programs that are missing, unusable, and late in PATH."""
    script("bin/unusable", "", 0o644)
    script("bin/crlf", "#!/bin/sh\r\n")
    script("configure.ac", "AC_INIT([p], [1])\nAC_CANONICAL_BUILD\nAC_PROG_CC\nAC_PROG_AWK\n"
           "env absent; env unusable; env crlf; ./bin/crlf; env true\nAC_OUTPUT\n")
    subprocess.run([need("autoconf")], cwd=workdir, check=True)
    for name in "config.guess", "config.sub":
        script(name, "#!/bin/sh\necho x86_64-pc-linux-gnu\n")
    options = dict(cwd=workdir, env={"PATH": f"/no/where:{workdir}/bin:/usr/bin"})
    events = proctap.record("--failed-execs", "--", need("strace"), "-ff", "--seccomp-bpf", "-qq",
                            "-e", "trace=execve,execveat", "-s", 4096, "-o", "calls",
                            "./configure", **options)

    expected, searches_won = set(), 0
    for log in workdir.glob("calls.*"):
        calls = re.findall(r'^execve\("([^"]*)".* = (?:0|-1 (\w+) .*)$', log.read_text(), re.M)
        started = {os.path.basename(path) for path, error in calls if not error}
        failed = {os.path.basename(path) for path, error in calls if error}
        searches_won += len(failed & started)
        for name in failed - started:
            errors = {error for path, error in calls if os.path.basename(path) == name}
            expected.add((int(log.suffix[1:]), name, min(errors)))
    assert searches_won > 0 and {"absent", "unusable", "crlf"} < {name for _, name, _ in expected}
    assert sorted(expected) == sorted((each["pid"], os.path.basename(each["filename"]),
                                       each["error"]) for each in events.of("exec_failed"))
