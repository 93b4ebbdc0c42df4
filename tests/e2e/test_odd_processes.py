"""Paths beyond the kernel's limit, and threads that no clone makes."""

import subprocess

import pytest

DESCEND = r"""
    // descend DEPTH NAME PROGRAM: links PROGRAM into DEPTH new folders, and runs it there.
    #include <stdlib.h>
    #include <sys/stat.h>
    #include <unistd.h>
    int main(int argc, char** argv) {
      for (int i = 0; argc == 4 && i < atoi(argv[1]); ++i) {
        if (mkdir(argv[2], 0755) || chdir(argv[2])) return 1;
      }
      return link(argv[3], "deep-program") || execl("./deep-program", "x", "exit 0", NULL);
    }"""


@pytest.mark.parametrize("depth, size", [
    pytest.param(25, 200, marks=pytest.mark.kernel), (17, 255), (1100, 3)])
def test_a_path_that_is_cut_keeps_its_start(proctap, programs, marker, workdir, depth, size):
    descend, name = programs.build("descend.c", text=DESCEND), "d" * size
    try:
        events = proctap.record("--exclude-exe", descend, "--", descend, depth, name, marker,
                                cwd=workdir)
    finally:
        subprocess.run(["rm", "-rf", workdir / name], check=True)  # too deep for Python
    execed = events.one("exec")
    assert execed["cwd"] == execed["exe"] == (str(workdir) + f"/{name}" * depth)[:4096]
    assert execed["partial"] == {"cwd": "truncated", "exe": "truncated"}


def test_an_executable_whose_path_is_cut_still_has_its_name(proctap, programs, marker, workdir):
    descend = programs.build("descend.c", text=DESCEND)
    events = proctap.record("--exclude-exe", "deep-program", "--", descend, 25, "d" * 200, marker,
                            cwd=workdir)
    assert events.one("untracked")["reason"] == "executable is excluded"


@pytest.mark.kernel
def test_the_threads_of_io_uring_have_starts(proctap, programs):
    program = programs.build("uring.c", text="""
        #include <linux/io_uring.h>
        #include <sys/syscall.h>
        #include <unistd.h>
        int main(void) {
          struct io_uring_params first = {.flags = IORING_SETUP_SQPOLL}, second = first;
          return syscall(SYS_io_uring_setup, 4, &first) < 0 ||
                 syscall(SYS_io_uring_setup, 4, &second) < 0;
        }""")
    events = proctap.record("--threads", "--", program)
    starts = events.of("thread_start", ptid=events.one("exec")["pid"]).values("tid")
    assert len(starts) == 2 and sorted(events.of("thread_exit").values("tid")) == sorted(starts)
