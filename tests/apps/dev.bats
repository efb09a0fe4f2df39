#!/usr/bin/env bats
# shellcheck source=tests/apps/common.bash
source "$BATS_TEST_DIRNAME/common.bash"

@test "the closing line of ./dev test counts cases, and a crash as a failure" {
  run -0 jq -rsf "$SOURCE/tools/count-tests.jq" <<'LOG'
{"result": "OK", "stdout": "[  PASSED  ] 12 tests.\n[  SKIPPED ] 1 test, listed below:\n[  SKIPPED ] A.b\n"}
{"result": "FAIL", "stdout": "[  FAILED  ] A.c (1 ms)\n[  PASSED  ] 1 test.\n[  FAILED  ] 2 tests, listed below:\n"}
{"result": "FAIL", "stdout": "1..3\nok 1 a\nnot ok 2 b\nok 3 c # skip why\n"}
{"result": "TIMEOUT", "stdout": "[ RUN      ] A.d\n"}
{"result": "OK"}
LOG
  [[ $output == $'2 skipped\n15 passed, 4 failed' ]]
}

# mock NAME BODY: a program in bin/.
mock() {
  mkdir -p bin
  printf '#!/bin/bash\n%s\n' "$2" >"bin/$1"
  chmod +x "bin/$1"
}

# as_dev COMMANDS: runs them as ./dev would.
as_dev() { /bin/bash -euo pipefail -c "source '$SOURCE/tools/dependencies.sh'; $1"; }

@test "an nvcc that is not on PATH is found" {
  mock nvcc 'echo release 13.0'
  mkdir tools
  ln -s "$(type -P dirname)" tools
  CUDA_HOME=$PWD run -0 as_dev 'PATH=tools; need_nvcc; type -P nvcc'
  [[ $output == "$PWD/bin/nvcc" ]]
}

# shellcheck disable=SC2016 # the mocks expand these
@test "only missing packages are installed, by the first name that the distribution has" {
  mock dpkg-query '[[ ${*: -1} == libboost* || ${*: -1} == libfmt-dev ]] || printf installed'
  mock apt-cache '[[ $2 == *1.83* ]] || echo "Candidate: 1.0"'
  mock apt-get 'echo "$*" >>calls'
  mock sudo 'exec "$@"'
  PATH=$PWD/bin:$PATH run -0 as_dev 'need_packages build'
  output_has 'installing with apt-get: libboost1.81-dev libfmt-dev'
  grep -q '^install .* libboost1.81-dev libfmt-dev$' calls

  mock apt-cache true
  PATH=$PWD/bin:$PATH run -1 as_dev 'need_packages build'
  output_has 'cannot install libboost1.83-dev|libboost1.81-dev|libboost-dev'
}
