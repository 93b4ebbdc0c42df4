// Compressed input, whole and damaged.
#include "report/read/unpacker.h"

#include <doctest/doctest.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <zlib.h>
#include <zstd.h>

#include <array>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "base/handle.h"
#include "report/read/line_reader.h"

namespace proctap::report {
namespace {

using Texts = std::vector<std::string>;

std::string zstd_frame(std::string_view text) {
  const Owned<ZSTD_CCtx, ZSTD_freeCCtx> context(ZSTD_createCCtx());
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_checksumFlag, 1);
  std::string frame(ZSTD_compressBound(text.size()), '\0');
  frame.resize(ZSTD_compress2(context.get(), frame.data(), frame.size(), text.data(), text.size()));
  return frame;
}

std::string gzip_member(std::string text) {
  z_stream stream{};
  REQUIRE(deflateInit2(&stream, 1, Z_DEFLATED, MAX_WBITS + 16, 8, Z_DEFAULT_STRATEGY) == Z_OK);
  std::string member(deflateBound(&stream, text.size()), '\0');
  stream.next_in = reinterpret_cast<Bytef*>(text.data());
  stream.avail_in = static_cast<uInt>(text.size());
  stream.next_out = reinterpret_cast<Bytef*>(member.data());
  stream.avail_out = static_cast<uInt>(member.size());
  REQUIRE(deflate(&stream, Z_FINISH) == Z_STREAM_END);
  member.resize(stream.total_out);
  deflateEnd(&stream);
  return member;
}

// Appends new lines to `all`, and returns them as one text.
std::string add_lines(Texts& all, std::size_t count, std::mt19937_64& random) {
  std::string text;
  for (; count > 0; --count) {
    text += all.emplace_back(fmt::format(R"({{"type":"a","n":{},"r":{}}})", all.size(), random()));
    text += '\n';
  }
  return text;
}

struct Unpacked {
  Texts lines;
  Damage damage;
};

Unpacked unpack_descriptor(int fd) {
  LineReader reader(fd);
  for (Texts lines;;) {
    const Result<TextLine> line = reader.next();
    REQUIRE_MESSAGE(line, line.error().cause);
    if (line->kind == TextLine::Kind::end) return {lines, reader.damage()};
    lines.emplace_back(line->text);
  }
}

Unpacked unpack(std::string_view bytes) {
  const Fd file(::memfd_create("packed", MFD_CLOEXEC));
  REQUIRE(::pwrite(file.get(), bytes.data(), bytes.size(), 0) == std::ssize(bytes));
  return unpack_descriptor(file.get());
}

TEST_CASE("any series of frames reads the same, in whatever pieces it arrives") {
  std::mt19937_64 random(1);
  for (int round = 0; round < 40; ++round) {
    Texts lines;
    std::string text = add_lines(lines, 1 + random() % 40, random);
    std::string bytes;
    while (!text.empty()) {
      const std::string part = text.substr(0, random() % 500);
      bytes += random() % 2 == 0 ? zstd_frame(part) : gzip_member(part);
      text.erase(0, part.size());
    }
    if (round % 2 == 0) bytes += add_lines(lines, 2, random);
    std::array<int, 2> ends{};
    REQUIRE(::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) == 0);
    const Fd reading(ends[0]);
    const std::jthread sender([&bytes, size = 1 + random() % 7, writing = Fd(ends[1])] {
      for (std::size_t at = 0; at < bytes.size(); at += size) {
        ::send(writing.get(), &bytes[at], std::min(size, bytes.size() - at), MSG_NOSIGNAL);
      }
      ::shutdown(writing.get(), SHUT_WR);
    });
    const Unpacked got = unpack_descriptor(reading.get());
    CHECK(got.lines == lines);
    CHECK(!got.damage);
  }
}

TEST_CASE("a file that is cut anywhere gives a start of its lines, and is known to be cut") {
  std::mt19937_64 random(2);
  for (const bool is_gzip : {false, true}) {
    Texts lines;
    const auto frame = [&] {
      const std::string text = add_lines(lines, 10, random);
      return is_gzip ? gzip_member(text) : zstd_frame(text);
    };
    const std::string first = frame();
    const std::string bytes = first + frame();
    for (std::size_t size = 1; size < bytes.size(); ++size) {
      CAPTURE(size);
      const Unpacked got = unpack(std::string_view(bytes).substr(0, size));
      REQUIRE(got.lines.size() >= (size < first.size() ? 0 : 10));
      REQUIRE(std::equal(got.lines.begin(), got.lines.end(), lines.begin()));
      REQUIRE(got.damage.is_cut == (size != first.size()));
      REQUIRE(!got.damage.is_corrupt);
    }
  }
}

TEST_CASE("a changed byte in one of several frames costs that frame, and alters no line") {
  std::mt19937_64 random(3);
  Texts lines;
  std::array<std::string, 3> frames;
  for (std::string& frame : frames) frame = zstd_frame(add_lines(lines, 10, random));
  for (const std::ptrdiff_t hit : {0, 1}) {
    Texts others = lines;
    others.erase(others.begin() + 10 * hit, others.begin() + 10 * (hit + 1));
    // Without its first four bytes, a file is not known to be compressed.
    for (std::size_t at = hit == 0 ? 4 : 0; at < frames.at(hit).size(); ++at) {
      CAPTURE(at);
      auto changed = frames;
      changed.at(hit)[at] ^= static_cast<char>(1 + random() % 255);
      const Unpacked got = unpack(changed[0] + changed[1] + changed[2]);
      REQUIRE(got.lines == (got.damage ? others : lines));
      REQUIRE(!got.damage.gave_unchecked);
    }
  }
}

TEST_CASE("a file of nothing but broken frames is given up") {
  std::string bytes;
  for (int i = 0; i < 5000; ++i) bytes += "\x28\xb5\x2f\xfd\xff";
  Texts lines;
  std::mt19937_64 random(4);
  const Unpacked got = unpack(bytes + zstd_frame(add_lines(lines, 1, random)));
  CHECK(got.lines.empty());
  CHECK(got.damage.is_corrupt);
}

}  // namespace
}  // namespace proctap::report
