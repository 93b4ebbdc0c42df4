// The records of the ring and of the CPUs' batches, as one sequence. batch_wire.h has the writers'
// side.
//
// Each slot's records form a lane, and those that went to the ring on their own form one more.
// A lane keeps its order, and lanes are merged by time. A record's time is taken before the record
// is published. So if one record was published before another was begun, neither it nor anything
// ahead of it in its lane has as late a time, and it comes first. That gives each thread's order
// across CPUs, and puts a process's hits between its exec and its exit. The end of a
// postgresql:statement has the time of an earlier hit, so it can overtake what came after that.
//
// The merge must also know of every such earlier record. So look() first notes where each lane
// ends, and only then gathers the lanes. What lies before those ends is due. Anything later is
// passed on only if the merge puts it ahead of a record that is due.
#pragma once

#include <cstdint>
#include <deque>
#include <span>
#include <string_view>
#include <tuple>
#include <vector>

#include "kernel/record.h"
#include "kernel/ring.h"

namespace proctap::kernel {

class RecordQueue {
 public:
  RecordQueue(Ring ring, std::span<const wire_batch> batches)
      : ring_(std::move(ring)), batches_(batches), lanes_(batches.size() + 1) {}

  // Makes all that has been published so far due.
  void look();

  // Passes on what is due, while `visit` takes it by returning true. False if it refused a record.
  template <typename Visit>
  bool drain(Visit visit) {
    while (due_lanes_ > 0) {
      Run run = begin_run();
      bool taken = true;
      do {
        const char* frame = run.piece->bytes.data();
        __builtin_prefetch(frame + kPrefetchDistance);  // a usual record takes two cache lines
        __builtin_prefetch(frame + kPrefetchDistance + 64);
        const std::uint32_t size = record_as<wire_frame>(run.piece->bytes).size;
        taken = visit(std::string_view(frame + sizeof(wire_frame), size));
        if (taken) run.piece->skip(framed_size(size));
      } while (taken && run.goes_on());
      end_run(run);
      if (!taken) break;
    }
    release();
    return due_lanes_ == 0;
  }

  // In bytes, of the ring alone.
  [[nodiscard]] std::uint64_t size() const { return ring_.size(); }
  [[nodiscard]] std::uint64_t waiting() const { return ring_.produced() - ring_.released(); }

  // A number that changes with every new record.
  [[nodiscard]] std::uint64_t progress() const;

 private:
  static constexpr std::size_t kPrefetchDistance = 1024;
  // The place of an open batch, which will be beyond all that is in the ring.
  static constexpr std::uint64_t kNotInRing = UINT64_MAX / 2;

  // Frames and records of one lane that lie together.
  struct Piece {
    void skip(std::uint64_t size) {
      bytes.remove_prefix(size);
      position += size;
      place += size;
    }
    [[nodiscard]] std::uint64_t end() const { return position + bytes.size(); }
    [[nodiscard]] std::uint64_t time() const {
      return reinterpret_cast<const wire_header*>(bytes.data() + sizeof(wire_frame))->time;
    }

    std::string_view bytes;
    std::uint64_t position = 0;  // in the lane
    std::uint64_t place = 0;     // in the ring
  };

  struct Lane {
    void add(Piece piece);
    [[nodiscard]] bool is_due() const { return !pieces.empty() && pieces.front().position < due; }

    std::deque<Piece> pieces;
    std::uint64_t taken = 0, due = 0;  // positions
    std::vector<std::uint64_t> copy;   // of the open batch
    Piece open;                        // in `copy`
  };

  // A lane's first record.
  struct Head {
    bool operator>(const Head& other) const {
      return std::tie(time, place) > std::tie(other.time, other.place);
    }

    std::uint64_t time, place;
    Lane* lane;
  };

  // Records of one piece that no other lane interrupts.
  struct Run {
    [[nodiscard]] bool goes_on() const { return piece->position < end && piece->time() < before; }

    Lane* lane;
    Piece* piece;
    std::uint64_t start, end;  // positions
    std::uint64_t before;      // a time
  };

  void copy_open_batch(std::size_t slot);
  void index_ring();
  void add_head(Lane& lane);
  Run begin_run();
  void end_run(const Run& run);
  void release();
  [[nodiscard]] std::uint64_t release_stride() const { return ring_.size() / 64; }

  Ring ring_;
  std::span<const wire_batch> batches_;
  std::vector<Lane> lanes_;  // by slot; then that of single records, with the ring's positions
  std::vector<Head> heads_;  // a heap
  std::size_t due_lanes_ = 0;
  std::uint64_t indexed_ = 0;     // the ring's records before this are in lanes, or taken
  std::uint64_t unreleased_ = 0;  // bytes taken since the last release
};

}  // namespace proctap::kernel
