// --spans: the kernel pairs the ends; this keeps each start's record until its end comes, and gives
// up the spans whose end never will.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "hits/hit_decoder.h"
#include "hits/marker_table.h"
#include "hits/stats.h"
#include "kernel/record.h"
#include "target/procfs.h"

namespace proctap::hits {

class Spans {
 public:
  Spans(const Options& options, kernel::MarkerMaps& maps, MarkerTable& table,
        Statistics& statistics, emit::Emitter& emitter)
      : options_(options), maps_(maps), table_(table), statistics_(statistics), emitter_(emitter) {}

  // A record of one of the four span types. Only a start has a `stack`, and need not.
  void handle(std::string_view record, emit::SharedStack stack);

  // The process, or with a `tid` that thread, has left its open spans for good. If a signal has
  // killed it, the quick ones are written too.
  void abandon(std::uint32_t tgid, target::Pid tid, std::uint64_t time, bool is_fatal = false);

  // Gives up the spans that were left with no record of that. Drain the ring between two calls.
  void find_abandoned(std::uint64_t now);

  // Gives up all that is open, once the programs are muted and the ring is drained.
  void finish(std::uint64_t now);

 private:
  // A process's spans are neighbours, and so are a thread's.
  using Key = std::tuple<std::uint32_t, std::uint64_t, std::uint32_t, std::uint32_t, std::uint32_t>;
  struct Start {
    std::string record;
    emit::SharedStack stack;
    bool gone_from_kernel = false;
    bool was_orphan = false;

    [[nodiscard]] const wire_header& header() const {
      return kernel::record_as<wire_header>(record);
    }
  };
  using Starts = std::map<Key, Start>;
  // The span's parameters, and the positions among the end's of those that the start lacks.
  struct Pairing {
    const MarkerInfo* info = nullptr;
    std::vector<std::size_t> from_end;
  };

  static Key key_of(const wire_span_key& key);
  const Pairing& pairing(const Spec& start, const Spec* end);
  void write(const Start& start, std::string_view end, std::uint64_t time,
             bool however_quick = false);
  void write_unfinished(const Start& start, const wire_open_span& open, std::uint64_t time,
                        bool is_fatal);
  void count(std::string_view record, emit::Fate fate);
  Starts::iterator lose(Starts::iterator start);
  void give_up(const wire_span_key& key, const wire_open_span& open, std::uint64_t time);
  [[nodiscard]] bool is_orphan(const wire_span_key& key, const wire_open_span& open) const;

  const Options& options_;
  kernel::MarkerMaps& maps_;
  MarkerTable& table_;
  Statistics& statistics_;
  emit::Emitter& emitter_;
  Starts starts_;
  std::map<std::pair<const MarkerInfo*, const MarkerInfo*>, Pairing> pairings_;
  HitDecoder start_decoder_, end_decoder_;
  std::uint64_t searched_ns_ = 0;
};

}  // namespace proctap::hits
