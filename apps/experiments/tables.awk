# Turns the measurements into one table for each plot, and prints how adaptive stands against the other protocols.

function put(table, row, column, value) {
  if (!((table, row) in isRow)) { isRow[table, row]; rows[table, ++rowCount[table]] = row }
  if (!((table, column) in isColumn)) { isColumn[table, column]; columns[table, ++columnCount[table]] = column }
  cell[table, row, column] = value
}

# Each cell is over that of the base column, if there is one.
function write(table, base,    row, column, line, r, c) {
  line = "x"
  for (c = 1; c <= columnCount[table]; ++c) line = line "," columns[table, c]
  print line >(table ".table")
  for (r = 1; r <= rowCount[table]; ++r) {
    line = row = rows[table, r]
    for (c = 1; c <= columnCount[table]; ++c) {
      column = columns[table, c]
      if ((table, row, column) in cell) line = line "," cell[table, row, column] / (base ? cell[table, row, base] : 1)
      else line = line ",NaN"
    }
    print line >(table ".table")
  }
}

function rank(table,    r, c, row, best, others, time) {
  split("rolling lazy batch", others, " ")
  printf "modelled on %s: adaptive over the best other protocol, and over pageable copies\n", substr(table, 6)
  for (r = 1; r <= rowCount[table]; ++r) {
    row = rows[table, r]
    best = others[1]
    for (c in others) if (cell[table, row, others[c]] < cell[table, row, best]) best = others[c]
    time = cell[table, row, "adaptive"]
    printf "  %-12s %.2f (%s)\t%.2f\n", row, time / cell[table, row, best], best, time / cell[table, row, "pageable"]
  }
}

FNR == 1 { next }
FILENAME ~ /scaling/ { put("scaling", $3, $1, $5) }
$1 == "protocols" { put("time_" $2, $3, $4, $7 + 0) }
$1 == "protocols" && $2 == "pcie2" && $4 != "pinned" { put("bytes", $3, $4, $8) }
$1 == "block_size" { put($1, $5, $3 ": " $4, 1000 * $7) }
$1 == "rolling_size" { put($1, $6, $3, 1000 * $7) }

END {
  for (table in rowCount) write(table, table ~ /^(time|bytes)/ ? "pageable" : "")
  if ("time_pcie2" in rowCount) {
    rank("time_pcie2")
    rank("time_pcie5")
  }
}
