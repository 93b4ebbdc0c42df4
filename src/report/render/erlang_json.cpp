#include "report/model/ranking.h"
#include "report/render/erlang_report.h"

namespace proctap::report {
namespace {

// An array with an object for each row of a map, the highest score first.
template <typename Rows, typename Score, typename Fields>
void write_ranking(std::string_view name, const Rows& rows, JsonWriter& json, Score score,
                   Fields write_fields) {
  json.line().key(name).open_array();
  const auto score_of = [&](const auto& row) { return std::invoke(score, row.second); };
  for (const auto* row : highest(rows, rows.size(), score_of)) {
    json.line().open_object();
    write_fields(row->first, row->second);
    json.close();
  }
  json.close();
}

void write_drivers(const Erlang& erlang, JsonWriter& json) {
  const auto write_load = [&](const DriverName& driver, const DriverLoad& load) {
    json.field("driver", driver).field("calls", load.calls);
    json.field("bytes", load.output_bytes + load.control_bytes);
    json.field("output_bytes", load.output_bytes).field("control_bytes", load.control_bytes);
  };
  write_ranking("drivers", erlang.drivers, json, &DriverLoad::weight, write_load);
  write_ranking("ports", erlang.ports, json, &DriverLoad::weight,
                [&](const Erlang::Id& id, const Port& port) {
                  json.field("pid", port.pid).field("port", id.second);
                  json.field("port_name", port.name);
                  write_load(port.driver, port);
                });
}

void write_connections(const Connections& connections, JsonWriter& json) {
  const auto write_row = [&](const ConnectionKey& key, const Connection& row) {
    json.field("pid", row.pid).field("kind", key.kind).field("port", key.port);
    json.field("process", row.process).field("peer", key.peer).field("local", key.local);
    json.field("bytes_in", row.bytes_in).field("bytes_out", row.bytes_out);
    json.field("reads", row.reads).field("writes", row.writes);
  };
  write_ranking("connections", connections.streams, json, &Connection::bytes, write_row);
  write_ranking("files", connections.files, json, &Connection::bytes, write_row);
}

void write_callbacks(const Findings& findings, JsonWriter& json) {
  json.line().key("slowest_callbacks").open_array();
  for (const auto& [duration, call] : findings.erlang.slowest_callbacks) {
    json.line().open_object().field("pid", call.pid).field("callback", call.callback);
    json.field("driver", call.driver).field("process", call.process).field("port", call.port);
    json.field("port_name", call.port_name).field("offset_ns", call.start - findings.runs.begin());
    json.field("duration_ns", duration).field("unfinished", call.unfinished).close();
  }
  json.close();
}

}  // namespace

void write_erlang(const Findings& findings, JsonWriter& json) {
  const Erlang& erlang = findings.erlang;
  json.line().key("erlang").open_object();
  write_drivers(erlang, json);
  write_connections(findings.connections, json);
  write_callbacks(findings, json);
  write_ranking("openers", erlang.openers, json, &PortOpener::ports,
                [&](const Erlang::Id& id, const PortOpener& opener) {
                  json.field("pid", opener.pid).field("process", id.second);
                  json.field("ports", opener.ports());
                  json.field("drivers", std::vector(opener.drivers.begin(), opener.drivers.end()));
                });
  write_ranking("crashes", erlang.crashes, json, &Crashes::count,
                [&](const std::string& reason, const Crashes& row) {
                  json.field("reason", reason).field("count", row.count);
                  json.field("pid", row.pid).field("process", row.process);
                });
  json.field("rows_dropped", erlang.rows_dropped + findings.connections.rows_dropped).close();
}

}  // namespace proctap::report
