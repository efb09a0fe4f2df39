# Draws NAME.table, whose first line names its columns, as NAME.svg. `name` is set on the command line.
table = name . '.table'
set terminal svg size 900, 380 font 'sans-serif,13' background 'white' noenhanced
set output name . '.svg'
set datafile separator ','
stats table skip 1 using 2 nooutput
last = STATS_columns

set border 3
set tics nomirror
set grid ytics linecolor '#dddddd' linetype 1
set key outside right top reverse Left samplen 1.5
set logscale y 2
# Okabe and Ito's colours, which colour-blind readers can tell apart.
colours = '#0072b2 #e69f00 #009e73 #d55e00 #999999 #555555 #cc79a7'
colour(column) = word(colours, (column - 2) % 7 + 1)

if (name[1:4] eq 'time' || name eq 'bytes') {
  set ylabel name eq 'bytes' ? 'bytes, over hand-written copies' : 'modelled time, over pageable copies'
  set title name eq 'bytes' ? 'Bytes between host and GPU' : 'Protocols and hand-written copies, modelled on ' . name[6:]
  set style fill solid noborder
  set style histogram clustered gap 2
  set xtics rotate by -30 scale 0
  set format y '%g'
  set offsets -0.4, -0.3, 0, 0
  set arrow from graph 0, first 1 to graph 1, first 1 nohead front linewidth 0.6
  plot for [i = 2:last] table using i:xtic(1) with histograms linecolor rgb colour(i) title columnheader(i)
  exit
}

set logscale x 2
set style data linespoints
if (name eq 'scaling') {
  set title 'Kernels on resident data, modelled on nvlink16'
  set xlabel 'GPUs'
  set ylabel 'modelled speed-up'
  plot for [i = 2:last] table using 1:i linecolor rgb colour(i) pointtype (i < 9 ? 7 : 4) pointsize 0.6 title columnheader(i), \
       x with lines dashtype 2 linecolor 'black' title 'linear'
  exit
}

set ylabel 'modelled time, ms'
if (name eq 'block_size') {
  set title 'Block size, modelled on pcie2'
  set xlabel 'block size'
  set xtics ('4K' 2**12, '16K' 2**14, '64K' 2**16, '256K' 2**18, '1M' 2**20, '4M' 2**22, '16M' 2**24, '64M' 2**26)
  plot for [i = 2:last] table using 1:i linewidth 2 linecolor rgb colour(i / 2 + 1) dashtype 1 + i % 2 \
       pointtype (i % 2 ? 6 : 7) pointsize 0.6 title columnheader(i)
} else {
  set title 'Rolling size, modelled on pcie2'
  set xlabel 'dirty blocks of 2 MiB'
  plot for [i = 2:last] table using 1:i linewidth 2 linecolor rgb colour(i) pointtype 7 pointsize 0.6 title columnheader(i)
}
