#!/usr/bin/env bats
# shellcheck source=tests/apps/common.bash
source "$BATS_TEST_DIRNAME/../apps/common.bash"

pack="$BATS_FILE_TMPDIR/moved pack"

setup_file() {
  IFS=: read -ra files <<<"$PACK_FILES"
  "$SOURCE/packaging/acceptance/assemble" "$BUILD" "$BATS_FILE_TMPDIR/pack" "${files[@]}"
  mv "$BATS_FILE_TMPDIR/pack" "$pack"
}

@test "the moved pack takes no library from the machine but glibc's" {
  LD_LIBRARY_PATH=$pack/lib find "$pack" -type f -executable -exec ldd {} + 2>/dev/null | grep ' => ' >libraries
  grep -qF "libadsm.so.0 => $pack/" libraries
  run -1 grep -vE "=> $pack/|lib(c|m|dl|rt|pthread)\.so" libraries
}

@test "a rehearsal passes, and says that it is one" {
  run -0 "$pack/run" --rehearse --only '^doctor|heat_stencil.*adaptive|cublas'
  output_has REHEARSAL
  jq -e '.passed and .rehearsal and [.steps[].status] == ["passed", "passed", "passed", "skipped", "skipped"]' \
    adsm-acceptance.json
}

@test "with no GPU it fails, and does not move to virtual ones" {
  run -1 env CUDA_VISIBLE_DEVICES= "$pack/run" --only '^doctor|cudart_test on cuda$'
  jq -e '(.passed or .rehearsal | not) and [.steps[].status] == ["failed", "failed"]' adsm-acceptance.json
}

@test "it measures a profile, and the model of a modelled machine is close to it" {
  run -0 "$pack/run" --rehearse --only '^model'
  jq -e '(.profile | contains("upload_gb_per_s = 50")) and (.model.programs | length) == 14 and .model.median_error < 0.05' \
    adsm-acceptance.json
}
