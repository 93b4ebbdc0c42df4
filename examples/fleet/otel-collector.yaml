# Sends proctap's traces, logs and metrics on. In proctap's configuration, set:
#
#   output = "/var/log/proctap/otlp.jsonl"
#   format = "otlp"
#   rotate-size = "100M"
#
# It needs the Collector's contrib distribution, running as root, since the file has mode 0600.
# Releases from before June 2026 call the receiver `otlpjsonfile`, and those from before 2026 call
# the exporter `otlp`.
#
# NOT RUN: the tests have no Collector. Try `otelcol-contrib validate --config otel-collector.yaml`.

extensions:
  file_storage:  # remembers how far each file was read
    directory: /var/lib/otelcol-contrib/storage
    create_directory: true

receivers:
  otlp_json_file:
    # Files are known by their first bytes, so one that has been rotated is not read twice.
    include: [/var/log/proctap/otlp.jsonl*]
    exclude: [/var/log/proctap/*.zst]
    start_at: beginning
    max_log_size: 16MiB  # a longer line is cut, and lost
    storage: file_storage

exporters:
  otlp_grpc:
    endpoint: otel.example.com:4317

service:
  extensions: [file_storage]
  pipelines:
    traces:
      receivers: [otlp_json_file]
      exporters: [otlp_grpc]
    logs:
      receivers: [otlp_json_file]
      exporters: [otlp_grpc]
    metrics:
      receivers: [otlp_json_file]
      exporters: [otlp_grpc]
