#!/usr/bin/env bats
# shellcheck source=tests/map/common.bash
source "$BATS_TEST_DIRNAME/common.bash"

write_project() {
  mkdir include
  echo 'void fill(int n, double* a);' >include/fill.h
  printf '\xef\xbb\xbf#include "fill.h"\r\nvoid fill(int n, double* a) {\r\n  int i;\r\n  for (i = 0; i < n; ++i) a[i] = i * SCALE;\r\n}\r\n' >fill.c
  cat >main.c <<'C'
#include <stdio.h>
#include <stdlib.h>
#include "fill.h"
int main(void) {
  double* a = malloc(1 << 20);
  fill(1 << 17, a);
  printf("%g\n", a[1000]);
  return 0;
}
C
}

@test "it is make's CC, with dependency files, an archive and a later link, and the heap is not copied" {
  write_project
  cat >Makefile <<'MAKE'
CFLAGS = -std=c89 -pedantic-errors -Wall -Wextra -Werror -g -MD -I include -D SCALE=2
main: main.o libfill.a
	$(CC) main.o -L. -lfill -o $@
libfill.a: fill.o
	ar rc $@ $^
MAKE
  run -0 make -s CC="$adsm map"
  [[ -z $output ]]
  grep -q '^fill.o: fill.c' fill.d
  grep -q include/fill.h fill.d
  [[ $(ADSM_STATS=stats.json ./main) == 2000 ]]
  (($(counter launches.split) == 1 && $(counter bytes.device_to_host) <= 1 << 20))
  ldd main | grep -q libadsm-malloc
  readelf --debug-dump=info fill.o | grep -m 1 DW_AT_name | grep -q ': fill.c$'
}

@test "a mapped shared library works in a program that cc links" {
  write_project
  echo '-I include "-DSCALE=(1 + 2)"' >flags
  run -0 "$adsm" map --report @flags -shared -fPIC fill.c -o libfill.so
  output_has 'fill.c:4: mapped: '
  cc -I include main.c "$PWD/libfill.so" -o main
  [[ $(ADSM_STATS=stats.json ./main) == 3000 ]]
  (($(counter launches.total) == 1))
}

@test "a program with no region does not need adsm" {
  echo 'int main(void) { return 3; }' >plain.c
  "$adsm" map plain.c
  run -3 ./a.out
  run ldd a.out
  [[ $output != *adsm* ]]
}

@test "errors, warnings and the preprocessor's output are cc's own, once" {
  write_project
  local arguments
  echo 'void f(int n, int* a) { int unused; for (int i = 0; i < n; ++i) a[i] = VALUE; }' >f.c
  for arguments in '-c f.c' '-c -Wall -DVALUE=1 f.c' '-E f.c' '-DVALUE=1 f.c' 'missing.c' '-MM -Iinclude fill.c' '--version' '-c --bogus f.c'; do
    echo "$arguments"
    # shellcheck disable=SC2086 # several words
    diff <(cc $arguments 2>&1; echo $?) <("$adsm" map $arguments 2>&1; echo $?)
  done
}

@test "--keep leaves CUDA that compiles, with the source's names" {
  write_project
  "$adsm" map --keep kept/here -c -I include -DSCALE=2 fill.c
  grep -q 'a\[i\] = ' kept/here/fill.cu
  grep -q adsmMapLaunch kept/here/fill.host.c
  "$NVCC" -ptx kept/here/fill.cu
}

@test "#pragma scop is not an unknown pragma" {
  run -0 "$adsm" map -Wall -Werror -c "$programs/dense.c"
  [[ -z $output ]]
}

@test "a nest that passes the time budget stays as it was" {
  cc -O1 -ffp-contract=off "$programs/dense.c" -o dense.plain
  run -0 "$adsm" map --report --budget 0.0001 -O1 "$programs/dense.c" -o dense
  output_has 'takes more than 0.0001 s to schedule'
  agrees dense sweeps 40 2
}

@test "flags that change what C means leave the loops alone" {
  write_project
  run -0 "$adsm" map --report -ftrapv -c -I include -DSCALE=2 fill.c
  output_has 'fill.c:4: not mapped: it is compiled with -ftrapv'
}

@test "a mistake in adsm's own options is named" {
  run -2 "$adsm" map --budget soon x.c
  output_has '--budget needs a positive number of seconds'
  run -2 "$adsm" map x.c --keep
  output_has '--keep needs a value'
  echo 'int main(void) {}' >x.c
  run -2 "$adsm" map --cc no-such-cc x.c
  output_has 'cannot run no-such-cc'
}

@test "if nvcc fails, the program is still built and right, with a warning" {
  write_project
  mkdir bin
  cat >bin/nvcc <<'SCRIPT'
#!/bin/sh
echo 'release 13.0, and broken'
test "$1" = --version
SCRIPT
  chmod +x bin/nvcc
  run -0 env PATH="$PWD/bin:$PATH" "$adsm" map -I include -DSCALE=2 main.c fill.c
  output_has 'warning: nvcc cannot compile the kernels of fill.c'
  [[ $(./a.out) == 2000 ]]
}
