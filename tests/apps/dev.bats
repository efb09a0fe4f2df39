#!/usr/bin/env bats
# shellcheck source=tests/apps/common.bash
source "$BATS_TEST_DIRNAME/common.bash"

@test "the closing line of ./dev test counts cases, and a crash as a failure" {
  run -0 jq -rsf "$SOURCE/tools/count-tests.jq" <<'LOG'
{"is_fail": false, "result": "OK", "stdout": "[  PASSED  ] 12 tests.\n[  SKIPPED ] 1 test, listed below:\n[  SKIPPED ] A.b\n"}
{"is_fail": true, "result": "FAIL", "stdout": "[  FAILED  ] A.c (1 ms)\n[  PASSED  ] 1 test.\n[  FAILED  ] 2 tests, listed below:\n"}
{"is_fail": true, "result": "FAIL", "stdout": "1..3\nok 1 a\nnot ok 2 b\nok 3 c # skip why\n"}
{"is_fail": true, "result": "TIMEOUT", "stdout": "[ RUN      ] A.d\n"}
{"is_fail": false, "result": "OK"}
LOG
  [[ $output == $'2 skipped\n15 passed, 4 failed' ]]
}
