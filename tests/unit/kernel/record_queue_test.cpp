#include "kernel/record_queue.h"

#include <doctest/doctest.h>
#include <sys/mman.h>

#include <cstring>
#include <random>
#include <string>
#include <thread>

namespace proctap::kernel {
namespace {

constexpr std::uint64_t kRingSize = 16384;
constexpr std::uint64_t kBatchSize = 600;

// Writes as the programs do, into a file that is laid out as the kernel's ring is.
class Writers {
 public:
  explicit Writers(std::size_t slots) : batches_(slots) {
    REQUIRE(::ftruncate(file_.get(), static_cast<off_t>(2 * (page_ + kRingSize))) == 0);
    memory_ = map_memory(file_.get(), 2 * (page_ + kRingSize), PROT_READ | PROT_WRITE, MAP_SHARED);
  }

  RecordQueue queue() { return {std::move(*Ring::map(file_.get(), kRingSize, 1024)), batches_}; }

  // The record's `detail` is its number among those that were not lost.
  bool send_alone(std::uint64_t time, std::size_t extra) {
    return count_if(put_in_ring(record(time, extra)));
  }

  bool add_to_batch(std::uint32_t slot, std::uint64_t time, std::size_t extra) {
    wire_batch& batch = batches_[slot];
    const std::string bytes = framed(record(time, extra));
    if (batch.end - batch.header.start + bytes.size() > kBatchSize && !send_batch(slot))
      return false;
    auto* words = reinterpret_cast<__u64*>(&batch.records[batch.end - batch.header.start]);
    for (std::size_t at = 0; at < bytes.size(); at += sizeof(__u64)) {
      live(*words++) = record_as<__u64>(std::string_view(bytes).substr(at));
    }
    live(batch.end) += bytes.size();
    return count_if(true);
  }

  bool send_batch(std::uint32_t slot) {
    wire_batch& batch = batches_[slot];
    batch.header.type = WIRE_BATCH;
    batch.header.slot = slot;
    if (!put_in_ring({reinterpret_cast<const char*>(&batch.header),
                      sizeof(batch.header) + batch.end - batch.header.start})) {
      return false;
    }
    live(batch.header.start) = batch.end;
    return true;
  }

  [[nodiscard]] std::uint32_t sent() const { return sent_; }

 private:
  bool count_if(bool is_sent) {
    sent_ += is_sent ? 1 : 0;
    return is_sent;
  }

  [[nodiscard]] std::string record(std::uint64_t time, std::size_t extra) const {
    const wire_header header{.type = WIRE_MARKER, .detail = sent_, .time = time};
    return std::string(reinterpret_cast<const char*>(&header), sizeof(header)) +
           std::string(extra, static_cast<char>(sent_));
  }

  static std::string framed(std::string_view record) {
    const wire_frame frame{static_cast<__u32>(record.size())};
    std::string bytes(reinterpret_cast<const char*>(&frame), sizeof(frame));
    bytes.append(record).resize(framed_size(record.size()));
    return bytes;
  }

  bool put_in_ring(std::string_view record) {
    auto& consumed = *reinterpret_cast<std::uint64_t*>(memory_.get());
    auto& produced = *reinterpret_cast<std::uint64_t*>(memory_.get() + page_);
    const std::string bytes = framed(record);
    if (produced + bytes.size() - live(consumed) > kRingSize) return false;
    auto* data = reinterpret_cast<char*>(memory_.get() + 2 * page_);
    for (std::uint64_t at = produced; const char byte : bytes) {
      data[at % kRingSize] = data[at % kRingSize + kRingSize] = byte;
      ++at;
    }
    live(produced) += bytes.size();
    return true;
  }

  std::size_t page_ = static_cast<std::size_t>(::getpagesize());
  Fd file_{::memfd_create("ring", MFD_CLOEXEC)};
  MemoryMap memory_;
  std::vector<wire_batch> batches_;
  std::uint32_t sent_ = 0;
};

// Checks that it is given each record once, whole and in the order of sending.
struct Checker {
  bool operator()(std::string_view record) {
    REQUIRE(record_as<wire_header>(record).detail == taken);
    REQUIRE(record.find_first_not_of(static_cast<char>(taken), sizeof(wire_header)) == record.npos);
    ++taken;
    return true;
  }

  std::uint32_t taken = 0;
};

TEST_CASE("records come once and in order, however writing, looking and pausing alternate") {
  std::uint32_t lost = 0;
  for (unsigned seed = 0; seed < 40; ++seed) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    const auto slots = static_cast<std::uint32_t>(1 + random() % 16);
    Writers writers(slots);
    RecordQueue queue = writers.queue();
    std::uint64_t time = 0;
    const auto write = [&](std::uint64_t count) {
      for (; count > 0; --count) {
        const auto slot = static_cast<std::uint32_t>(random() % (seed % 2 == 0 ? slots : 1));
        const bool is_sent = random() % 6 == 0 ? writers.send_alone(++time, random() % 200)
                                               : writers.add_to_batch(slot, ++time, random() % 50);
        lost += is_sent ? 0 : 1;
        if (random() % 20 == 0) writers.send_batch(slot);
      }
    };

    Checker checker;
    for (int round = 0; round < 100; ++round) {
      write(random() % (random() % 8 == 0 ? 400 : 20));
      const std::uint32_t due = writers.sent();
      queue.look();
      const bool may_pause = random() % 2 == 0;
      const bool drained = queue.drain([&](std::string_view record) {
        write(random() % 2);  // which must not overwrite the record
        return !(may_pause && random() % 16 == 0) && checker(record);
      });
      REQUIRE(drained == (checker.taken == due));
      REQUIRE((drained || may_pause));
    }
    queue.look();
    CHECK(queue.drain(std::ref(checker)));
    CHECK(checker.taken == writers.sent());
    CHECK(queue.waiting() == 0);
  }
  CHECK(lost > 0);
}

TEST_CASE("records come once and in order while another thread writes") {
  constexpr std::uint32_t kSlots = 4;
  constexpr std::uint32_t kRecords = 200'000;
  Writers writers(kSlots);
  RecordQueue queue = writers.queue();
  const std::jthread writer([&](const std::stop_token& stop) {
    std::mt19937 random(1);
    for (std::uint64_t time = 0; writers.sent() < kRecords && !stop.stop_requested(); ++time) {
      const auto slot = static_cast<std::uint32_t>(random() % (kSlots + 1));
      if (!(slot == kSlots ? writers.send_alone(time, 8) : writers.add_to_batch(slot, time, 200)))
        std::this_thread::yield();
    }
  });
  for (Checker checker; checker.taken < kRecords;) {
    const std::uint32_t before = checker.taken;
    queue.look();
    queue.drain(std::ref(checker));
    if (checker.taken == before) std::this_thread::yield();
  }
}

TEST_CASE("records with one time keep the order in which they were sent") {
  Writers writers(1);
  RecordQueue queue = writers.queue();
  writers.send_alone(5, 0);
  writers.add_to_batch(0, 5, 0);
  writers.send_batch(0);
  writers.send_alone(5, 0);
  writers.add_to_batch(0, 5, 0);
  Checker checker;
  queue.look();
  CHECK(queue.drain(std::ref(checker)));
  CHECK(checker.taken == 4);
}

TEST_CASE("a record in an open batch counts as progress") {
  Writers writers(2);
  const RecordQueue queue = writers.queue();
  const std::uint64_t before = queue.progress();
  writers.add_to_batch(1, 1, 0);
  CHECK(queue.progress() != before);
}

TEST_CASE("the ring gets its room back during a long drain") {
  Writers writers(1);
  RecordQueue queue = writers.queue();
  for (std::uint64_t time = 0; writers.add_to_batch(0, time, 0);) ++time;
  queue.look();
  std::uint64_t waiting = kRingSize;
  queue.drain([&](std::string_view) {
    waiting = queue.waiting();
    return true;
  });
  CHECK(waiting < kRingSize / 8);
}

}  // namespace
}  // namespace proctap::kernel
