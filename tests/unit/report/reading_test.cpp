// Lines and JSON.
#include <doctest/doctest.h>
#include <sys/mman.h>

#include <nlohmann/json.hpp>
#include <random>

#include "base/handle.h"
#include "base/short_text.h"
#include "invariants.h"
#include "mutations.h"
#include "report/read/decoder.h"
#include "report/read/json.h"
#include "report/read/line_reader.h"
#include "report/read/parsed_lines.h"
#include "report/render/json_writer.h"

namespace proctap::report {
namespace {

using namespace std::string_literals;
using Lines = std::vector<std::pair<std::uint64_t, std::string>>;

Lines lines_of(const std::string& content) {
  const Fd file(::memfd_create("lines", MFD_CLOEXEC));
  REQUIRE(::pwrite(file.get(), content.data(), content.size(), 0) == std::ssize(content));
  LineReader reader(file.get());
  for (Lines lines;;) {
    const Result<TextLine> line = reader.next();
    REQUIRE(line);
    if (line->kind == TextLine::Kind::end) return lines;
    lines.emplace_back(line->number, line->kind == TextLine::Kind::text ? line->text : "too long");
  }
}

nlohmann::json random_value(std::mt19937_64& random, int depth) {
  const auto text = [&] {
    static const std::vector<std::string> pieces{"a", "\"", "\\", "\n", "\0"s, "é", "😀", "</"};
    std::string made;
    for (auto left = random() % 6; left > 0; --left) made += pieces[random() % pieces.size()];
    return made;
  };
  nlohmann::json made;
  switch (random() % (depth > 0 ? 8 : 6)) {
    case 0: return nullptr;
    case 1: return random() % 2 == 0;
    case 2: return random();
    case 3: return -static_cast<std::int64_t>(random() >> 1U) - 1;
    case 4: return static_cast<double>(random() % 1000) + 0.25;
    case 5: return text();
    case 6:
      made = nlohmann::json::array();
      for (auto left = random() % 5; left > 0; --left) made += random_value(random, depth - 1);
      return made;
    default:
      made = nlohmann::json::object();
      for (auto left = random() % 5; left > 0; --left)
        made[text()] = random_value(random, depth - 1);
      return made;
  }
}

nlohmann::json rebuilt(const Json& value) {
  nlohmann::json made;
  if (value.kind() == Json::Kind::array) {
    made = nlohmann::json::array();
    for (const Json& element : value) made += rebuilt(element);
  } else if (value.kind() == Json::Kind::object) {
    made = nlohmann::json::object();
    for (const Json& member : value) made[std::string(member.key())] = rebuilt(value[member.key()]);
  } else if (value.kind() == Json::Kind::string) {
    std::string quoted;
    append_quoted(quoted, value.text());
    made = nlohmann::json::parse(quoted);
  } else {
    made = nlohmann::json::parse(value.display());
  }
  return made;
}

std::string cause_of(std::string_view line) {
  JsonParser parser;
  if (const auto fault = parser.parse(line)) return fault->cause;
  Decoder decoder;
  const Result<const Line*> read = decoder.decode(parser.root());
  return read ? "" : read.error().cause;
}

TEST_CASE("lines that are parsed ahead come in order, each with its own values or fault") {
  std::mt19937_64 random(7);
  std::vector<std::string> texts;
  std::string content;
  while (content.size() < std::size_t{3} << 20U) {
    const std::string padding(random() % 500 == 0 ? 100'000 : random() % 300, 'x');
    texts.push_back(R"({"pad":[")" + padding + R"(\n"],"n":)" + std::to_string(texts.size()) +
                    (random() % 10 == 0 ? "" : "}"));
    content += texts.back() + '\n';
  }
  const Input input{"large", Fd(::memfd_create("lines", MFD_CLOEXEC)), content.size()};
  REQUIRE(::pwrite(input.file.get(), content.data(), content.size(), 0) == std::ssize(content));

  ParsedLines lines(input);
  for (std::size_t n = 0; n < texts.size(); ++n) {
    const ParsedLine& line = **lines.next();
    REQUIRE((line.number == n + 1 && line.text == texts[n]));
    if (line.text.ends_with('}')) {
      REQUIRE(line.json != nullptr);
      REQUIRE((*line.json)["n"].optional_natural() == n);
      REQUIRE((*(*line.json)["pad"].begin()).text().ends_with('\n'));
    } else {
      REQUIRE((line.fault && line.fault->cut_short));
    }
  }
  CHECK((*lines.next())->kind == TextLine::Kind::end);
  CHECK(lines.bytes_read() == content.size());
}

TEST_CASE("lines keep their numbers through blanks, CRLF, a BOM and NULs") {
  CHECK(lines_of("\xef\xbb\xbf{a}\r\n\r\n \t\n\0\0{b}\0\n{c"s) ==
        Lines{{1, "{a}"}, {4, "{b}"}, {5, "{c"}});
  CHECK(lines_of("").empty());
}

TEST_CASE("a line may have the limit's length, and one over it spoils no other") {
  const std::string longest(kMaxLineBytes, 'x');
  const Lines lines = lines_of(longest + "\n" + longest + "y\nz\n" + longest + longest + "\nend");
  REQUIRE(lines.size() == 5);
  CHECK(lines[0].second.size() == kMaxLineBytes);
  CHECK(Lines(lines.begin() + 1, lines.end()) ==
        Lines{{2, "too long"}, {3, "z"}, {4, "too long"}, {5, "end"}});
}

TEST_CASE("any value is read as the library reads it, and any start of one is cut short") {
  std::mt19937_64 random(7);
  JsonParser parser;
  for (int round = 0; round < 500; ++round) {
    const nlohmann::json value{{"v", random_value(random, 4)}};
    const std::string line = value.dump(-1, ' ', round % 2 == 0);
    CAPTURE(line);
    REQUIRE_FALSE(parser.parse(line));
    REQUIRE(rebuilt(parser.root()) == value);
    std::size_t cut_short = 0;
    for (std::size_t size = 0; size < line.size(); ++size) {
      const auto fault = parser.parse(std::string_view(line).substr(0, size));
      if (fault && fault->cut_short) ++cut_short;
    }
    REQUIRE(cut_short == line.size());
  }
}

TEST_CASE("a damaged line is read or refused as the library does it, whatever came before") {
  for (
      const char* const sample : {
          R"({"type":"marker","seq":7,"time":"2026-12-25T05:00:01.123456789Z","boot_ns":9,"pid":1,)"
          R"("proc_id":"1-55","job":"j","provider":"db","name":"read","name":"second","module":"m",)"
          R"("args":{"a":"text","b":-12,"c":null,"d":2.0}})",
          R"( [ 0, -0, -0.0, 1e+17, 2.5E-3, 1e308, 1e-400, 18446744073709551615,)"
          "\t18446744073709551616,\r-9223372036854775808, -9223372036854775809, true, false ]",
          "\xef\xbb\xbf"
          R"({"\u0041\n" : "\ud83d\ude00\u00e9\u20AC\u0000\"\\\/\b\f\r\t", "é€😀":{ }, "":[]})",
          R"([[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[{"a":1}]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]])",
      }) {
    REQUIRE_FALSE(JsonParser().parse(sample));
    REQUIRE(invariants::of_recorded_line(sample) == "");
    check_mutations(sample, 4000, invariants::of_recorded_line);
  }
}

TEST_CASE("a whole number with a point is a float, unless the line's own integers are so written") {
  JsonParser parser;
  REQUIRE_FALSE(parser.parse(R"({"seq":1,"args":{"n":2.0}})"));
  CHECK(parser.root()["args"]["n"].is_whole_real());
  REQUIRE_FALSE(parser.parse(R"({"seq":1.0,"args":{"n":2.0}})"));
  CHECK_FALSE(parser.root()["args"]["n"].is_whole_real());
}

TEST_CASE("every byte of a short text is compared and copied, and no other") {
  const std::string letters = "abcdefghijklmnopqrstuvwxyz0123456789";
  for (std::size_t size = 0; size <= letters.size(); ++size) {
    const std::string text = letters.substr(0, size);
    std::string room(size + 2, '.');
    CHECK(put_text(&room[1], text) == &room[size + 1]);
    CHECK(room == "." + text + ".");
    CHECK(same_text(text, std::string_view(room).substr(1, size)));
    CHECK_FALSE(same_text(text + "x", text));
    for (std::size_t at = 0; at < size; ++at) {
      CHECK_FALSE(same_text(text, std::string(text).replace(at, 1, 1, '!')));
    }
  }
}

TEST_CASE("a line that is no event is refused with its cause") {
  const auto nested = [](std::size_t depth) {
    return R"({"type":"new","v":)" + std::string(depth - 1, '[') + std::string(depth - 1, ']') +
           "}";
  };
  CHECK(cause_of(nested(kMaxNesting)).empty());
  CHECK(cause_of(nested(kMaxNesting + 1)) == "it is nested more than 32 deep");
  std::string many = "[";
  for (std::size_t i = 0; i < kMaxValues; ++i) many += "0,";
  CHECK(cause_of(many + "0]") == "it holds more than 1048576 values");
  CHECK(cause_of(R"({"a":1}x)") == "it is not valid JSON at column 8");
  CHECK(cause_of("{}\0{}"s) == "it has a NUL byte at column 3");
  CHECK(cause_of("[1]") == "it is not a JSON object");
  CHECK(cause_of(R"({"type":7})") == R"(it has no "type")");
  CHECK(cause_of(R"({"type":"ready"})") == R"(this ready has no "boot_ns")");
  CHECK(cause_of(R"({"type":"ready","boot_ns":1e+17,"pid":"new use"})").empty());
  CHECK(cause_of(R"({"type":"ready","boot_ns":-1})") ==
        R"("boot_ns" is not a number of nanoseconds)");
  CHECK(cause_of(R"({"type":"lost","boot_ns":1,"stage":"new","count":1})").empty());
  CHECK(cause_of(R"({"type":"exit","boot_ns":1,"pid":1,"proc_id":"1-1","signal":1})") ==
        R"("signal" is not a string)");
  CHECK(cause_of(R"({"type":"exec","boot_ns":1,"pid":1,"proc_id":"1-1","argv":["a",2]})") ==
        R"("argv" is not an array of strings)");
}

}  // namespace
}  // namespace proctap::report
