# shellcheck shell=bash
# Installs what ./dev needs, and says so.

# Debian packages by purpose. In "a|b" either will do, and the first that the distribution has is installed.
declare -A packages=(
  [build]='g++ gcc meson ninja-build pkgconf|pkg-config libboost1.83-dev|libboost1.81-dev|libboost-dev libcli11-dev
           libfmt-dev libhwloc-dev libzstd-dev liblz4-dev libxxhash-dev libbenchmark-dev libjs-chart.js'
  [ga]='libopenmpi-dev openmpi-bin'
  [map]='libclang-19-dev libisl-dev'
  [opencl]='clang-19 libclc-19 libclc-19-dev opencl-c-headers'
  [test]='libgtest-dev libgmock-dev librapidcheck-dev clang-19|clang bats gdb python3 cmake make git jq dpkg-dev
          chromium|chromium-browser ocl-icd-opencl-dev pocl-opencl-icd clinfo clpeak python3-pyopencl
          libglobalarrays-dev libarmci-mpi-dev libscalapack-openmpi-dev'
  [experiments]='gnuplot-nox|gnuplot jq'
  [lint]='clang-format-19 clang-tidy-19 shellcheck python3-venv'
  [package]='dpkg-dev git'
)

# Without conda's own GCC: CUDA programs are built with the system's, as libadsm is.
conda_packages=(cuda-nvcc-impl cuda-profiler-api cuda-version=13.0)
conda_folder=${XDG_DATA_HOME:-$HOME/.local/share}/adsm/cuda

# Debian has no package of it.
ruff_version=0.14.0
ruff_folder=${XDG_DATA_HOME:-$HOME/.local/share}/adsm/ruff-$ruff_version

say() { echo "dev: $*" >&2; }

fail() {
  say "$@"
  exit 1
}

# Runs a command, and shows its output only if it fails.
quietly() {
  local output
  output=$("$@" 2>&1) || fail "$output"$'\n'"failed: $*"
}

is_installed() { [[ $(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null) == installed ]]; }

is_available() { [[ $(LC_ALL=C apt-cache policy "^${1//+/[+]}\$") =~ Candidate:\ [0-9] ]]; }

# first_that TEST 'a|b': prints the first alternative that passes the test.
first_that() {
  local name
  for name in ${2//|/ }; do
    if "$1" "$name"; then
      echo "$name"
      return
    fi
  done
  return 1
}

# need_packages PURPOSE...
need_packages() {
  local purpose choice missing=() names=() as_root=()
  if ! command -v apt-get >/dev/null; then
    say "not Debian or Ubuntu, so nothing is installed for you; docs/install.md lists what is needed"
    return
  fi
  for purpose; do
    for choice in ${packages[$purpose]}; do
      first_that is_installed "$choice" >/dev/null || missing+=("$choice")
    done
  done
  ((${#missing[@]})) || return 0

  if ((EUID != 0)); then
    command -v sudo >/dev/null || fail "cannot install ${missing[*]}: you are not root, and there is no sudo"
    say "packages are missing, so apt-get runs under sudo"
    as_root=(sudo)
  fi
  # One broken source in the machine's list should not stop the others from serving.
  "${as_root[@]}" apt-get update -qq || say "apt-get update failed; going on with the lists that there are"
  for choice in "${missing[@]}"; do
    names+=("$(first_that is_available "$choice")") ||
      fail "cannot install $choice: this distribution lacks it (adsm needs Debian 12, Ubuntu 24.04 or later)"
  done
  say "installing with apt-get: ${names[*]}"
  quietly "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y --no-install-recommends --no-remove "${names[@]}"
}

# Puts an nvcc of CUDA 13 first on PATH, if there is one.
find_nvcc() {
  local nvcc
  while read -r nvcc; do
    if [[ $("$nvcc" --version 2>/dev/null) == *'release 13.'* ]]; then
      [[ $nvcc == "$(command -v nvcc)" ]] || PATH=$(dirname "$nvcc"):$PATH
      return
    fi
  done < <(
    type -aP nvcc || true
    printf '%s/bin/nvcc\n' "${CUDA_HOME:-}" /usr/local/cuda "$conda_folder"
  )
  return 1
}

need_nvcc() {
  local conda
  find_nvcc && return
  conda=$(type -P micromamba mamba conda | head -n 1) || true
  [[ -n $conda ]] || fail "cannot install nvcc: install the CUDA 13 toolkit, or micromamba or conda, and run this again"
  say "no nvcc of CUDA 13 here; installing conda-forge's ${conda_packages[*]} in $conda_folder"
  # The override keeps an old driver from blocking the install: the virtual GPUs need none.
  CONDA_OVERRIDE_CUDA=13.0 quietly "$conda" create --yes --prefix "$conda_folder" \
    --override-channels --channel conda-forge "${conda_packages[@]}"
  find_nvcc || fail "$conda_folder/bin/nvcc does not run"
}

need_ruff() {
  if [[ ! -x $ruff_folder/bin/ruff ]]; then
    say "installing ruff $ruff_version with pip in $ruff_folder"
    quietly python3 -m venv "$ruff_folder"
    quietly "$ruff_folder/bin/pip" install "ruff==$ruff_version"
  fi
  export RUFF=$ruff_folder/bin/ruff
}
