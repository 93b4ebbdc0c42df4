"""A real Erlang VM, with markers or as it is shipped."""

import functools
import os
import shutil
import subprocess
from pathlib import Path
from typing import Any, Iterable

from .children import Child, Children
from .settings import REPO

# Few threads, and none that spins while it has nothing to do.
QUIET_FLAGS = "-noshell +S 2:2 +SDcpu 1:1 +SDio 1 +sbwt none +sbwtdcpu none +sbwtdio none".split()

_EVALUATOR = """
    io:format("ready~n"),
    Loop = fun Loop(Bindings) ->
        case io:get_line("") of
            eof -> halt();
            Line ->
                {ok, Tokens, _} = erl_scan:string(Line),
                {ok, Expressions} = erl_parse:parse_exprs(Tokens),
                {value, Value, Next} = erl_eval:exprs(Expressions, Bindings),
                io:format("~0p~n", [Value]),
                Loop(Next)
        end
    end,
    Loop(erl_eval:new_bindings()).
"""


@functools.cache
def _built(variant: str) -> Path:
    if variant == "plain" and "PROCTAP_TEST_BEAM" in os.environ:
        return Path(os.environ["PROCTAP_TEST_BEAM"])
    return Path(subprocess.check_output([REPO / "scripts/build-beam", variant], text=True).strip())


class Vm(Child):
    def eval(self, expressions: str) -> str:
        """Evaluates Erlang expressions, given without the full stop, and returns the last one's
        value as printed. All calls run in one Erlang process, and variables stay bound."""
        return self.ask(" ".join(expressions.split("\n")) + ".")


class Beam:
    """A private copy of what scripts/build-beam built or, for `stock`, of a VM without markers."""

    def __init__(self, folder: Path, children: Children, variant: str = "plain") -> None:
        if variant == "stock":
            release = os.environ.get("PROCTAP_TEST_OTP") or "installed"
            subprocess.run([REPO / "scripts/copy-beam", folder, release], check=True)
        else:
            shutil.copytree(_built(variant), folder, symlinks=True)
        self.folder = folder
        self.erl = folder / "erl"
        (self.smp,) = folder.glob("beam*.smp")
        self._children = children

    def command(self, expressions: str, *flags: str) -> list[str]:
        """A command line that evaluates `expressions` and halts."""
        return [str(self.erl), *QUIET_FLAGS, *flags, "-eval", f"{expressions}, halt()."]

    def start(self, *flags: str, via: Iterable[Any] = (), **options: Any) -> Vm:
        """`via` are words to put before erl, such as an unshare command that execs it."""
        options.setdefault("cwd", self.folder)  # where a crash dump would go
        vm = self._children.start(*via, self.erl, *QUIET_FLAGS, *flags, "-eval", _EVALUATOR,
                                  kind=Vm, **options)
        assert vm.read_line() == "ready"
        return vm
