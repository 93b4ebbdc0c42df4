#include "report/model/connections.h"

#include "base/short_text.h"
#include "report/model/event_values.h"
#include "report/model/ranking.h"

namespace proctap::report {

bool Connections::write(const Event& event) {
  const auto* const marker = std::get_if<event::Marker>(&event.body);
  if (marker == nullptr || !same_text(marker->info->provider, "beam") ||
      marker->info->name != "io") {
    return true;
  }
  const auto direction = text_argument(*marker, "direction");
  const bool is_in = direction == "in";
  if (!is_in && direction != "out") return true;

  const ConnectionKey key{processes_.current()->index, text_argument(*marker, "kind"),
                          text_argument(*marker, "port"), text_argument(*marker, "peer"),
                          text_argument(*marker, "local")};
  Rows& rows = key.kind == "file" ? files : streams;
  rows_dropped += make_room(rows, kMaxRows, [](const auto& row) { return row.second.bytes(); });
  Connection& row = rows[key];
  row.pid = marker->process.pid;
  if (auto process = text_argument(*marker, "process");
      process && (key.port || is_in || row.reads == 0)) {
    row.process = std::move(process);
  }
  (is_in ? row.bytes_in : row.bytes_out) += size_argument(*marker, "bytes");
  ++(is_in ? row.reads : row.writes);
  return true;
}

}  // namespace proctap::report
