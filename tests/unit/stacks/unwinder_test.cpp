#include "stacks/unwinder.h"

#include <doctest/doctest.h>
#include <execinfo.h>
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <ucontext.h>

#include <csignal>
#include <ostream>
#include <random>

#include "base/files.h"
#include "memory_file.h"
#include "stack_wire.h"
#include "stacks/module.h"
#include "target/procfs.h"

namespace proctap::stacks {
namespace {

// This thread's stack, as the BPF program would capture it, and as the C++ runtime unwinds it.
struct OwnStack {
  Capture capture{.has_memory = true};
  std::vector<std::uint64_t> callers;
};

template <typename T>
void append(std::string& bytes, const T& value) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof(value));
}

[[gnu::noinline, gnu::no_sanitize_address]] void capture_into(OwnStack& own) {
  std::array<void*, 64> addresses{};
  const int count = ::backtrace(addresses.data(), addresses.size());
  for (void* each : std::span(addresses).first(count)) {
    own.callers.push_back(reinterpret_cast<std::uintptr_t>(each));
  }
  ucontext_t context;
  ::getcontext(&context);
  std::array<std::uint64_t, WIRE_STACK_REGISTERS> registers{};
#if defined(__aarch64__)
  std::ranges::copy(context.uc_mcontext.regs, registers.begin());
  const std::uint64_t pointer = registers[31] = context.uc_mcontext.sp;
  registers[32] = context.uc_mcontext.regs[30];
#else
  registers[4] = context.uc_mcontext.gregs[REG_RBP];
  registers[5] = context.uc_mcontext.gregs[REG_RBX];
  registers[16] = context.uc_mcontext.gregs[REG_RIP];
  const std::uint64_t pointer = registers[19] = context.uc_mcontext.gregs[REG_RSP];
#endif
  pthread_attr_t attributes;
  ::pthread_getattr_np(::pthread_self(), &attributes);
  void* low = nullptr;
  std::size_t size = 0;
  ::pthread_attr_getstack(&attributes, &low, &size);
  ::pthread_attr_destroy(&attributes);
  const wire_piece piece{pointer, reinterpret_cast<std::uintptr_t>(low) + size - pointer};
  append(own.capture.bytes, registers);
  append(own.capture.bytes, piece);
  for (std::uint64_t at = pointer; at < pointer + piece.size; ++at) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): memcpy would be checked by a sanitizer
    const char byte = *reinterpret_cast<const volatile char*>(at);
    own.capture.bytes += byte;
  }
}

OwnStack stack_in_signal_handler() {
  static OwnStack own;
  own = {};
  const auto before = std::signal(SIGUSR2, [](int) { capture_into(own); });
  std::raise(SIGUSR2);
  std::signal(SIGUSR2, before);
  return own;
}

// `program` takes the place of this program's file.
std::shared_ptr<const CodeMap> own_code(int program = -1) {
  auto code = std::make_shared<CodeMap>();
  const auto mappings = target::read_mappings(::getpid());
  for (const target::Mapping& each : *mappings) {
    if (!each.executable) continue;
    const Fd file(::open(each.path.c_str(), O_RDONLY | O_CLOEXEC));
    const int fd = program >= 0 && each.path.ends_with("unit_stacks") ? program : file.get();
    code->ranges.push_back({each.start, each.end, each.offset,
                            std::make_shared<Module>(fd, elf::FileOrigin{each.path}, "")});
  }
  return code;
}

std::vector<std::uint64_t> addresses_of(const Unwound& unwound) {
  std::vector<std::uint64_t> addresses;
  for (const Unwound::Step& step : unwound.steps) addresses.push_back(step.address);
  return addresses;
}

TEST_CASE("a stack is unwound through a signal frame, and any first part of it is flagged") {
  OwnStack own = stack_in_signal_handler();
  own.capture.code = own_code();
  Unwinder unwinder;
  const Unwound whole = unwinder.unwind(own.capture);
  const std::vector<std::uint64_t> addresses = addresses_of(whole);
  CHECK_FALSE(whole.truncated);
  REQUIRE(addresses.size() > 5);
  // A sanitizer's backtrace() adds a frame of its own.
  CHECK(std::equal(addresses.rbegin(), addresses.rend() - 1, own.callers.rbegin()));
  CHECK(whole.steps[0].place->calls.back().function.find("capture_into") != std::string::npos);
  CHECK(whole.steps[0].place->calls.back().source.ends_with("unwinder_test.cpp"));

  for (std::string& bytes = own.capture.bytes; bytes.size() > 400;) {
    bytes.resize(bytes.size() - 13);
    const Unwound part = unwinder.unwind(own.capture);
    REQUIRE(std::ranges::mismatch(addresses_of(part), addresses).in2 - addresses.begin() ==
            std::ssize(part.steps));
    REQUIRE(part.truncated == (part.steps.size() < addresses.size()));
  }
}

TEST_CASE("a damaged stack or file gives frames that start at the hit") {
  std::mt19937 random(1);
  OwnStack own = stack_in_signal_handler();
  const std::uint64_t first = addresses_in(own.capture).steps[0].address;
  const auto program = read_file("/proc/self/exe", 1U << 30U);
  REQUIRE(program);
  for (int round = 0; round < 20; ++round) {
    std::string damaged = *program;
    for (std::size_t n = 0; n < damaged.size() / 500; ++n) {
      damaged[4096 + random() % (damaged.size() - 8192)] = static_cast<char>(random());
    }
    const Fd file = memory_file(damaged);
    Capture capture = own.capture;
    capture.code = own_code(file.get());
    Unwinder unwinder;
    for (int n = 0; n < 100; ++n) {
      const Unwound unwound = unwinder.unwind(capture);
      REQUIRE(unwound.steps.size() <= WIRE_FRAMES);
      REQUIRE(unwound.steps.at(0).address == first);
      // What has been read must do without the file.
      if (n == 50) REQUIRE(::ftruncate(file.get(), 0) == 0);
      for (int flips = 0; flips < 5; ++flips) {
        capture.bytes[300 + random() % (capture.bytes.size() - 300)] = static_cast<char>(random());
      }
    }
  }
}

TEST_CASE("a file that is rewritten before it is read gives no names") {
  OwnStack own = stack_in_signal_handler();
  const std::string program = *read_file("/proc/self/exe", 1U << 30U);
  const Fd file = memory_file(program);
  own.capture.code = own_code(file.get());
  REQUIRE(::ftruncate(file.get(), std::ssize(program) + 1) == 0);
  CHECK(Unwinder().unwind(own.capture).steps[0].place->calls.back().function.empty());
}

TEST_CASE("a null frame pointer in unknown code is no end of the stack") {
  Capture capture{.has_memory = true};
  std::array<std::uint64_t, WIRE_STACK_REGISTERS> registers{};
  registers[kOnArm64 ? 32 : 16] = 0x1000;
  append(capture.bytes, registers);
  CHECK(Unwinder().unwind(capture).truncated);
}

TEST_CASE("the files of even one stack stay within the limit on memory") {
  OwnStack own = stack_in_signal_handler();
  const auto size_after = [&](Unwinder& unwinder) {
    own.capture.code = own_code();
    unwinder.unwind(own.capture);
    std::size_t size = 0;
    for (const CodeMap::Range& each : own.capture.code->ranges) size += each.module->size();
    return size;
  };
  Unwinder roomy;
  const std::size_t heap = ::mallinfo2().uordblks + ::mallinfo2().hblkhd;
  const std::size_t whole = size_after(roomy);
  CHECK(roomy.take_warnings().empty());
  // What is counted is no less than what was allocated.
  CHECK(::mallinfo2().uordblks + ::mallinfo2().hblkhd <= heap + whole);
  for (const std::size_t limit : {whole / 2, whole / 20, std::size_t{1000}}) {
    Unwinder tight(limit);
    CHECK(size_after(tight) <= limit);
    CHECK_FALSE(tight.take_warnings().empty());
  }
}

TEST_CASE("the files of earlier stacks make way without a warning") {
  OwnStack own = stack_in_signal_handler();
  const auto earlier = own.capture.code = own_code();
  const auto size_of = [](const CodeMap& code) {
    std::size_t size = 0;
    for (const CodeMap::Range& each : code.ranges) size += each.module->size();
    return size;
  };
  Unwinder().unwind(own.capture);
  const std::size_t limit = size_of(*earlier) * 3 / 2;
  Unwinder unwinder(limit);
  unwinder.unwind(own.capture);
  own.capture.code = own_code();
  CHECK(unwinder.unwind(own.capture).steps[0].place->calls.back().line != 0);
  CHECK(size_of(*earlier) + size_of(*own.capture.code) <= limit);
  CHECK(unwinder.take_warnings().empty());
}

}  // namespace
}  // namespace proctap::stacks

// A handler that raise() runs has interrupted nothing, so it may allocate.
extern "C" const char* __tsan_default_options() { return "report_signal_unsafe=0"; }
