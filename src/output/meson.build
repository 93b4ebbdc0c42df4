output_lib = static_library(
  'output',
  'labels.cpp', 'live_processes.cpp', 'output.cpp', 'setup.cpp', 'shared_output.cpp',
  'warnings.cpp',
  'format/json_format.cpp', 'format/json_values.cpp', 'format/messages.cpp',
  'format/text_format.cpp',
  'io/compressor.cpp', 'io/destination.cpp', 'io/location.cpp', 'io/log_file.cpp', 'io/writer.cpp',
  'io/writer_thread.cpp',
  'metrics/exposition.cpp', 'metrics/metrics.cpp', 'metrics/metrics_file.cpp',
  'otlp/attributes.cpp', 'otlp/open_spans.cpp', 'otlp/otlp_format.cpp', 'otlp/statistics.cpp',
  'otlp/traces.cpp',
  dependencies: [base, dependency('libzstd')],
)
output = declare_dependency(link_with: output_lib, dependencies: base)
