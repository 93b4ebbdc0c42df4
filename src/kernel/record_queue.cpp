#include "kernel/record_queue.h"

#include <algorithm>
#include <functional>

namespace proctap::kernel {
namespace {

std::uint64_t acquire(const __u64& word) { return __atomic_load_n(&word, __ATOMIC_ACQUIRE); }

}  // namespace

// A batch can hold records that were met while it was open.
void RecordQueue::Lane::add(Piece piece) {
  const std::uint64_t known = pieces.empty() ? taken : pieces.back().end();
  if (piece.bytes.empty() || piece.end() <= known) return;
  if (piece.position < known) piece.skip(known - piece.position);
  if (!pieces.empty() && pieces.back().bytes.end() == piece.bytes.begin() &&
      piece.position == known) {
    std::string_view& last = pieces.back().bytes;
    last = {last.data(), last.size() + piece.bytes.size()};
  } else {
    pieces.push_back(piece);
  }
}

void RecordQueue::look() {
  for (std::size_t slot = 0; slot < batches_.size(); ++slot) {
    lanes_[slot].due = acquire(batches_[slot].end);
  }
  lanes_.back().due = ring_.produced();

  // In this order, so that a batch which leaves its slot meanwhile is found in the ring.
  for (std::size_t slot = 0; slot < batches_.size(); ++slot) copy_open_batch(slot);
  index_ring();

  heads_.clear();
  due_lanes_ = 0;
  for (Lane& lane : lanes_) {
    lane.add(lane.open);
    add_head(lane);
  }
}

void RecordQueue::copy_open_batch(std::size_t slot) {
  Lane& lane = lanes_[slot];
  if (!lane.pieces.empty() && lane.pieces.back().place >= kNotInRing) lane.pieces.pop_back();
  lane.open = {};

  const wire_batch& batch = batches_[slot];
  const std::uint64_t end = acquire(batch.end);
  const std::uint64_t start = acquire(batch.header.start);
  const std::uint64_t from = std::max(start, lane.taken);
  if (from >= end) return;
  lane.copy.resize((end - from) / sizeof(std::uint64_t));
  const auto* words = reinterpret_cast<const __u64*>(&batch.records[from - start]);
  for (std::uint64_t& word : lane.copy) word = acquire(*words++);
  if (acquire(batch.header.start) != start) return;
  lane.open = {{reinterpret_cast<const char*>(lane.copy.data()), end - from}, from, kNotInRing};
}

void RecordQueue::index_ring() {
  for (const std::uint64_t end = ring_.produced(); indexed_ < end;) {
    const std::string_view record = ring_.record_at(indexed_);
    const std::uint64_t size = framed_size(record.size());
    if (const auto& batch = record_as<wire_batch_header>(record); batch.type == WIRE_BATCH) {
      lanes_[batch.slot].add({record.substr(sizeof(batch)), batch.start,
                              indexed_ + sizeof(wire_frame) + sizeof(batch)});
    } else {
      lanes_.back().add({{record.data() - sizeof(wire_frame), size}, indexed_, indexed_});
    }
    indexed_ += size;
  }
}

void RecordQueue::add_head(Lane& lane) {
  if (lane.pieces.empty()) return;
  heads_.push_back({lane.pieces.front().time(), lane.pieces.front().place, &lane});
  std::ranges::push_heap(heads_, std::greater());
  if (lane.is_due()) ++due_lanes_;
}

RecordQueue::Run RecordQueue::begin_run() {
  std::ranges::pop_heap(heads_, std::greater());
  Lane& lane = *heads_.back().lane;
  heads_.pop_back();
  Piece& piece = lane.pieces.front();
  std::uint64_t end = std::min(piece.end(), piece.position + release_stride());
  if (lane.is_due()) {
    end = std::min(end, lane.due);
    --due_lanes_;
  }
  return {&lane, &piece, piece.position, end, heads_.empty() ? UINT64_MAX : heads_.front().time};
}

void RecordQueue::end_run(const Run& run) {
  run.lane->taken = run.piece->position;
  unreleased_ += run.piece->position - run.start;
  if (run.piece->bytes.empty()) run.lane->pieces.pop_front();
  add_head(*run.lane);
  if (unreleased_ >= release_stride()) release();
}

void RecordQueue::release() {
  std::uint64_t needed = indexed_;
  for (const Head& head : heads_) needed = std::min(needed, head.place);
  ring_.release(needed);
  unreleased_ = 0;
}

std::uint64_t RecordQueue::progress() const {
  std::uint64_t sum = ring_.produced();
  for (const wire_batch& batch : batches_) sum += acquire(batch.end);
  return sum;
}

}  // namespace proctap::kernel
