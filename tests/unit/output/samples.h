// Events for the tests of every format.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "output/format/formatter.h"

namespace proctap::output {

inline constexpr std::int64_t kSampleUnixNs = 1'798'174'801'123'456'789;  // 2026-12-25T05:00:01
inline constexpr Process kBeam{4242, 0, 901'000'000'000, "1_scheduler"};
inline constexpr Parent kShell{4000, 900'000'000'000};
inline constexpr Process kContained{kBeam.pid, kBeam.ns_pid, kBeam.start_ns, kBeam.comm,
                                    Container{"0123456789abcdef", "db", "shop-0", "prod"}};
inline constexpr event::Start kStart{"0.1.0", "run", "db1", "boot", "6.12.0"};

inline Event sample(const EventBody& body) { return {912'345'678'901, kSampleUnixNs, body}; }

inline std::string formatted(Formatter& formatter, const EventBody& body, Place place = {}) {
  Buffer out;
  formatter.append(out, sample(body), place);
  return std::string(out.view());
}

inline Value text_value(std::string_view text, ValueState state = ValueState::whole) {
  return {state, 0, text};
}

inline Value number_value(std::uint64_t bits) { return {ValueState::whole, bits}; }

// An event of each type and shape, with what they refer to.
struct Samples {
  [[nodiscard]] event::Marker marker() const { return {kBeam, 4251, &control, args}; }

  [[nodiscard]] std::vector<EventBody> all() const {
    const Text exe{"/bin/sh"};
    return {
        kStart,
        event::Present{kContained,
                       kShell,
                       1000,
                       exe,
                       {words},
                       kSampleUnixNs - 5,
                       "0123456789abcdef",
                       {},
                       {"/pod"}},
        event::Ready{},
        event::Fork{{7, 1, 5, "init"}, {}, 0},
        event::Exec{kBeam, kShell, 0, exe, {"sh"}, {{}, ValueState::null}, {"/"}, {"/a"}, {}},
        event::Comm{kBeam, 4251, "beam.smp"},
        event::Exit{kBeam, kShell, exe, 3 << 8, 1'250'000, 400'000, 100'000, 2048},
        event::Exit{kBeam, kShell, exe, 11 | 0x80, 61'000'000'000, 0, 0, 512},
        event::Untracked{kBeam, "path differs"},
        event::ThreadStart{kBeam, 4252, 4251},
        event::ThreadExit{kBeam, 4252},
        event::Marker{kBeam, 4251, &control, args, frames, true},
        event::Span{{kBeam, 4251, &query, std::span(args).first(1)}, 999'600, true},
        event::Stats{"erlang", "driver__control", 1'000'000'000, 1200},
        event::Stats{"pg", "query", 500'000'000, 5, "db", {}, true, 9000, 1024, 4096, 1, buckets},
        event::Attach{{"/bin/sh", "ab12", 18, kBeam}, 2'000'000},
        event::Detach{{"/bin/sh", "", 1, {}}},
        event::Stopped{kBeam},
        event::Match{kBeam, false, exe, "uid differs"},
        event::Lost{LossStage::rate_limit, 3},
        event::Summary{counts, 3, hits, unmatched, 0, 41, selectors},
        event::Gap{GapReason::refused, 1, "/bin/sh", "no descriptors", kBeam},
        event::Gap{GapReason::late, 2, "", "a flood", {}, 2'000'000, 40},
        event::Warning{"the disk is full", "make room"},
        event::Marker{kBeam, 4251, &ring, {}, sourced},
        event::Exit{kBeam, kShell, exe, 9, 5, 0, 0, 512, killer, true, "/db"},
        event::Exit{kBeam,
                    kShell,
                    exe,
                    11,
                    5,
                    0,
                    0,
                    512,
                    {},
                    false,
                    {},
                    Fault{4251, "SEGV_MAPERR", 8, std::span(frames).first(1), true}},
        event::Signal{kBeam, "SIGTERM", killer},
        event::ExecFailed{kBeam, {"./run"}, {std::span(words).first(1)}, {"/"}, "ENOENT"},
        event::Title{kBeam, {"db: idle"}},
        event::Dump{"crash", 2, kSampleUnixNs - 5, kBeam},
        event::Exec{kBeam, kShell, 0, exe, {"sh"}, {}, {"/"}, {"/a"}, {}, Environment{named, true}},
    };
  }

  MarkerInfo control{0,
                     "erlang",
                     "driver__control",
                     {{"process", ArgType::str},
                      {"port", ArgType::str},
                      {"port_name", ArgType::str},
                      {"command"},
                      {"bytes"}},
                     "driver control pid {process} port {port} port name {port_name} command "
                     "{command} bytes {bytes}"};
  MarkerInfo query{1, "pg", "query", {{"sql", ArgType::str}}};
  MarkerInfo ring{4, "function", "shop::Till::ring", {}, "", "libshop.so"};
  std::array<Frame, 2> sourced{{{0x10, "/bin/shop", "pay", 4, "/src/pay.h", 7, true},
                                {0x10, "/bin/shop", "main", 4, "/src/main.cc", 21}}};
  std::array<Value, 5> args{text_value("<0.9.0>"), text_value("#Port<0.5>"), text_value("tcp_inet"),
                            number_value(7), number_value(10)};
  std::array<std::string_view, 4> words{"sh", "-c", "echo 'a b'", ""};
  std::array<Frame, 3> frames{{{0x10, "/bin/sh", "main", 4}, {0x20, "/lib/c.so", "", 32}, {0x30}}};
  std::array<Bucket, 3> buckets{{{896, 1}, {1024, 3}, {4096, 1}}};
  std::array<std::uint64_t, 4> counts{1, 2, 1, 0};
  std::array<MarkerHits, 3> hits{{{"a", "x", 6, 2, 1, 3}, {"a", "y"}, {"a", "x", 1, 1}}};
  Sender killer{77, 5, "kill", {"/bin/k", ValueState::truncated}, 1000};
  std::array<NamedText, 2> named{{{"HOME", {"/"}}, {"TOKEN", {"***"}, true}}};
  std::array<std::string_view, 1> unmatched{"b:*"};
  std::array<std::string_view, 1> selectors{"--exe nginx"};
};

}  // namespace proctap::output
