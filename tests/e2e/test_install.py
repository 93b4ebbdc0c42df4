"""What `meson install` and the Debian package put in place, always under a private root."""

import gzip
import re
import shutil
import subprocess

import pytest
from harness import PROCTAP, REPO, need

pytestmark = [pytest.mark.host_only, pytest.mark.no_sanitizer]


def output_of(*argv, **options):
    run = subprocess.run(argv, capture_output=True, text=True, **options)
    assert run.returncode == 0, run.stdout + run.stderr
    return run.stdout


def dpkg(root, *words):
    (root / "var/lib/dpkg").mkdir(parents=True, exist_ok=True)
    # The private root has no libraries and no shell; the package's scripts see DPKG_ROOT.
    output_of("dpkg", f"--root={root}", f"--log={root}/dpkg.log", "--force-depends",
              "--force-script-chrootless", "--force-not-root", "--force-bad-path", *words)


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    need("dpkg-deb")
    return output_of("env", f"PROCTAP_BUILD={PROCTAP.parent}", REPO / "scripts/package",
                     "--no-build", tmp_path_factory.mktemp("package")).strip()


@pytest.fixture(scope="module")
def installed(package, tmp_path_factory):
    folder = tmp_path_factory.mktemp("root")
    dpkg(folder, "--install", package)
    return folder


def check_traces_beam(proctap, program, beam):
    proctap.path = program
    events = proctap.record("-m", "erlang:driver__init", "--", *beam.command("ok"), cwd="/")
    assert "tcp_inet" in events.of("marker", name="driver__init").values("args.name")


def test_the_packaged_program_traces_beam(proctap, installed, beam):
    check_traces_beam(proctap, installed / "usr/bin/proctap", beam)


def test_the_package_names_its_libraries_and_enables_nothing(package, installed):
    assert re.search(r"\blibbpf1 \(>=", output_of("dpkg-deb", "--field", package, "Depends"))
    assert [path.name for path in (installed / "etc").rglob("*")] == ["proctap", "proctap.toml"]
    schema = "events.schema.json"
    assert (installed / "usr/share/proctap" / schema).read_bytes() == (
        REPO / "schema" / schema).read_bytes()
    for name in ("libvirt.json", "php.json", "ruby.json"):
        assert (installed / "usr/share/proctap/defs" / name).read_bytes() == (
            REPO / "catalog/defs" / name).read_bytes()


def test_an_edited_configuration_stays_until_it_is_purged(package, tmp_path):
    config = tmp_path / "etc/proctap/proctap.toml"
    dpkg(tmp_path, "--install", package)
    config.write_text("edited")
    dpkg(tmp_path, "--install", package)
    dpkg(tmp_path, "--remove", "proctap")
    assert config.read_text() == "edited"
    dpkg(tmp_path, "--purge", "proctap")
    assert not config.exists() and not (tmp_path / "usr").exists()


def test_meson_install_keeps_an_edited_configuration(tmp_path):
    install = [need("meson"), "install", "-C", PROCTAP.parent, "--no-rebuild", "--tags", "runtime",
               "--destdir", tmp_path]
    output_of(*install)
    (config,) = tmp_path.rglob("proctap.toml")
    (unit,) = tmp_path.rglob("proctap.service")
    program, path = re.search(r"Start=/(\S+) collect --config /(\S+)", unit.read_text()).groups()
    assert (tmp_path / program).is_file() and tmp_path / path == config
    config.write_text("edited")
    output_of(*install)
    assert config.read_text() == "edited"


def test_the_unit_passes_verify(installed, tmp_path):
    text = (installed / "usr/lib/systemd/system/proctap.service").read_text()
    assert "ExecStart=/usr/bin/proctap collect --config /etc/proctap/proctap.toml\n" in text
    unit = tmp_path / "proctap.service"
    unit.write_text(text.replace("=/usr/bin/", f"={installed}/usr/bin/"))
    run = subprocess.run([need("systemd-analyze"), "verify", "--man=no", unit], text=True,
                         capture_output=True)
    assert (run.returncode, run.stderr) == (0, "")


def test_the_man_page_is_sound_and_has_the_options(installed):
    source = gzip.decompress((installed / "usr/share/man/man1/proctap.1.gz").read_bytes()).decode()
    page = re.sub(".\b", "", output_of(need("mandoc"), "-Wwarning", "-Tascii", input=source))
    for words in ("-p, --pid PID", "--ring-size SIZE", "--to FORMAT", "/etc/proctap/proctap.toml"):
        assert words in page
    assert "{{" not in page and "/usr/local" not in page


def complete_in_bash(share, line):
    script = '''. "$1"; shift; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
                _proctap; echo "${COMPREPLY[*]}"'''
    return output_of("bash", "-c", script, "bash", share / "bash-completion/completions/proctap",
                     *line.split(" ")).split()


def complete_in_fish(share, line):
    offers = output_of(need("fish"), "--no-config", "-c", "source $argv[1]; complete -C $argv[2]",
                       share / "fish/vendor_completions.d/proctap.fish", line)
    return [offer.split("\t")[0] for offer in offers.splitlines()]


# zsh completes only in its line editor. So one runs on a terminal of its own, takes every match
# into the line, and prints that line.
ZSH_SCRIPT = r"""
zmodload zsh/zpty
zpty shell zsh -f -i
zpty -w shell "fpath=(${(q)1} \$fpath); autoload compinit; compinit -u -D
offer() { compstate[old_list]=; _main_complete; compstate[insert]=all }
zle -C offer complete-word offer
show() { zle offer; print -r -- \"<<\$BUFFER>>\" END\$((1 + 1)); exit }
zle -N show; bindkey '^T' show"
zpty -w -n shell "$2"$'\C-T'
zpty -r shell text '*END2*'
print -r -- ${${text##*<<}%%>>*}
"""


def complete_in_zsh(share, line):
    words = output_of(need("zsh"), "-f", "-c", ZSH_SCRIPT, "zsh", share / "zsh/vendor-completions",
                      line, timeout=60).split()
    return [word.rstrip("=") for word in words[line.count(" "):]]


@pytest.mark.parametrize("complete", [complete_in_bash, complete_in_fish, complete_in_zsh])
@pytest.mark.parametrize("line, offers", [
    ("proctap do", {"doctor"}),
    ("proctap collect --rota", {"--rotate-size", "--rotate-interval", "--rotate-keep",
                                "--rotate-compress"}),
    ("proctap trace -p 1 --format ", {"json", "text", "bare", "otlp"}),
    ("proctap trace -- whoam", {"whoami"}),
])
def test_completions(installed, complete, line, offers):
    assert set(complete(installed / "usr/share", line)) == offers


@pytest.mark.slow
def test_a_clone_builds_installs_and_traces_beam(proctap, beam, workdir):
    clone = workdir / "clone"
    output_of("git", "clone", REPO.as_uri(), clone)
    output_of(clone / "scripts/build", f"-Dprefix={workdir}/prefix", "-Dtests=false", "all",
              cwd=clone)
    output_of("meson", "install", "-C", clone / "build")
    shutil.rmtree(clone)
    check_traces_beam(proctap, workdir / "prefix/bin/proctap", beam)
