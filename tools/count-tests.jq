# Counts the test cases in Meson's testlog.json (read with --slurp): GoogleTest's and those of TAP.
# A program that reports none counts as one. So does its failure, if it ended before it could name a case.

def lines(pattern): [.stdout // "" | split("\n")[] | select(test(pattern))];
def gtest(verdict): [lines("^\\[  \(verdict) +\\] [0-9]+ tests?[.,]")[] | match("[0-9]+").string | tonumber] | add // 0;

def cases:
  (lines("^ok [0-9]+ .*# (?i:skip)") | length) as $skipped
  | {passed: (gtest("PASSED") + (lines("^ok [0-9]+") | length) - $skipped),
     skipped: (gtest("SKIPPED") + $skipped),
     failed: (gtest("FAILED") + (lines("^not ok [0-9]+") | length))} as $reported
  | if .result | IN("OK", "SKIP", "EXPECTEDFAIL") | not then $reported | .failed = ([.failed, 1] | max)
    elif ($reported | add) > 0 then $reported | .failed = 0
    elif .result == "SKIP" then {skipped: 1}
    else {passed: 1} end;

map(cases)
| def total(count): map(count) | add // 0;
  (total(.skipped) | select(. > 0) | "\(.) skipped"), "\(total(.passed)) passed, \(total(.failed)) failed"
