"""The catalogs that --defs finds by name, on private copies of Ruby, PHP and libvirt."""

import glob
import json

import pytest

from harness import need

pytestmark = pytest.mark.host_only

FILES = {"ruby": "/usr/lib/*-linux-gnu/libruby-3.1.so.3.1", "php": "/usr/bin/php8.2",
         "libvirt": "/usr/lib/*-linux-gnu/libvirt.so.0"}


def installed(name):
    found = glob.glob(FILES[name])
    if not found:
        pytest.skip(f"{FILES[name]} is not installed; run scripts/install-packages")
    return found[0]


@pytest.mark.parametrize("name", [pytest.param("ruby", marks=pytest.mark.debian_12),
                                  pytest.param("php", marks=pytest.mark.debian_12), "libvirt"])
def test_the_catalog_is_suggested_once_and_fits_debians_build(proctap, workdir, name):
    result = proctap.run("list", installed(name))
    assert result.stderr.count(f"hint: add --defs {name}") == 1
    assert ("USE_ZEND_DTRACE=1" in result.stderr) == (name == "php")
    (workdir / name).mkdir()
    result = proctap.run("list", "--json", "--defs", name, installed(name), cwd=workdir)
    assert (result.returncode, result.stderr) == (0, "")
    for marker in map(json.loads, result.stdout.splitlines()):
        assert marker["description"] and "arg1" not in marker["signature"], marker
        for arg, operand in zip(marker["args"], marker["locations"][0]["operands"]):
            assert operand.startswith("8@") or not arg["type"].startswith(("str", "ptr")), marker


def test_a_file_of_that_name_comes_first(proctap, workdir):
    library = installed("libvirt")
    (workdir / "libvirt").write_text("provider libvirt { probe object_new(void *at, char *own); };")
    result = proctap.run("list", "--defs", "libvirt", "-m", "object_new", library, cwd=workdir)
    assert "own:str" in result.stdout
    result = proctap.run("list", "--defs", "rubi", library, cwd=workdir)
    assert result.returncode == 2 and "libvirt, php, ruby" in result.stderr


@pytest.mark.debian_12
def test_ruby(proctap, programs, workdir):
    library = programs.copy(installed("ruby"))
    (workdir / "shop.rb").write_text("class Closed < StandardError; end\nraise Closed rescue nil\n")
    command = ["--", need("ruby3.1"), "--disable-gems", "-I.", "-e", "require 'shop'"]
    options = {"cwd": workdir, "env": {"LD_LIBRARY_PATH": str(workdir)}}
    events = proctap.record("--defs", "ruby", "-m", "ruby:raise", "-m", "ruby:require__*",
                            "--spans", *command, **options)
    assert events.one("attach")["file"] == str(library) and not events.of("warning")
    events.one("marker", args={"class": "Closed", "filename": f"{workdir}/shop.rb", "line": 2})
    events.one("span", args={"feature": "shop", "filename": "-e", "line": 1})
    events = proctap.record("-m", "ruby:raise", *command, **options)
    assert events.one("warning")["hint"] == "add --defs ruby"


@pytest.mark.debian_12
def test_php(proctap, programs, workdir):
    script = workdir / "shop.php"
    script.write_text("<?php\nclass Till {\n  function ring() { throw new LogicException(); }\n}\n"
                      "try { (new Till)->ring(); } catch (Exception $e) {}")
    php = programs.copy(installed("php"))
    chosen = ["--defs", "php", "-m", "php:*", "--spans", "--", php, "-n", script]
    events = proctap.record(*chosen, env={"USE_ZEND_DTRACE": "1"})
    assert events.of("span", name="function")[0]["args"] == {
        "function": "ring", "filename": str(script), "line": 3, "class": "Till", "separator": "::"}
    events.one("marker", name="exception__thrown", args={"class": "LogicException"})
    events.one("span", name="compile__file", args={"path": str(script), "filename": str(script)})
    events.one("span", name="request")
    assert not proctap.record(*chosen).of("span", name="function")


def test_libvirt(proctap, programs):
    library = programs.copy(installed("libvirt"))
    # This driver lives in the library, and reaches no daemon.
    script = f"import ctypes; assert ctypes.CDLL('{library}').virConnectOpen(b'test:///default')"
    events = proctap.record("--defs", "libvirt", "-m", "libvirt:object_new", "--",
                            "/usr/bin/python3", "-Ic", script)
    assert events.one("attach")["file"] == str(library)
    assert "virConnect" in events.of("marker").values("args.class")
