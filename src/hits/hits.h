// Takes the records of hits, and writes markers, spans or statistics.
#pragma once

#include <memory>
#include <string_view>

#include "hits/hit_decoder.h"
#include "hits/marker_table.h"
#include "hits/spans.h"
#include "hits/stats.h"
#include "kernel/record.h"

namespace proctap::hits {

class Hits {
 public:
  Hits(const Options& options, kernel::MarkerMaps& maps, emit::Emitter& emitter)
      : emitter_(emitter),
        table_(options, maps),
        statistics_(options, maps, table_, emitter),
        spans_(options, maps, table_, statistics_, emitter) {}

  // `stack` may be null.
  void write_marker(std::string_view record, const emit::SharedStack& stack) {
    const auto& header = kernel::record_as<wire_header>(record);
    const Spec* spec = table_.spec(header.detail);
    if (spec == nullptr) return emitter_.losses().add(LossStage::table, 1);
    emitter_.emit_hit(
        header.time, decoder_.decode(record, *spec), stack,
        [this, marker = spec->wire.marker](emit::Fate fate) { table_.count(marker, fate); });
  }

  MarkerTable& table() { return table_; }
  Statistics& statistics() { return statistics_; }
  Spans& spans() { return spans_; }

 private:
  emit::Emitter& emitter_;
  HitDecoder decoder_;
  MarkerTable table_;
  Statistics statistics_;
  Spans spans_;
};

}  // namespace proctap::hits
