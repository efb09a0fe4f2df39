fs = import('fs')
chart_js = [get_option('chartjs'), get_option('chartjs_licence')]
if fs.is_file(chart_js[0]) and fs.is_file(chart_js[1])
  page_parts = files('report/page.html', 'report/report.css', 'report/svg.js', 'report/figures.js',
                     'report/report.js') + chart_js
else
  warning('no Chart.js, so adsm compare will refuse --html;',
          'install libjs-chart.js, or set -Dchartjs and -Dchartjs_licence')
  page_parts = []
endif
report_page = custom_target(input: page_parts, output: 'report_page.c', capture: true,
                            command: [find_program('report/embed'), page_parts])

compare_library = static_library('compare',
  'compare.cpp', 'counters.cpp', 'html.cpp', 'json.cpp', 'matrix.cpp', 'reports.cpp',
  'results.cpp', 'transcript.cpp', report_page,
  dependencies: [os, settings, fmt, boost, xxhash])
