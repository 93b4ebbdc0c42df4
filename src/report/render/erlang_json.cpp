#include "report/model/ranking.h"
#include "report/render/erlang_report.h"
#include "report/render/json_report.h"

namespace proctap::report {
namespace {

class ErlangJson {
 public:
  ErlangJson(const Findings& findings, JsonWriter& json) : findings_(findings), json_(json) {}

  void write() {
    json_.line().key("erlang").open_object();
    drivers();
    connections("connections", &Connections::streams);
    connections("files", &Connections::files);
    callbacks();
    ranking("openers", &JobFindings::erlang, &Erlang::openers, &PortOpener::ports,
            [&](const Erlang::Id& id, const PortOpener& opener) {
              vm(id.first).field("process", id.second).field("ports", opener.ports());
              json_.field("drivers", std::vector(opener.drivers.begin(), opener.drivers.end()));
            });
    ranking("crashes", &JobFindings::erlang, &Erlang::crashes, &Crashes::count,
            [&](const std::string& reason, const Crashes& row) {
              json_.field("reason", reason).field("count", row.count);
              write_ids(*row.vm, json_).field("process", row.process);
            });
    std::uint64_t dropped = 0;
    for (const JobFindings& job : findings_.jobs) {
      dropped += job.erlang.rows_dropped + job.connections.rows_dropped;
    }
    json_.field("rows_dropped", dropped).close();
  }

 private:
  JsonWriter& vm(std::size_t index) { return write_ids(findings_.processes.all()[index], json_); }

  // An array with an object for each row of a map in each job, the highest score first.
  void ranking(std::string_view name, auto part, auto map, auto score, auto write_fields) {
    json_.line().key(name).open_array();
    const auto score_of = [&](const auto& row) { return std::invoke(score, row.second); };
    for (const JobFindings& job : findings_.jobs) {
      const auto& rows = job.*part.*map;
      for (const auto* row : highest(rows, rows.size(), score_of)) {
        open_row(job, json_);
        write_fields(row->first, row->second);
        json_.close();
      }
    }
    json_.close();
  }

  void drivers() {
    const auto write_load = [&](const DriverName& driver, const DriverLoad& load) {
      json_.field("driver", driver).field("calls", load.calls);
      json_.field("bytes", load.output_bytes + load.control_bytes);
      json_.field("output_bytes", load.output_bytes).field("control_bytes", load.control_bytes);
    };
    ranking("drivers", &JobFindings::erlang, &Erlang::drivers, &DriverLoad::weight, write_load);
    ranking("ports", &JobFindings::erlang, &Erlang::ports, &DriverLoad::weight,
            [&](const Erlang::Id& id, const Port& port) {
              vm(id.first).field("port", id.second).field("port_name", port.name);
              write_load(port.driver, port);
            });
  }

  void connections(std::string_view name, Connections::Rows Connections::*rows) {
    ranking(name, &JobFindings::connections, rows, &Connection::bytes,
            [&](const ConnectionKey& key, const Connection& row) {
              vm(key.vm).field("kind", key.kind).field("port", key.port);
              json_.field("process", row.process).field("peer", key.peer).field("local", key.local);
              json_.field("bytes_in", row.bytes_in).field("bytes_out", row.bytes_out);
              json_.field("reads", row.reads).field("writes", row.writes);
            });
  }

  void callbacks() {
    json_.line().key("slowest_callbacks").open_array();
    for (const JobFindings& job : findings_.jobs) {
      for (const auto& [duration, call] : job.erlang.slowest_callbacks) {
        write_ids(*call.vm, open_row(job, json_)).field("callback", call.callback);
        json_.field("driver", call.driver).field("process", call.process).field("port", call.port);
        json_.field("port_name", call.port_name);
        json_.field("offset_ns", call.start - findings_.runs.begin());
        json_.field("duration_ns", duration).field("unfinished", false).close();
      }
    }
    json_.close();
  }

  const Findings& findings_;
  JsonWriter& json_;
};

}  // namespace

void write_erlang(const Findings& findings, JsonWriter& json) {
  ErlangJson(findings, json).write();
}

}  // namespace proctap::report
