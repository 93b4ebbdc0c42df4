#include "emit/hit_queue.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <new>
#include <utility>

namespace proctap::emit {
namespace {

// A chunk is a small share of its queue, so that little memory lies unused.
constexpr std::size_t kChunksInQueue = 16;
constexpr std::size_t kSmallestChunk = 512;
constexpr std::size_t kLargestChunk = std::size_t{64} << 10U;

constexpr std::size_t kCacheLine = 64, kUsualHit = 3 * kCacheLine, kPrefetched = 16 * kUsualHit;

// Its text follows it.
struct [[gnu::packed]] PackedValue {
  std::uint64_t bits;
  std::uint32_t text_size : 24;
  ValueState state : 8;
};

}  // namespace

// A PackedValue for each argument follows it.
struct HitQueue::Head {
  std::uint64_t boot_ns, duration_ns;
  const MarkerInfo* info;
  Tally tally;
  std::uint32_t size;  // up to the next head
  std::int32_t tid;
  std::uint8_t comm_size;
  bool is_span, unfinished, has_stack;
  std::array<char, 16> comm;
};

char* HitQueue::room_for(std::size_t size) {
  if (chunks_.empty() || chunks_.back().bytes.size() - chunks_.back().end < size) {
    const std::size_t usual = std::clamp(size_ / kChunksInQueue, kSmallestChunk, kLargestChunk);
    chunks_.push_back({std::vector<char>(std::max(size, usual))});
    size_ += sizeof(Chunk) + chunks_.back().bytes.size();
  }
  Chunk& chunk = chunks_.back();
  return chunk.bytes.data() + std::exchange(chunk.end, chunk.end + size);
}

void HitQueue::push(std::uint64_t boot_ns, const event::Marker& marker, const event::Span* span,
                    const SharedStack& stack, const Tally& tally) {
  std::size_t size = sizeof(Head) + marker.args.size() * sizeof(PackedValue);
  for (const Value& value : marker.args) size += value.text.size();
  size = (size + alignof(Head) - 1) / alignof(Head) * alignof(Head);

  char* at = room_for(size);
  Head& head = *new (at) Head;  // an initializer would first zero it, which takes longer
  head.boot_ns = boot_ns;
  head.duration_ns = span != nullptr ? span->duration_ns : 0;
  head.info = marker.info;
  head.tally = tally;
  head.size = static_cast<std::uint32_t>(size);
  head.tid = marker.tid;
  head.is_span = span != nullptr;
  head.unfinished = span != nullptr && span->unfinished;
  head.has_stack = stack != nullptr;
  head.comm_size =
      static_cast<std::uint8_t>(marker.process.comm.copy(head.comm.data(), head.comm.size()));
  at += sizeof(Head);
  for (const Value& value : marker.args) {
    const PackedValue packed{value.bits, static_cast<std::uint32_t>(value.text.size()) & 0xFFFFFFU,
                             value.state};
    std::memcpy(at, &packed, sizeof(packed));
    at += sizeof(packed);
    at += value.text.copy(at, packed.text_size);
  }
  ++count_;
  if (!stack) return;
  chunks_.back().stacks.push_back(stack);
  size_ += stack->size();
}

const HitQueue::Head& HitQueue::oldest_head() const {
  const Chunk& chunk = chunks_.front();
  return *reinterpret_cast<const Head*>(chunk.bytes.data() + chunk.begin);
}

std::uint64_t HitQueue::oldest_ns() const { return oldest_head().boot_ns; }

HitQueue::Hit HitQueue::oldest() {
  const Head& head = oldest_head();
  const char* at = reinterpret_cast<const char*>(&head + 1);
  values_.resize(head.info->parameters.size());
  for (Value& value : values_) {
    PackedValue packed{};
    std::memcpy(&packed, at, sizeof(packed));
    value = {packed.state, packed.bits, {at + sizeof(packed), packed.text_size}};
    at = value.text.data() + value.text.size();
  }
  event::Marker marker{process_, head.tid, head.info, values_, {}};
  marker.process.comm = {head.comm.data(), head.comm_size};
  marker.process.container = view_of(container_);
  const Chunk& chunk = chunks_.front();
  return {head.is_span ? EventBody(event::Span{marker, head.duration_ns, head.unfinished})
                       : EventBody(marker),
          head.has_stack ? chunk.stacks[chunk.first_stack] : nullptr, head.tally};
}

void HitQueue::pop() {
  const Head& head = oldest_head();
  Chunk& chunk = chunks_.front();
  if (head.has_stack) size_ -= std::exchange(chunk.stacks[chunk.first_stack++], nullptr)->size();
  chunk.begin += head.size;
  --count_;
  // The oldest hits have long left the cache, and each tells where the next one is.
  for (std::size_t ahead = 0; ahead < kUsualHit; ahead += kCacheLine) {
    __builtin_prefetch(chunk.bytes.data() + std::min(chunk.begin + kPrefetched + ahead, chunk.end));
  }
  if (chunk.begin < chunk.end) return;
  size_ -= sizeof(Chunk) + chunk.bytes.size();
  chunks_.pop_front();
}

void HitQueue::discard() {
  oldest_head().tally(Fate::filtered);
  pop();
}

void HitQueue::request_stacks() const {
  for (const Chunk& chunk : chunks_) {
    for (const SharedStack& stack : std::span(chunk.stacks).subspan(chunk.first_stack)) {
      stack->request();
    }
  }
}

}  // namespace proctap::emit
