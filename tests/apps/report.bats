#!/usr/bin/env bats
# shellcheck source=tests/apps/common.bash
source "$BATS_TEST_DIRNAME/common.bash"

# Prints the page as a browser has built it, and fails if the browser has a complaint about it.
browse() {
  chromium --headless --no-sandbox --disable-gpu --disable-background-networking --disable-component-update \
    --host-resolver-rules='MAP * ~NOTFOUND' --user-data-dir="$PWD/profile" --enable-logging=stderr \
    --dump-dom "file://$PWD/$1" 2>log
  ! grep CONSOLE log >&2
}

@test "a browser draws every figure, and names stay text" {
  name='<img src=x onerror=alert(1)><!--<script>'
  phase=$'</script><script>alert(2)</script>&amp;\x01\xff'
  "$adsm" nvcc "$SOURCE/tests/apps/programs/phases.cu" -o "$name"
  "$adsm" compare --protocols rolling,batch --block-sizes 256K,2M --rolling-sizes 1,auto --devices 1,2 --repeat 2 \
    --model pcie2 --split always --html out.html --json out.json -- "./$name" "$phase"
  # The array comes back outside the phase.
  jq -e '.results[0].bytes | .host_to_device == 4194304 and .device_to_host == 0' out.json
  grep -q 'Permission is hereby granted' out.html
  browse out.html >page
  python3 "$BATS_TEST_DIRNAME/check_report.py" page out.json

  run ! grep -q 'each way; devices virtual:1' page
  cat >>out.html <<'HTML'
<script>Object.assign(document.querySelector('select'), {value: 'virtual:1'}).dispatchEvent(new Event('change'))</script>
HTML
  browse out.html >page
  grep -q 'each way; devices virtual:1' page
}

@test "a report of failed runs and of a program without adsm still shows its table" {
  # shellcheck disable=SC2016
  run -1 "$adsm" compare --block-sizes 4K,8K --repeat 1 --html out.html -- sh -c '[ $ADSM_PROTOCOL = lazy ]'
  browse out.html >page
  grep -q '<td class="name">failed: exit status 1</td>' page
  grep -q 'download="time-by-block_size.svg"' page
}
