# The HTML page is put together from its source files and compiled in.
fs = import('fs')
page_script = ''
foreach name : [
  'text', 'lists', 'colours', 'items', 'statistics', 'lanes', 'labels', 'query', 'model', 'outline',
  'view', 'pen', 'paint', 'paint_charts', 'paint_ruler', 'pointer', 'timeline', 'cursor', 'flame',
  'widgets', 'deaths', 'overview', 'overview_processes', 'overview_erlang',
  'overview_postgresql', 'details', 'panel', 'header', 'legend', 'address', 'actions', 'controls',
  'main',
]
  page_script += fs.read('render/page' / name + '.js')
endforeach
page = fs.read('render/page/page.html')
page = page.replace('/* page.css */', fs.read('render/page/page.css'))
page = page.replace('/* page scripts */', page_script)
configure_file(
  input: 'render/page_text.h.in',
  output: 'page_text.h',
  configuration: {'PAGE': page},
)

report_lib = static_library(
  'report',
  'words.cpp',
  'read/decoder.cpp', 'read/inputs.cpp', 'read/json.cpp', 'read/line_reader.cpp',
  'read/marker_table.cpp', 'read/progress.cpp', 'read/recording.cpp', 'read/seen_lines.cpp',
  'read/choice.cpp', 'read/holes.cpp', 'read/running.cpp', 'read/slice.cpp', 'read/window.cpp',
  'read/damaged_files.cpp', 'read/parsed_lines.cpp', 'read/unpacker.cpp',
  'model/connections.cpp', 'model/erlang.cpp', 'model/event_values.cpp', 'model/findings.cpp',
  'model/gaps.cpp', 'model/markers.cpp', 'model/processes.cpp', 'model/runs.cpp', 'model/sample.cpp',
  'model/self_time.cpp', 'model/stacks.cpp',
  'model/cause.cpp', 'model/deaths.cpp', 'model/incidents.cpp', 'model/own_time.cpp',
  'model/repeats.cpp', 'model/rerun.cpp',
  'render/destination.cpp', 'render/erlang_json.cpp', 'render/erlang_text.cpp', 'render/folded.cpp',
  'model/charts.cpp', 'render/hit_details.cpp',
  'render/html.cpp', 'render/json_report.cpp', 'render/json_writer.cpp',
  'model/postgresql.cpp', 'render/postgresql_report.cpp',
  'render/perfetto.cpp', 'render/table.cpp', 'render/text_report.cpp',
  'render/deaths_text.cpp', 'render/hits_text.cpp', 'render/process_json.cpp',
  'render/process_text.cpp',
  dependencies: [base, json, threads, dependency('libzstd'), dependency('zlib')],
)
report = declare_dependency(link_with: report_lib, dependencies: base)
