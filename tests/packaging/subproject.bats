#!/usr/bin/env bats
# shellcheck source=tests/apps/common.bash
source "$BATS_TEST_DIRNAME/../apps/common.bash"

@test "a Meson project gets adsm from a git URL" {
  # A repository of the files as they are now, committed or not.
  git init --quiet --initial-branch main origin
  "$SOURCE/tools/source-files" | tar -C "$SOURCE" --files-from - -c | tar -C origin -x
  git -C origin add .
  git -C origin -c user.name=test -c user.email=test@example.invalid commit --quiet --no-gpg-sign --message sources

  mkdir -p user/subprojects
  cp "$BATS_TEST_DIRNAME/meson_project/meson.build" "$square" user
  printf '[wrap-git]\nurl = file://%s\nrevision = main\n' "$PWD/origin" >user/subprojects/adsm.wrap
  # Set COMPILE_SUBPROJECT to compile all of it.
  [[ -v COMPILE_SUBPROJECT ]] || export CXX="$BATS_TEST_DIRNAME/reuse-objects c++"
  PATH=$(dirname "$NVCC"):$PATH meson setup build user --buildtype=plain --force-fallback-for=adsm
  ninja -C build -j "$(nproc)"
  runs_on_adsm build/square
}
