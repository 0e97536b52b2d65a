# shellcheck shell=bash disable=SC2034,SC2154
# The set-up steps of ./dev. Each is quick when it has nothing to do.

BUILD_PACKAGES=(ccache clang-19 cmake g++ libcli11-dev libfmt-dev libgmock-dev libgtest-dev libprotozero-dev
  libucx-dev libzstd-dev lld-19 llvm-19-dev ninja-build nlohmann-json3-dev python3-venv zlib1g-dev)
LINT_PACKAGES=(clang-format-19 clang-tidy-19 git)
TEST_PACKAGES=(liblapack3) # The double of cuSOLVER computes with it.
if [[ $(uname -m) == x86_64 ]]; then TEST_PACKAGES+=(g++-aarch64-linux-gnu qemu-user); fi
# For the test of the planner's page. Ubuntu has it only as a snap.
if grep -qsx ID=debian /etc/os-release; then TEST_PACKAGES+=(chromium); fi

say() { echo "dev: $*" >&2; }

die() {
  say "$@"
  exit 1
}

# Elsewhere than on Debian and its kin, CMake names whatever is missing.
install_packages() {
  command -v apt-get >/dev/null || return 0
  local package missing=() apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
  local installed
  installed=$(dpkg-query -W -f '${Package} ${db:Status-Status}\n')
  for package; do
    grep -qxF "$package installed" <<<"$installed" || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  if ((EUID != 0)); then
    command -v sudo >/dev/null || die "there is no sudo. As root, run: apt-get install ${missing[*]}"
    apt=(sudo "${apt[@]}")
  fi
  say "installing ${missing[*]}"
  "${apt[@]}" update || say "apt-get update failed, so the package lists may be old"
  "${apt[@]}" install -y --no-install-recommends --no-remove "${missing[@]}" ||
    die "the packages could not be installed. LLVM 19 is in Debian 12, Ubuntu 24.04 and later."
  rm -f build/build.ninja # CMake must look again for what it did not find.
}

# Prints the path of a Python 3.MINOR or newer that can make a virtual environment.
find_python() {
  local minor=$1 python
  local check="import ensurepip, sys; sys.exit(sys.version_info < (3, $minor))"
  for python in python3 python3.{11..15} "${PYENV_ROOT:-$HOME/.pyenv}"/versions/3.*/bin/python3 \
    build/python3.*/bin/python3; do
    if "$python" -c "$check" 2>/dev/null; then
      echo "$python"
      return
    fi
  done
  local conda prefix=$PWD/build/python3.$minor
  conda=$(command -v micromamba mamba conda | head -n 1) || true
  [[ $conda ]] || die "this needs Python 3.$minor or newer. Put one on PATH, or install micromamba or conda."
  say "getting Python 3.$minor from conda-forge"
  "$conda" create -y -q -p "$prefix" --override-channels -c conda-forge "python=3.$minor" >&2 ||
    die "$conda could not install Python 3.$minor"
  echo "$prefix/bin/python3"
}

# Usage: install_checkout DIRECTORY PYTHON_MINOR PIP_ARGUMENT...
# The install only points at python/, where the build leaves the plugin.
install_checkout() {
  local directory=$1 python
  if ! "$directory/bin/python" -c 'import pip' 2>/dev/null; then
    python=$(find_python "$2")
    "$python" -m venv --clear "$directory"
  fi
  say "installing Python packages in $directory"
  "$directory/bin/python" -m pip install -q --disable-pip-version-check \
    --config-settings wheel.cmake=false --config-settings editable.mode=inplace "${@:3}"
}

make_venv() {
  local stamp=.venv/installed-from wanted
  wanted="$PWD $(sha256sum pyproject.toml)"
  if [[ -x .venv/bin/python && -f $stamp && $(<$stamp) == "$wanted" ]]; then return; fi
  install_checkout .venv 11 -e '.[dev]'
  echo "$wanted" >$stamp
}

make_newest_venv() {
  install_checkout .venv-newest 12 -e '.[test]' --upgrade jax jaxlib
}

build() {
  [[ -f build/build.ninja ]] || cmake -G Ninja -B build --log-level=WARNING . >&2
  ninja -C build -j "$jobs" "$@" >&2
}
