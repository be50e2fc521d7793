# What the scripts share: packages, the Python environment and the build. Messages go to standard
# error, which leaves standard output to the program that is being run.
# shellcheck shell=bash

self=$(readlink -f "$0")
root=$(cd "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/.." && pwd)
jobs=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}

say() { printf '%s\n' "$*" >&2; }

die() {
  say "${0##*/}: $*"
  exit 1
}

# The calling script's opening comment is its help.
print_help() { sed -n '2,/^[^#]/s/^# \?//p' "$self"; }

wrong_usage() {
  say "${0##*/}: $*"
  print_help >&2
  exit 2
}

# Prints the packages in these sections of packages.txt.
packages_for() {
  local section
  for section; do
    sed -n "/^\[$section\]/,/^\[/{/^[a-z]/s/ *#.*//;/^[a-z]/p}" "$root/scripts/packages.txt"
  done
}

# Installs whichever packages of these sections are missing.
install_packages() {
  if ! command -v apt-get >/dev/null; then
    say "This system has no apt-get; assuming that it has what scripts/packages.txt lists under: $*"
    return
  fi
  local installed package missing=() sudo=()
  installed=$(dpkg-query -W -f '${db:Status-Status} ${Package}\n')
  for package in $(packages_for "$@" | sort -u); do
    [[ $'\n'$installed$'\n' == *$'\n'"installed $package"$'\n'* ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0

  say "Installing with apt-get: ${missing[*]}"
  if ((EUID != 0)); then
    command -v sudo >/dev/null || die "that needs root or sudo; have them installed, then try again"
    sudo=(sudo)
  fi
  local apt=("${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
  # One unreachable source of other software fails the update, though ours may be there.
  "${apt[@]}" update </dev/null >&2 || say "apt-get update failed; trying the lists at hand"
  "${apt[@]}" install -y --no-install-recommends "${missing[@]}" </dev/null >&2
}

# use_python [FOLDER REQUIREMENTS]: brings an environment up to date, by default the tests' .venv,
# and puts it first on PATH.
# shellcheck disable=SC2120
use_python() {
  local venv=$root/${1:-.venv} requirements=$root/${2:-tests/requirements.txt}
  local wanted installed
  wanted=$(readlink -m "$venv" && cat "$requirements")
  installed=$(cat "$venv/installed" 2>/dev/null || true)
  if [[ $installed != "$wanted" ]]; then
    say "Installing with pip into $venv: $(sed -n 's/==.*//p' "$requirements" | xargs)"
    # One that we made in another place would still run its programs from there.
    [[ -z $installed || ${installed%%$'\n'*} == "${wanted%%$'\n'*}" ]] || rm -rf "$venv"
    [[ -x $venv/bin/pip ]] || /usr/bin/python3 -m venv "$venv"
    "$venv/bin/pip" install --quiet --disable-pip-version-check -r "$requirements" >&2
    printf '%s\n' "$wanted" >"$venv/installed"
  fi
  PATH=$venv/bin:$PATH
}

# use_conda FOLDER PACKAGE...: installs these from conda-forge into .cache/FOLDER, once.
use_conda() {
  local prefix=$root/.cache/$1
  shift
  [[ ! -e $prefix/installed ]] || return 0
  command -v micromamba >/dev/null || return
  say "Installing with micromamba into $prefix: $*"
  micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge "$@" >&2 &&
    touch "$prefix/installed"
}

folder_of() { if [[ $1 == release ]]; then echo "$root/build"; else echo "$root/build-$1"; fi; }

# Whether the preset's folder is configured, and for this checkout and not one it was copied from.
is_configured() {
  local folder
  folder=$(folder_of "$1")
  [[ -f $folder/build.ninja ]] &&
    grep -qxF "CMAKE_HOME_DIRECTORY:INTERNAL=$root" "$folder/CMakeCache.txt"
}

# configure PRESET [CMAKE_OPTION...]
configure() {
  local fresh=()
  is_configured "$1" || fresh=(--fresh)
  cmake -S "$root" "${fresh[@]}" --log-level=WARNING --preset "$@" >&2
}

# build PRESET [TARGET...]: says nothing when there is nothing to do.
build() {
  local folder
  folder=$(folder_of "$1")
  shift
  (cd "$folder" && flock . ninja -j "$jobs" "$@") </dev/null |
    sed -u '/^ninja: no work to do/d;/Re-checking globbed/d' >&2
}

build_programs() {
  if ! is_configured release; then
    say "Building fovea, which takes a few minutes the first time"
    configure release -DFOVEA_BUILD_TESTS=OFF
  fi
  build release bin/fovea bin/fovea-server
}
