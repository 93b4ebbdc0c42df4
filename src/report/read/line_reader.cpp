#include "report/read/line_reader.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/errors.h"
#include "base/text.h"

namespace proctap::report {
namespace {

using namespace std::string_view_literals;

struct Encoding {
  std::string_view magic, name, decoder;
};
constexpr std::array kEncodings{
    Encoding{"\x1f\x8b", "compressed twice", "zstdcat"},
    Encoding{"\x28\xb5\x2f\xfd", "compressed twice", "zstdcat"},
    Encoding{"\xfd\x37zXZ", "compressed with xz", "xzcat"},
    Encoding{"BZh", "compressed with bzip2", "bzcat"},
    Encoding{"\xff\xfe", "UTF-16, not UTF-8", "iconv -f UTF-16 -t UTF-8"},
    Encoding{"\xfe\xff", "UTF-16, not UTF-8", "iconv -f UTF-16 -t UTF-8"},
    Encoding{"{\0\"\0"sv, "UTF-16, not UTF-8", "iconv -f UTF-16LE -t UTF-8"},
};

std::string_view stripped(std::string_view line) {
  if (line.starts_with('{') && line.ends_with('}')) return line;
  constexpr std::string_view kPadding = " \t\r\0"sv;
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  if (line.starts_with(kByteOrderMark)) line.remove_prefix(kByteOrderMark.size());
  line.remove_prefix(std::min(line.find_first_not_of(kPadding), line.size()));
  return line.substr(0, line.find_last_not_of(kPadding) + 1);
}

Result<> check_form(std::string_view head) {
  for (const Encoding& encoding : kEncodings) {
    if (head.starts_with(encoding.magic)) {
      return Error{fmt::format("it is {}", encoding.name),
                   fmt::format("pipe it in: {} FILE | proctap ...", encoding.decoder)};
    }
  }
  const std::string_view text = stripped(head);
  const std::string_view first_line = text.substr(0, text.find('\n'));
  if (first_line.starts_with('{') && first_line.find("}\r") < first_line.rfind('{')) {
    return Error{"its lines end in a carriage return, and not in a line feed",
                 R"(pipe it in: tr '\r' '\n' < FILE | proctap ...)"};
  }
  if (text.starts_with(R"({"resource)")) {
    return Error{"it is OTLP, which only goes out to an OpenTelemetry Collector",
                 "record with --format json; `proctap export --to otlp` converts that"};
  }
  if (text.starts_with('[') && trim(text.substr(1)).starts_with('{')) {
    return Error{"it is one JSON array, and a recording has one object on each line",
                 "pipe it in: jq -c '.[]' FILE | proctap ..."};
  }
  return {};
}

}  // namespace

Result<> LineReader::fill() {
  buffer_.erase(0, std::exchange(start_, 0));
  const Result<Unpacker::Piece> piece = source_.next();
  PROCTAP_TRY(piece);
  if (piece->follows_hole) {
    has_hole_ = true;
    buffer_.clear();
    skipping_ = !piece->text.starts_with(R"({")");
  }
  searched_ = buffer_.size();
  buffer_ += piece->text;
  ended_ = piece->text.empty();
  return std::exchange(has_begun_, true) ? Result<>() : check_form(buffer_);
}

bool LineReader::skip_if_damaged() {
  buffer_.clear();
  start_ = searched_ = 0;
  return source_.skip_if_damaged();
}

Result<TextLine> LineReader::next() {
  while (!ended_ || start_ < buffer_.size()) {
    const std::size_t stop =
        std::min(std::string_view(buffer_).find('\n', searched_), buffer_.size());
    const bool whole = stop < buffer_.size() || ended_;
    const std::string_view line = std::string_view(buffer_).substr(start_, stop - start_);
    if (!whole && line.size() <= kMaxLineBytes) {
      PROCTAP_TRY(fill());
      continue;
    }
    start_ = searched_ = std::min(stop + 1, buffer_.size());
    if (std::exchange(skipping_, !whole)) continue;
    ++number_;
    if (line.size() > kMaxLineBytes) return TextLine{TextLine::Kind::too_long, {}, number_};
    if (const std::string_view text = stripped(line); !text.empty()) {
      return TextLine{TextLine::Kind::text, text, number_};
    }
  }
  return TextLine{};
}

}  // namespace proctap::report
