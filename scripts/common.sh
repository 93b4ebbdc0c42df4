# Shared by the scripts in this folder. Source it; do not run it.
# shellcheck shell=bash

repo=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# Downloads and slow builds, shared by every checkout of one user.
cache=${PROCTAP_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/proctap}
build=$(realpath -m "${PROCTAP_BUILD:-$repo/build}")
# Put before a command, as root: it gets a pid namespace, so that a selector such as `--exe NAME`
# sees no other process. The shell is there to reap orphans.
own_pids=(unshare --pid --fork --mount-proc --kill-child bash -c '"$@"; exit' init)
# shellcheck disable=SC2034  # for the scripts that source this
readonly repo cache build own_pids

say() { printf '==> %s\n' "$*" >&2; }

die() {
  printf '%s: %s\n' "${0##*/}" "$*" >&2
  exit 1
}

# Prints the calling script's opening comment, which is its manual, and exits with status $1.
usage() {
  sed -n '2,/^[^#]/s/^# \{0,1\}//p' "$0"
  exit "$1"
}

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

installed_packages() {
  dpkg-query -W -f '${db:Status-Status} ${Package}\n' | sed -n 's/^installed //p' | sort -u
}

# A package of one release can be a part of another package in the other, as binutils-gold is.
provided_packages() {
  dpkg-query -W -f '${db:Status-Status} ${Package}, ${Provides}\n' | sed -n 's/^installed //p' |
    tr , '\n' | awk 'NF { print $1 }' | sort -u
}

on_debian() { grep -qsx ID=debian /etc/os-release; }

install_missing() {
  local missing
  if ! on_debian; then
    say "This is not Debian. Going on as if these were installed: $*"
    return
  fi
  mapfile -t missing < <(comm -23 <(printf '%s\n' "$@" | sort -u) <(provided_packages))
  ((${#missing[@]})) || return 0
  say "Installing ${missing[*]}"
  as_root "$repo/scripts/install-idle" "${missing[@]}" >&2
}

# packages_up_to GROUP: the lines of scripts/packages.txt in that group and in those above it.
packages_up_to() {
  awk -v last="[$1]" '/^\[/ { if (reached) exit; reached = ($1 == last); next } /^[^#]/' \
    "$repo/scripts/packages.txt"
}

# lock NAME: until this shell exits, others that ask for NAME wait.
lock() {
  local fd
  mkdir -p "$cache"
  exec {fd}>"$cache/$1.lock"
  flock "$fd"
}

# with_progress LABEL LOG COMMAND...: runs a noisy command into LOG, showing that it is alive,
# and the end of LOG if it fails.
with_progress() {
  local label=$1 log=$2 started=$SECONDS job
  shift 2
  say "$label"
  "$@" >"$log" 2>&1 &
  job=$!
  while [[ -t 2 ]] && kill -0 "$job" 2>/dev/null; do
    printf '\r\033[K    %3d s  %.64s' $((SECONDS - started)) "$(tail -n 1 "$log" | tr -s ' \t' ' ')" >&2
    sleep 0.5
  done
  if [[ -t 2 ]]; then printf '\r\033[K' >&2; fi
  if ! wait "$job"; then
    tail -n 30 "$log" >&2
    die "$label: failed; the whole log is $log"
  fi
  printf '    done in %d s\n' $((SECONDS - started)) >&2
}

# private_apt DIR TYPE [ARCH [CODENAME]]: points this shell's apt commands at package lists of their
# own in DIR, of TYPE deb or deb-src, from the Debian mirrors that this machine already uses, and of
# its own release unless CODENAME names another. Needs no privileges and changes nothing outside DIR.
private_apt() {
  local dir=$1 type=$2 arch=${3:-$(dpkg --print-architecture)} codename=${4:-}
  local keyring=/usr/share/keyrings/debian-archive-keyring.gpg
  mkdir -p "$dir"/{lists/partial,cache/archives/partial,none}
  # indextargets reads both sources.list and deb822 files.
  env -u APT_CONFIG apt-get indextargets 'Origin: Debian' 'Created-By: Packages' 'Component: main' \
    --format "$type [signed-by=$keyring] \$(REPO_URI) \$(RELEASE) main" | sort -u >"$dir/sources.list"
  [[ -s $dir/sources.list ]] || die "apt knows no Debian mirror; run apt-get update"
  if [[ $codename ]]; then sed -Ei "s/ [a-z]+(-[a-z]+)? main$/ $codename\1 main/" "$dir/sources.list"; fi
  : >"$dir/status"
  cat >"$dir/apt.conf" <<CONF
Dir::Etc::SourceList "$dir/sources.list";
Dir::Etc::SourceParts "$dir/none";
Dir::State::Lists "$dir/lists";
Dir::State::Status "$dir/status";
Dir::Cache "$dir/cache";
APT::Architecture "$arch";
APT::Architectures { "$arch"; };
APT::Sandbox::User "$(id -un)";
Acquire::Languages "none";
CONF
  export APT_CONFIG=$dir/apt.conf
  apt-get -qq update
}

# pytest_in_guest NAME GUEST_ARGUMENT... -- PYTEST_ARGUMENT...: leaves $build/results/NAME.xml.
pytest_in_guest() {
  local report=$build/results/$1.xml guest=() tests status=0
  shift
  while [[ $1 != -- ]]; do guest+=("$1") && shift; done
  shift
  mkdir -p "$build/results"
  rm -f "$report"
  cd "$repo/tests/e2e" || return
  # Collecting here leaves the files compiled, and spares the guest those that it has no use for.
  tests=$(PROCTAP_TEST_GUEST=yes /usr/bin/python3 -m pytest --collect-only "${@#tests/e2e/}" \
    --verbosity=-1) ||
    die "cannot collect the tests: $tests"
  PROCTAP_TEST_FILES=$(sed -n 's/::.*//p' <<<"$tests" | uniq | xargs) \
    "$repo/scripts/guest" --out "$build/results" "${guest[@]}" \
    /usr/bin/python3 -m pytest -q --junitxml="/guest/out/${report##*/}" "${@#tests/e2e/}" || status=1
  "$repo/scripts/tally.py" "$report" && return "$status"
}
