#include "kernel/side_band.h"

#include <bpf/libbpf.h>
#include <sys/sysmacros.h>

#include <algorithm>

#include "base/clock.h"
#include "base/errors.h"
#include "kernel/perf_event.h"
#include "kernel/record.h"
#include "kernel/support.h"

namespace proctap::kernel {
namespace {

constexpr std::size_t kBufferSize = std::size_t{128} << 10U;

struct MappedRecord {
  std::int32_t pid, tid;
  std::uint64_t start, length, offset;
  std::uint32_t major, minor;
  std::uint64_t inode, inode_generation;
  std::uint32_t protection, flags;
};

void decode(const perf_event_header& header, std::string_view body,
            std::vector<MappingEvent>& events) {
  // Each record begins with the pid and ends with the time. The pid is 0 outside our namespace.
  MappingEvent event{.pid = RecordReader(body).take<std::int32_t>()};
  if (event.pid == 0 || body.size() < sizeof(event.time)) return;
  event.time = RecordReader(body.substr(body.size() - sizeof(event.time))).take<std::uint64_t>();
  event.is_exec =
      header.type == PERF_RECORD_COMM && (header.misc & PERF_RECORD_MISC_COMM_EXEC) != 0;
  if (header.type == PERF_RECORD_MMAP2) {
    RecordReader reader(body);
    const auto mapped = reader.take<MappedRecord>();
    event.mapping = {.start = mapped.start,
                     .end = mapped.start + mapped.length,
                     .offset = mapped.offset,
                     .device = makedev(mapped.major, mapped.minor),
                     .inode = mapped.inode,
                     .writable = (mapped.protection & PROT_WRITE) != 0,
                     .executable = true,
                     .path = std::string(reader.rest().substr(0, reader.rest().find('\0'))),
                     .generation = mapped.inode_generation,
                     .shared = (mapped.flags & MAP_SHARED) != 0};
  }
  if (event.is_exec || header.type == PERF_RECORD_MMAP2) events.push_back(std::move(event));
}

bool read_buffer(std::byte* buffer, std::vector<MappingEvent>& events) {
  auto& control = *reinterpret_cast<perf_event_mmap_page*>(buffer);
  const std::uint64_t head = live(control.data_head).load(std::memory_order_acquire);
  const std::uint64_t waiting = head - control.data_tail;
  if (waiting == 0) return true;
  const std::string_view data(reinterpret_cast<const char*>(buffer + control.data_offset),
                              control.data_size);
  std::string bytes(data.substr(control.data_tail % data.size(), waiting));
  bytes += data.substr(0, waiting - bytes.size());
  live(control.data_tail).store(head, std::memory_order_release);

  // A buffer with no room for the largest record may have lost one.
  bool whole = waiting + WIRE_PATH + sizeof(MappedRecord) < data.size();
  for (RecordReader reader(bytes); !reader.rest().empty();) {
    const auto header = reader.take<perf_event_header>();
    const std::string_view body = reader.take_bytes(header.size - sizeof(header));
    if (header.type == PERF_RECORD_LOST) whole = false;
    if (header.type == PERF_RECORD_COMM || header.type == PERF_RECORD_MMAP2)
      decode(header, body, events);
  }
  return whole;
}

}  // namespace

Result<> PerfSideBand::open() {
  cpus_.resize(static_cast<std::size_t>(std::max(1, libbpf_num_possible_cpus())));
  for (int cpu = 0; cpu < static_cast<int>(cpus_.size()); ++cpu) {
    if (watch(cpu) || errno == ENODEV) continue;
    const int code = errno;
    close();
    const std::string what = "cannot watch libraries being loaded, so they are found by polling";
    if (code == EAGAIN)
      return Error{what + ": there is too little locked memory", kLockedMemoryHint};
    return system_error(what, code, "set kernel.perf_event_paranoid to 2, or grant CAP_SYS_ADMIN");
  }
  return {};
}

bool PerfSideBand::watch(int number) {
  perf_event_attr attributes{};
  attributes.type = PERF_TYPE_SOFTWARE;
  attributes.config = PERF_COUNT_SW_DUMMY;
  attributes.sample_type = PERF_SAMPLE_TIME;
  attributes.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED;
  attributes.sample_id_all = attributes.use_clockid = 1;
  attributes.clockid = CLOCK_BOOTTIME;
  attributes.mmap = attributes.mmap2 = attributes.comm = attributes.comm_exec = 1;
  attributes.watermark = 1;
  attributes.wakeup_watermark = 1;

  Cpu cpu{open_perf_event(attributes, -1, number), {}};
  if (!cpu.event) return false;
  cpu.read_ns = clock_ns(CLOCK_MONOTONIC);
  cpu.buffer = map_memory(cpu.event.get(), kBufferSize + static_cast<std::size_t>(::getpagesize()),
                          PROT_READ | PROT_WRITE, MAP_SHARED);
  if (!cpu.buffer) {
    // perf says EPERM for a lack of locked memory, where any other mapping says EAGAIN.
    if (errno == EPERM) errno = EAGAIN;
    return false;
  }
  if (poller_ != nullptr && !poller_->watch_unless_hushed(cpu.event.get())) return false;
  cpus_[static_cast<std::size_t>(number)] = std::move(cpu);
  return true;
}

// The event of a CPU that goes offline stays off for good, which shows only in that its time stops.
bool PerfSideBand::has_run_throughout(Cpu& cpu) {
  constexpr std::uint64_t kCoarsestClock = 10 * kMillisecond;
  struct {
    std::uint64_t count, enabled_ns;
  } reading{};
  const std::uint64_t passed = clock_ns(CLOCK_MONOTONIC) - cpu.read_ns;
  if (::read(cpu.event.get(), &reading, sizeof(reading)) != sizeof(reading)) return false;
  cpu.read_ns = clock_ns(CLOCK_MONOTONIC);
  const std::uint64_t grown =
      reading.enabled_ns - std::exchange(cpu.enabled_ns, reading.enabled_ns);
  return grown + grown / 100 + kCoarsestClock >= passed;
}

bool PerfSideBand::renew_cpus() {
  bool changed = false;
  for (std::size_t number = 0; number < cpus_.size(); ++number) {
    Cpu& cpu = cpus_[number];
    if (cpu.event && has_run_throughout(cpu)) continue;
    changed |= bool(std::exchange(cpu, {}).event);
    changed |= watch(static_cast<int>(number)) || errno != ENODEV;
  }
  return changed;
}

bool PerfSideBand::read(std::vector<MappingEvent>& events) {
  bool whole = true;
  for (const Cpu& cpu : cpus_) {
    if (cpu.buffer) whole &= read_buffer(cpu.buffer.get(), events);
  }
  std::ranges::stable_sort(events, {}, &MappingEvent::time);
  return whole;
}

}  // namespace proctap::kernel
