#include <doctest/doctest.h>

#include <bit>
#include <cmath>
#include <csignal>
#include <limits>
#include <nlohmann/json.hpp>
#include <random>
#include <set>

#include "base/rfc3339.h"
#include "base/signal_name.h"
#include "output/format/scalars.h"
#include "samples.h"

namespace proctap::output {
namespace {

using Json = nlohmann::ordered_json;
using Random = std::mt19937_64;

Random seeded() { return Random(20261225); }  // NOLINT(cert-msc32-c,cert-msc51-cpp): repeatable

// What a line has beyond the four fields of every line.
Json own_fields(const EventBody& body) {
  Json line = Json::parse(formatted(*json_formatter(), body));
  for (const char* const common : {"type", "seq", "time", "boot_ns"}) line.erase(common);
  return line;
}

// The end of the line for a marker with the one argument `v`.
std::string shown(ArgType type, const Value& value) {
  const MarkerInfo info{0, "p", "n", {{"v", type}}};
  const std::string line =
      formatted(*json_formatter(), event::Marker{kBeam, 1, &info, std::span(&value, 1)});
  const std::size_t start = line.find(R"({"v":)");
  return line.substr(start, line.size() - start - 2);
}

Json argv_fields(std::vector<std::string_view> words, ValueState state, bool redacted = false) {
  Json line = own_fields(event::Present{kBeam, kShell, 0, {"/x"}, {words, state, redacted}});
  return {line["argv"], line["partial"], line["raw"]};
}

// Mostly plain text, so that a special byte falls at every place in a word and at every length.
std::string random_text(Random& random) {
  static const std::vector<std::string> kPieces{"\"",           "\\",           "\n",
                                                "\x7f",         "\xc3\xa9",     "\xc2\x9b",
                                                "\xe2\x82\xac", "\xe2\x80\xa8", "\xf0\x9f\x99\x82",
                                                "\xed\xa0\x80", "\xc0\xaf",     "\xf4\x90\x80\x80",
                                                "\xe2\x82",     "\xf0\x9f"};
  const std::uint64_t rarity = 1 + random() % 60;
  std::string text;
  for (std::uint64_t left = random() % (random() % 8 == 0 ? 200 : 20); left > 0; --left) {
    if (random() % rarity != 0) {
      text += static_cast<char>(' ' + random() % 95);
    } else if (random() % 2 == 0) {
      text += kPieces[random() % kPieces.size()];
    } else {
      text += static_cast<char>(random());
    }
  }
  return text;
}

std::string decode_base64(std::string_view text) {
  constexpr std::string_view kDigits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  REQUIRE(text.size() % 4 == 0);
  std::string bytes;
  unsigned bits = 0;
  unsigned count = 0;
  for (const char digit : text.substr(0, text.find('='))) {
    bits = bits << 6U | static_cast<unsigned>(kDigits.find(digit));
    if ((count += 6) >= 8) bytes += static_cast<char>(bits >> (count -= 8));
  }
  return bytes;
}

}  // namespace

TEST_CASE("a marker's line is the documented one, from the caches too") {
  const Samples samples;
  const auto formatter = json_formatter();
  for (int round = 0; round < 2; ++round) {
    CHECK(formatted(*formatter, samples.marker(), {41}) ==
          R"({"type":"marker","seq":41,"time":"2026-12-25T05:00:01.123456789Z",)"
          R"("boot_ns":912345678901,"pid":4242,"proc_id":"4242-901000000000",)"
          R"("comm":"1_scheduler","tid":4251,"provider":"erlang","name":"driver__control",)"
          R"("args":{"process":"<0.9.0>","port":"#Port<0.5>","port_name":"tcp_inet",)"
          R"("command":7,"bytes":10}})"
          "\n");
  }
}

TEST_CASE("every type has its fields") {
  const Json expected = Json::parse(R"([
    {"schema":1,"version":"0.1.0","run_id":"run","host":"db1","boot_id":"boot","kernel":"6.12.0"},
    {"container_id":"0123456789abcdef","container_name":"db","pod":"shop-0","namespace":"prod",
     "ppid":4000,"parent_id":"4000-900000000000","uid":1000,"exe":"/bin/sh",
     "argv":["sh","-c","echo 'a b'",""],
     "started":"2026-12-25T05:00:01.123456784Z","cgroup":"/pod"},
    {},
    {"pid":7,"proc_id":"7-5","comm":"init","ns_pid":1,"ppid":0,"parent_id":null,"ptid":0},
    {"ppid":4000,"parent_id":"4000-900000000000","uid":0,"exe":"/bin/sh","argv":null,
     "filename":"sh","cwd":"/","cgroup":"/a"},
    {"tid":4251,"old_comm":"beam.smp"},
    {"ppid":4000,"exe":"/bin/sh","exit_code":3,"duration_ns":1250000,"user_ns":400000,
     "system_ns":100000,"max_rss_kb":2048},
    {"ppid":4000,"exe":"/bin/sh","signal":"SIGSEGV","core_dumped":true,"duration_ns":61000000000,
     "user_ns":0,"system_ns":0,"max_rss_kb":512},
    {"reason":"path differs"},
    {"tid":4252,"ptid":4251},
    {"tid":4252},
    {"tid":4251,"provider":"erlang","name":"driver__control",
     "args":{"process":"<0.9.0>","port":"#Port<0.5>","port_name":"tcp_inet","command":7,"bytes":10},
     "stack":[{"address":"0x10","file":"/bin/sh","function":"main","offset":4},
              {"address":"0x20","file":"/lib/c.so","function":null,"offset":32},
              {"address":"0x30","file":null,"function":null,"offset":0}],
     "partial":{"stack":"truncated"}},
    {"tid":4251,"provider":"pg","name":"query","args":{"sql":"<0.9.0>"},"duration_ns":999600,
     "unfinished":true},
    {"provider":"erlang","name":"driver__control","interval_ns":1000000000,"count":1200},
    {"provider":"pg","name":"query","interval_ns":500000000,"by":"db","key":null,"other":true,
     "count":5,"sum_ns":9000,"p50_ns":1024,"p99_ns":4096,"unfinished":1,
     "buckets":[{"le_ns":896,"count":1},{"le_ns":1024,"count":3},{"le_ns":4096,"count":1}]},
    {"file":"/bin/sh","build_id":"ab12","sites":18,"scope":"process","late_ns":2000000},
    {"file":"/bin/sh","build_id":null,"sites":1,"scope":"file"},
    {},
    {"matched":false,"exe":"/bin/sh","reason":"uid differs"},
    {"stage":"rate_limit","count":3},
    {"events":{"start":1,"present":2,"ready":1,"fork":0},"lost":3,
     "hits":{"a:x":{"fired":7,"written":3,"filtered":1,"lost":3},
             "a:y":{"fired":0,"written":0,"filtered":0,"lost":0}},"unmatched":["b:*"],"leaked":0,
     "gaps":41,"unmatched_selectors":["--exe nginx"]},
    {"reason":"refused","id":1,"file":"/bin/sh","detail":"no descriptors"},
    {"reason":"late","id":2,"file":null,"detail":"a flood","duration_ns":2000000,"merged":40},
    {"cause":"the disk is full","hint":"make room"},
    {"tid":4251,"provider":"function","name":"shop::Till::ring","module":"libshop.so","args":{},
     "stack":[{"address":"0x10","file":"/bin/shop","function":"pay","offset":4,
               "source":"/src/pay.h","line":7,"inlined":true},
              {"address":"0x10","file":"/bin/shop","function":"main","offset":4,
               "source":"/src/main.cc","line":21}]},
    {"ppid":4000,"exe":"/bin/sh","signal":"SIGKILL","core_dumped":false,"duration_ns":5,
     "user_ns":0,"system_ns":0,"max_rss_kb":512,
     "killed_by":{"pid":77,"proc_id":"77-5","comm":"kill","exe":"/bin/k","uid":1000},
     "oom_killed":true,"oom_cgroup":"/db","partial":{"killed_by.exe":"truncated"}},
    {"ppid":4000,"exe":"/bin/sh","signal":"SIGSEGV","core_dumped":false,"duration_ns":5,
     "user_ns":0,"system_ns":0,"max_rss_kb":512,
     "fault":{"tid":4251,"code":"SEGV_MAPERR","address":"0x8",
              "stack":[{"address":"0x10","file":"/bin/sh","function":"main","offset":4}]},
     "partial":{"fault.stack":"truncated"}},
    {"signal":"SIGTERM",
     "sender":{"pid":77,"proc_id":"77-5","comm":"kill","exe":"/bin/k","uid":1000},
     "partial":{"sender.exe":"truncated"}},
    {"filename":"./run","argv":["sh"],"cwd":"/","error":"ENOENT"},
    {"title":"db: idle"},
    {"trigger":"crash","events":2,"since":"2026-12-25T05:00:01.123456784Z"},
    {"ppid":4000,"parent_id":"4000-900000000000","uid":0,"exe":"/bin/sh","argv":[],
     "env":{"HOME":"/","TOKEN":"***"},"filename":"sh","cwd":"/","cgroup":"/a",
     "partial":{"env.TOKEN":"redacted","env":"truncated"}}
  ])");
  const Samples samples;
  std::set<std::size_t> types;
  std::size_t row = 0;
  std::size_t about_beam = 0;
  for (const EventBody& body : samples.all()) {
    types.insert(body.index());
    Json fields = own_fields(body);
    if (fields.value("proc_id", "") == "4242-901000000000") {
      about_beam += fields.erase("pid") * fields.erase("proc_id") * fields.erase("comm");
    }
    CHECK(fields.dump() == expected.at(row++).dump());
  }
  CHECK(types.size() == kEventNames.size());
  CHECK(about_beam == 22);
}

TEST_CASE("empty, NULL, unreadable and cut strings all look different") {
  const auto str = [](std::string_view text, ValueState state = ValueState::whole) {
    return shown(ArgType::str, text_value(text, state));
  };
  CHECK(str("") == R"({"v":""})");
  CHECK(str("", ValueState::null) == R"({"v":null})");
  CHECK(str("", ValueState::unreadable) == R"({"v":null},"partial":{"args.v":"unreadable"})");
  for (const char* const cut : {"a", "a\xf0", "a\xf0\x9f", "a\xf0\x9f\x99", "a\xc3"}) {
    CHECK(str(cut, ValueState::truncated) == R"({"v":"a"},"partial":{"args.v":"truncated"})");
  }
  CHECK(str("é", ValueState::truncated) == R"({"v":"é"},"partial":{"args.v":"truncated"})");
  CHECK(str("a\xc3") ==
        R"({"v":"a�"},"partial":{"args.v":"invalid_utf8"},"raw":{"args.v":"YcM="})");
  CHECK(str("\xff", ValueState::truncated) ==
        R"({"v":"�"},"partial":{"args.v":"truncated"},"raw":{"args.v":"/w=="})");
  CHECK(str("\x1b\x7f\xc2\x9b\xe2\x80\xa8") == R"({"v":"\u001b\u007f\u009b\u2028"})");
}

TEST_CASE("each type of argument has one JSON type") {
  const auto real = [](double value) {
    return shown(ArgType::real, number_value(std::bit_cast<std::uint64_t>(value)));
  };
  constexpr std::string_view kUnsupported = R"({"v":null},"partial":{"args.v":"unsupported"})";
  CHECK(real(2) == R"({"v":2.0})");
  CHECK(real(-0.0) == R"({"v":-0.0})");
  CHECK(real(NAN) == kUnsupported);
  CHECK(real(-INFINITY) == kUnsupported);
  CHECK(shown(ArgType::integer, {ValueState::unsupported}) == kUnsupported);
  CHECK(shown(ArgType::integer, number_value(1ULL << 63U)) == R"({"v":-9223372036854775808})");
  CHECK(shown(ArgType::unsigned_integer, number_value(~0ULL)) == R"({"v":18446744073709551615})");
  CHECK(shown(ArgType::boolean, number_value(256)) == R"({"v":true})");
  CHECK(shown(ArgType::pointer, number_value(0)) == R"({"v":"0x0"})");
  CHECK(shown(ArgType::pointer, number_value(~0ULL)) == R"({"v":"0xffffffffffffffff"})");
  CHECK(shown(ArgType::bytes, text_value("a\xc3", ValueState::truncated)) ==
        R"({"v":"YcM="},"partial":{"args.v":"truncated"})");
}

TEST_CASE("argv says what is wrong with it") {
  CHECK(argv_fields({}, ValueState::null).dump() == "[null,null,null]");
  CHECK(argv_fields({}, ValueState::whole).dump() == "[[],null,null]");
  CHECK(argv_fields({}, ValueState::unreadable).dump() == R"([null,{"argv":"unreadable"},null])");
  CHECK(argv_fields({"a", "b\xc3"}, ValueState::truncated, true).dump() ==
        R"([["a","b"],{"argv":"truncated"},null])");
  CHECK(argv_fields({"\xff", ""}, ValueState::whole).dump() ==
        R"([["�",""],{"argv":"invalid_utf8"},{"argv":["/w==",""]}])");
  CHECK(argv_fields({"\xff"}, ValueState::whole, true).dump() ==
        R"([["�"],{"argv":"redacted"},{"argv":["/w=="]}])");
}

TEST_CASE("signals have their usual names") {
  CHECK(signal_name(SIGKILL) == "SIGKILL");
  CHECK(signal_name(SIGIO) == "SIGIO");
  CHECK(signal_name(32) == "SIG32");
  CHECK(signal_name(SIGRTMIN + 2) == "SIGRTMIN+2");
}

TEST_CASE("decimals equal the standard library's") {
  std::size_t wrong = 0;
  const auto check = [&](std::uint64_t value) {
    Buffer out;
    if ((out << value).view() != std::to_string(value)) ++wrong;
  };
  for (std::uint64_t lane = 0; lane < 10'000; ++lane) check(lane * 10'001);
  for (std::uint64_t power = 1, digits = 1; digits <= 20; power *= 10, ++digits) {
    for (const std::uint64_t value : {power - 1, power, power + 1}) check(value);
  }
  CHECK(wrong == 0);
}

TEST_CASE("random lines equal those of nlohmann/json") {
  const MarkerInfo info{3, "p\"", "n", {{"s", ArgType::str}, {"i"}, {"b\\", ArgType::bytes}}};
  const auto formatter = json_formatter();
  Random random = seeded();
  std::array<std::string, 4> names{"a", "b", "\xff", "a longer name é"};
  std::size_t exact = 0;
  for (std::uint64_t seq = 0; seq < 10'000; ++seq) {
    const std::string text = random_text(random);
    const std::vector<char> alone(text.begin(), text.end());  // a sanitizer sees any over-read
    const auto number = static_cast<std::int64_t>(random()) >> random() % 64;
    const std::array args{text_value({alone.data(), alone.size()}), number_value(number),
                          text_value(text)};
    const auto few = [&] { return static_cast<std::int32_t>(random() % 2); };
    const Process process{1 + few(), few(), 5U + few(), names[random() % names.size()]};
    const std::int32_t tid = 1 + 256 * few();  // both share a slot of the cache
    const Event event{random() >> random() % 64,
                      kSampleUnixNs + static_cast<std::int64_t>(random() % 3'000'000'000),
                      event::Marker{process, tid, &info, args}};
    Buffer out;
    formatter->append(out, event, {seq});
    Json actual = Json::parse(out.view());
    REQUIRE(decode_base64(actual["args"]["b\\"].get<std::string>()) == text);

    Json expected{{"type", "marker"},
                  {"seq", seq},
                  {"time", rfc3339(event.unix_ns)},
                  {"boot_ns", event.boot_ns},
                  {"pid", process.pid},
                  {"proc_id", std::to_string(process.pid) + '-' + std::to_string(process.start_ns)},
                  {"comm", process.comm}};
    if (process.ns_pid != 0) expected["ns_pid"] = process.ns_pid;
    expected.update({{"tid", tid}, {"provider", info.provider}, {"name", "n"}});
    expected["args"] = {{"s", text}, {"i", number}, {"b\\", actual["args"]["b\\"]}};
    const auto dump = [](const Json& json) {
      return json.dump(-1, ' ', false, Json::error_handler_t::replace);
    };
    for (const auto& [field, bytes] :
         {std::pair<std::string, std::string>{"comm", process.comm}, {"args.s", text}}) {
      if (Json::parse(dump(bytes)) == bytes) continue;
      REQUIRE(decode_base64(actual["raw"][field].get<std::string>()) == bytes);
      expected["partial"][field] = "invalid_utf8";
      expected["raw"][field] = actual["raw"][field];
    }
    REQUIRE(actual.dump() == dump(expected));
    // DEL, the C1 controls and the line separators are escaped here, and not there.
    if (text.find_first_of("\x7f\xc2\xa8\xa9") != std::string::npos) continue;
    REQUIRE(out.view() == dump(expected) + '\n');
    ++exact;
  }
  CHECK(exact > 5'000);
}

TEST_CASE("times are right however they step, since their first digits are kept") {
  const MarkerInfo info{0, "p", "n"};
  const auto formatter = json_formatter();
  Random random = seeded();
  for (const std::int64_t near : {std::int64_t{0}, std::int64_t{1'000'000'000}, kSampleUnixNs,
                                  std::numeric_limits<std::int64_t>::max() - 300'000'000}) {
    for (int line = 0; line < 500; ++line) {
      const auto step = [&](std::uint64_t count) {
        return static_cast<std::int64_t>(random() % (2 * count + 1) - count);
      };
      const std::int64_t time = near + step(4) * 50'000'000 + step(1);
      const Event event{static_cast<std::uint64_t>(time), time, event::Marker{kBeam, 1, &info}};
      Buffer out;
      formatter->append(out, event, {});
      const Json actual = Json::parse(out.view());
      REQUIRE(actual["time"] == rfc3339(time));
      REQUIRE(actual["boot_ns"] == event.boot_ns);
    }
  }
}

TEST_CASE("random reals read back exactly") {
  Random random = seeded();
  for (int round = 0; round < 2'000; ++round) {
    const std::uint64_t bits = random();
    if (!std::isfinite(std::bit_cast<double>(bits))) continue;
    const Json value = Json::parse(shown(ArgType::real, number_value(bits)))["v"];
    REQUIRE(value.is_number_float());
    REQUIRE(std::bit_cast<std::uint64_t>(value.get<double>()) == bits);
  }
}

}  // namespace proctap::output
