# Turns the rows of `run`, which are NAME=VALUE pairs, into two tables and a JSON file. A failed run or a differing
# result makes the exit status 1. A missed target is only marked.

BEGIN {
  protocol_count = split(protocol_list, protocols, " ")
  MiB = 1048576
  allowance = 8 * MiB
}

function fail(message) {
  failures = failures "FAILED: " message "\n"
}

{
  split("", field)
  for (column = 1; column <= NF; column++) {
    split($column, pair, "=")
    field[pair[1]] = pair[2]
  }
  name = field["workload"]
  # A protocol stands for the program with no copies on adsm.
  run = field["protocol"] != "" ? field["protocol"] : field["runtime"] " " field["way"]
  if (!(name in bound)) names[++name_count] = name
  bound[name] = field["bound"]
  if (!("digest" in field)) {
    fail(name ", " run)
    next
  }
  # Two compilers of one PTX may round differently, so results are compared within a runtime.
  if (!((name, field["runtime"]) in digest)) digest[name, field["runtime"]] = field["digest"]
  if (digest[name, field["runtime"]] != field["digest"]) fail(name ", " run ": the results differ from the first run's")
  least[name] = field["least"]
  moved[name, run] = field["up"] + field["down"]
  between[name, run] = field["between"]
  faults[name, run] = field["faults"]
  seconds[name, run, "round"] = field["round_seconds"]
  seconds[name, run, "whole run"] = field["end"] - field["start"] - field["check_seconds"]
  if ("devices" in field) devices = field["devices"]
}

function add_row(badness, line, object) {
  rows++
  row_badness[rows] = badness
  row_line[rows] = line
  row_object[rows] = object
}

function print_rows_worst_first(key,    done, row, worst) {
  printf ",\n \"%s\": [", key > json
  for (done = 0; done < rows; done++) {
    worst = 0
    for (row = 1; row <= rows; row++) {
      if ((row in row_badness) && (!worst || row_badness[row] > row_badness[worst])) worst = row
    }
    print row_line[worst]
    printf "%s\n  {%s}", (done ? "," : ""), row_object[worst] > json
    delete row_badness[worst]
  }
  printf "]" > json
  rows = 0
}

function add_traffic(name,    first, bytes, met, number, protocol, cells, object) {
  first = protocols[1]
  if (!((name, first) in moved)) return
  bytes = moved[name, first]
  met = bytes <= 1.05 * least[name] + allowance
  for (number = 1; number <= protocol_count; number++) {
    protocol = protocols[number]
    if (!((name, protocol) in moved)) {
      cells = cells sprintf(" %9s", "failed")
      continue
    }
    if (bytes > moved[name, protocol] + allowance) met = 0
    cells = cells sprintf(" %9.2f", moved[name, protocol] / least[name])
    object = object sprintf("%s\"%s\": %.0f", (number > 1 ? ", " : ""), protocol, moved[name, protocol])
  }
  add_row(bytes / least[name] + (met ? 0 : 1e9),
    sprintf("%-12s %9.1f%s %11.1f %7d %11.1f%s", name, least[name] / MiB, cells, between[name, first] / MiB,
      faults[name, first], 1000 * seconds[name, first, "round"], (met ? "" : "  MISSED")),
    sprintf("\"workload\": \"%s\", \"least\": %.0f, \"moved\": {%s}, \"between_devices\": %.0f, \"met\": %s", name,
      least[name], object, between[name, first], (met ? "true" : "false")))
}

# A target of 0 is none.
function add_time(name, span, program, run, baseline, way, target,    ours, theirs, missed) {
  if (!((name, run, span) in seconds) || !((name, "nvidia " way, span) in seconds)) return
  ours = seconds[name, run, span]
  theirs = seconds[name, "nvidia " way, span]
  missed = target && ours > target * theirs
  add_row(target ? ours / theirs / target : -theirs / ours,
    sprintf("%-12s %-10s %-10s %-10s %10.2f %11.2f %7.3f %7s%s", name, span, program, baseline, 1000 * ours,
      1000 * theirs, ours / theirs, (target ? target : "-"), (missed ? "  MISSED" : "")),
    sprintf("\"workload\": \"%s\", \"span\": \"%s\", \"program\": \"%s\", \"baseline\": \"%s\", \"seconds\": %.6f, " \
      "\"baseline_seconds\": %.6f, \"ratio\": %.3f, \"target\": %s, \"met\": %s", name, span, program, baseline, ours,
      theirs, ours / theirs, (target ? target : "null"), (missed ? "false" : "true")))
}

function add_times(name,    target) {
  target = bound[name] == "transfers" ? 0.5 : bound[name] == "compute" ? 1.02 : 0
  add_time(name, "round", "no copies", protocols[1], "pageable", "pageable", target)
  add_time(name, "round", "no copies", protocols[1], "pinned", "pinned", 0)
  add_time(name, "round", "no copies", protocols[1], "pipelined", "pipelined", 1.05)
  add_time(name, "round", "no copies", protocols[1], "managed", "shared", 0)
  add_time(name, "whole run", "no copies", protocols[1], "pageable", "pageable", 1.1)
  add_time(name, "round", "pageable", "adsm pageable", "pageable", "pageable", 1.05)
}

END {
  printf "{\"device\": \"%s\", \"devices\": %d, \"virtual\": %s, \"size_mib\": %d, \"work\": %d, \"rounds\": %d",
    device, devices, (virtual ? "true" : "false"), size, work, rounds > json
  printf "%s; devices: %d, size: %d MiB, work: %d, rounds: %d\n\n", device, devices, size, work, rounds
  print "Bytes between host and devices, over the least possible. The last three columns are for " protocols[1] "."
  print "Its target is 1.05 and no more than the others, each with an allowance of 8 MiB.\n"
  printf "%-12s %9s", "workload", "least MiB"
  for (number = 1; number <= protocol_count; number++) printf " %9s", protocols[number]
  printf " %11s %7s %11s\n", "between MiB", "faults", (virtual ? "virtual ms" : "round ms")
  for (number = 1; number <= name_count; number++) add_traffic(names[number])
  print_rows_worst_first("traffic")

  if (virtual) {
    print "\nThe times are those of a round on VIRTUAL GPUs, on this CPU. They say nothing about a real GPU,"
    print "and the baselines on NVIDIA's runtime cannot run."
  } else {
    print "\nTimes on adsm, over those of hand-written copies on NVIDIA's runtime. Under 1, adsm is faster.\n"
    printf "%-12s %-10s %-10s %-10s %10s %11s %7s %7s\n", "workload", "time of", "on adsm", "baseline", "adsm ms",
      "baseline ms", "ratio", "target"
    for (number = 1; number <= name_count; number++) add_times(names[number])
  }
  print_rows_worst_first("times")
  printf ",\n \"correct\": %s}\n", (failures == "" ? "true" : "false") > json
  printf "%s", failures
  exit failures != ""
}
