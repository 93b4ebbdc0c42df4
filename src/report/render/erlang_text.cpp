#include "base/duration_text.h"
#include "base/joined.h"
#include "report/render/erlang_report.h"
#include "report/render/sections.h"

namespace proctap::report {
namespace {

std::string or_dash(const std::optional<std::string>& text) { return text.value_or("-"); }

class ErlangText : Sections {
 public:
  ErlangText(const JobFindings& job, std::size_t top, bool full)
      : Sections(full), erlang_(job.erlang), connections_(job.connections), top_(top) {}

  std::string text() && {
    streams("Erlang connections, by bytes in", &Connection::bytes_in);
    streams("Erlang connections, by bytes out", &Connection::bytes_out);
    files();
    dropped(connections_.rows_dropped);
    callbacks();
    drivers();
    openers();
    crashes();
    dropped(erlang_.rows_dropped);
    return std::move(text_);
  }

 private:
  void streams(std::string_view title, std::uint64_t Connection::*bytes) {
    Connections::Rows rows = connections_.streams;
    std::erase_if(rows, [&](const auto& row) { return row.second.*bytes == 0; });
    ranking(
        title, Table({">BYTES", ">PID", "KIND", "PORT", "PROCESS", "PEER"}), rows, top_,
        [&](const Connection& row) { return row.*bytes; },
        [&](const ConnectionKey& key, const Connection& row) {
          return std::vector{grouped(row.*bytes), std::to_string(row.pid), or_dash(key.kind),
                             or_dash(key.port),   or_dash(row.process),    or_dash(key.peer)};
        });
  }

  void files() {
    ranking(
        "Erlang files", Table({">READ", ">WRITTEN", ">PID", "PROCESS", "PATH"}), connections_.files,
        top_, [](const Connection& row) { return row.bytes(); },
        [](const ConnectionKey& key, const Connection& row) {
          return std::vector{grouped(row.bytes_in), grouped(row.bytes_out), std::to_string(row.pid),
                             or_dash(row.process), or_dash(key.peer)};
        });
  }

  void callbacks() {
    if (erlang_.slowest_callbacks.empty()) return;
    Table table({">TIME", ">PID", "CALLBACK", "DRIVER", "PORT", "PROCESS", "NAME"});
    for (const auto& [duration, call] : erlang_.slowest_callbacks) {
      table.add({duration_text(duration), std::to_string(call.vm->pid), or_dash(call.callback),
                 or_dash(call.driver), or_dash(call.port), or_dash(call.process),
                 or_dash(call.port_name)});
    }
    section("Slowest Erlang callbacks", table, 0);
  }

  void drivers() {
    const auto weight = [](const DriverLoad& load) { return load.weight(); };
    ranking("Erlang drivers", Table({">CALLS", ">OUTPUT", ">CONTROL", "DRIVER"}), erlang_.drivers,
            kListRows, weight, [](const DriverName& name, const DriverLoad& load) {
              return std::vector{grouped(load.calls), grouped(load.output_bytes),
                                 grouped(load.control_bytes), name.value_or("(unknown)")};
            });
    ranking("Erlang ports",
            Table({">CALLS", ">OUTPUT", ">CONTROL", ">PID", "PORT", "DRIVER", "NAME"}),
            erlang_.ports, top_, weight, [](const Erlang::Id& id, const Port& port) {
              return std::vector{grouped(port.calls),
                                 grouped(port.output_bytes),
                                 grouped(port.control_bytes),
                                 std::to_string(port.pid),
                                 id.second,
                                 or_dash(port.driver),
                                 port.name};
            });
  }

  void openers() {
    ranking(
        "Erlang port openers", Table({">PORTS", ">PID", "PROCESS", "DRIVERS"}), erlang_.openers,
        top_, [](const PortOpener& opener) { return opener.ports(); },
        [](const Erlang::Id& id, const PortOpener& opener) {
          return std::vector{grouped(opener.ports()), std::to_string(opener.pid), id.second,
                             opener.drivers.empty() ? "-" : joined(opener.drivers, ", ")};
        });
  }

  void crashes() {
    ranking(
        "Erlang crashes", Table({">COUNT", ">PID", "FIRST", "REASON"}), erlang_.crashes, top_,
        [](const Crashes& row) { return row.count; },
        [](const std::string& reason, const Crashes& row) {
          return std::vector{grouped(row.count), std::to_string(row.vm->pid), or_dash(row.process),
                             reason};
        });
  }

  const Erlang& erlang_;
  const Connections& connections_;
  std::size_t top_;
};

}  // namespace

std::string erlang_text(const JobFindings& job, std::size_t top, bool full) {
  return ErlangText(job, top, full).text();
}

}  // namespace proctap::report
