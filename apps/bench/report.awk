# Turns rows of Google Benchmark's CSV, each after a runtime's name, into a table and a JSON file:
#   adsm,"add/shared/real_time_median",3,1.2e+07,1.1e+07,ns,...
# The median comes after the runs that it is made of, so it is what stays.

$2 !~ /^"/ || $2 ~ /_(mean|stddev|cv)"$/ { next }

$10 == "true" {
  print "benchmark " $2 " failed: " $11 > "/dev/stderr"
  failed = 1
}

{
  split(substr($2, 2), name, "/")
  program = name[1]
  way = $1 == "adsm" ? "adsm" : name[2] == "shared" ? "managed" : name[2]
  if (!(program in ways)) programs[++count] = program
  if (!((program, way) in microseconds)) ways[program] = ways[program] " " way
  microseconds[program, way] = $4 / 1000
}

END {
  if (failed) exit 1
  printf "Device: %s. Arrays of %d MiB.\n", device, size
  if (virtual) {
    print "These are times of VIRTUAL GPUs on this CPU. They say nothing about a real GPU, and NVIDIA's"
    print "baselines cannot run."
  } else {
    print "Ways other than adsm use NVIDIA's runtime. A ratio under 1 means that adsm is faster."
  }
  printf "\n%-18s %-16s %14s%s\n", "program", "way", "microseconds", virtual ? "" : "   adsm / this"
  printf "{\"device\": \"%s\", \"virtual\": %s, \"array_mib\": %d, \"results\": [",
    device, virtual ? "true" : "false", size > json

  for (row = 1; row <= count; row++) {
    program = programs[row]
    total = split(ways[program], list, " ")
    for (column = 1; column <= total; column++) {
      way = list[column]
      time = microseconds[program, way]
      ratio = way == "adsm" ? "" : sprintf("%.3f", microseconds[program, "adsm"] / time)
      printf "%-18s %-16s %14.1f%s\n", column == 1 ? program : "", virtual ? way " (virtual)" : way, time,
        ratio == "" ? "" : sprintf("%14s", ratio)
      printf "%s\n  {\"program\": \"%s\", \"way\": \"%s\", \"microseconds\": %.2f%s}", separator, program, way, time,
        ratio == "" ? "" : ", \"adsm_over_this\": " ratio > json
      separator = ","
    }
  }
  print "\n]}" > json
}
