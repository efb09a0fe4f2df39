#!/usr/bin/env bats
# shellcheck source=tests/apps/common.bash
source "$BATS_TEST_DIRNAME/../apps/common.bash"

prefix=$BATS_FILE_TMPDIR/moved

setup_file() {
  "$SOURCE/tools/install" "$BUILD" "$BATS_FILE_TMPDIR/installed"
  mv "$BATS_FILE_TMPDIR/installed" "$prefix"
}

uses_library_under() { ldd "$2" | grep -F "libadsm.so" | grep -qF "$1"; }

@test "an installed tree works after a move, with no variable set" {
  "$prefix/bin/adsm" doctor
  "$prefix/bin/adsm" nvcc "$SOURCE/apps/examples/vector_add.cu" -o vector_add
  uses_library_under "$prefix" vector_add
  env -i PATH=/usr/bin:/bin XDG_CACHE_HOME="$XDG_CACHE_HOME" ./vector_add 1000
  "$NVCC" -cudart shared "$square" -o shared
  runs_on_adsm "$prefix/bin/adsm" run -- ./shared
}

@test "only the public headers are installed" {
  [[ -f $prefix/include/adsm/adsm.h && ! -e $prefix/include/adsm/virtual.h ]]
}

@test "pkg-config serves nvcc and a C compiler" {
  read -ra options < <(PKG_CONFIG_PATH=$prefix/lib/pkgconfig pkg-config --cflags --libs adsm)
  "$NVCC" "$square" "${options[@]}" -o square
  runs_on_adsm ./square
  gcc -std=c11 -pedantic-errors -x c - "${options[@]}" -o plain <<'C'
#include <adsm/adsm.h>
int main(void) { return adsmMalloc(1) == NULL; }
C
  uses_library_under "$prefix" plain
  ./plain
}

@test "the tutorial's protocol builds, passes and saves bytes, by the page's own commands" {
  block_of() { sed -n "/^\`\`\`$1\$/,/^\`\`\`\$/ { /^\`/!p }" "$SOURCE/docs/plug-ins.md"; }
  block_of c >readahead.c
  (($(wc -l <readahead.c) < 100))
  printf '#!/bin/sh\nexec "%s" 1000 1000 6 2\n' "$BUILD/apps/examples/heat_stencil" >program
  chmod +x program
  block_of sh | sed '/check-protocol/s/$/ --programs 7/' >commands
  PATH=$prefix/bin:$PATH PKG_CONFIG_PATH=$prefix/lib/pkgconfig run -0 bash -e commands
  output_has 'readahead.so passes'
  awk -F , '{ bytes[$2] = $15 } END { exit !(bytes["./readahead.so"] > 0 && 2 * bytes["./readahead.so"] < bytes["lazy"]) }' table.csv
}

@test "CMake finds the package, and one line moves a CUDA target to adsm" {
  cmake -S "$BATS_TEST_DIRNAME/cmake_project" -B . -DCMAKE_PREFIX_PATH="$prefix" -DCMAKE_CUDA_COMPILER="$NVCC"
  cmake --build .
  runs_on_adsm ./square
  uses_library_under "$prefix" vector_add
  ./vector_add 1000
}

@test "the .deb holds a working adsm and names its libraries, and the tarball holds the sources" {
  "$SOURCE/packaging/make-packages" "$BUILD" .
  run -0 dpkg-deb --field adsm_*.deb Depends
  output_has libstdc++6
  dpkg-deb --extract adsm_*.deb root
  [[ ! -e $prefix/lib/adsm/libadsm-opencl.so || -f root$(<root/etc/OpenCL/vendors/adsm.icd) ]]
  root/usr/bin/adsm nvcc "$square" -o square
  uses_library_under "$PWD/root" square
  runs_on_adsm ./square

  mkdir sources
  tar -C sources --strip-components 1 -xf adsm-*.tar.gz
  diff <(sources/tools/source-files | sort) <("$SOURCE/tools/source-files" | sort)
}
