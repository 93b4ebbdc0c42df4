#include "report/read/unpacker.h"

#include <unistd.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include <algorithm>
#include <new>
#include <span>
#include <utility>

#include "base/errors.h"
#include "base/handle.h"

namespace proctap::report {

// Decodes one frame.
class Unpacker::Codec {
 public:
  enum class Outcome : std::uint8_t { going, ended, corrupt, window_too_large };
  struct Step {
    std::size_t read = 0, written = 0;
    Outcome outcome = Outcome::going;
  };

  Codec() = default;
  Codec(const Codec&) = delete;
  Codec& operator=(const Codec&) = delete;
  virtual ~Codec() = default;

  virtual Step decode(std::string_view input, std::span<char> room) = 0;
};

namespace {

constexpr std::size_t kUnpackStep = std::size_t{64} << 10U;
constexpr std::string_view kZstdMagic = "\x28\xb5\x2f\xfd";
constexpr std::string_view kGzipMagic = "\x1f\x8b";

// pzstd begins with a frame that decoders skip.
bool is_zstd(std::string_view head) {
  return head.starts_with(kZstdMagic) ||
         (head.size() >= 4 && (head[0] & 0xF0) == 0x50 && head.substr(1, 3) == "\x2a\x4d\x18");
}

class ZstdCodec final : public Unpacker::Codec {
 public:
  ZstdCodec() {
    if (!context_) throw std::bad_alloc();
  }

  Step decode(std::string_view input, std::span<char> room) override {
    // A call that fails does not tell what it wrote, so a block is fetched before the next is
    // given.
    if (std::exchange(has_output_, false)) {
      if (const Step rest = decode({}, room); rest.written > 0 || rest.outcome != Outcome::going)
        return rest;
    }
    ZSTD_inBuffer in{input.data(), input.size(), 0};
    ZSTD_outBuffer out{room.data(), room.size(), 0};
    const std::size_t left = ZSTD_decompressStream(context_.get(), &out, &in);
    Outcome outcome = left == 0 ? Outcome::ended : Outcome::going;
    if (ZSTD_isError(left) != 0) {
      const bool too_large = ZSTD_getErrorCode(left) == ZSTD_error_frameParameter_windowTooLarge;
      outcome = too_large ? Outcome::window_too_large : Outcome::corrupt;
    }
    has_output_ = out.pos == out.size;
    return {in.pos, out.pos, outcome};
  }

 private:
  Owned<ZSTD_DCtx, ZSTD_freeDCtx> context_{ZSTD_createDCtx()};
  bool has_output_ = false;
};

class GzipCodec final : public Unpacker::Codec {
 public:
  GzipCodec() {
    constexpr int kWithGzipHeader = 16;
    if (inflateInit2(&stream_, MAX_WBITS + kWithGzipHeader) != Z_OK) throw std::bad_alloc();
  }
  ~GzipCodec() override { inflateEnd(&stream_); }

  Step decode(std::string_view input, std::span<char> room) override {
    stream_.next_in = reinterpret_cast<const Bytef*>(input.data());
    stream_.avail_in = static_cast<uInt>(input.size());
    stream_.next_out = reinterpret_cast<Bytef*>(room.data());
    stream_.avail_out = static_cast<uInt>(room.size());
    const int status = inflate(&stream_, Z_NO_FLUSH);
    Outcome outcome = status == Z_STREAM_END ? Outcome::ended : Outcome::corrupt;
    if (status == Z_OK || status == Z_BUF_ERROR) outcome = Outcome::going;
    return {input.size() - stream_.avail_in, room.size() - stream_.avail_out, outcome};
  }

 private:
  z_stream stream_{};
};

}  // namespace

Unpacker::Unpacker(int fd, bool expects_zstd) : fd_(fd), expects_zstd_(expects_zstd) {}
Unpacker::~Unpacker() = default;

Result<Unpacker::Piece> Unpacker::next() {
  text_.clear();
  is_ready_ = false;
  bool follows_hole = std::exchange(has_hole_, false);
  while (state_ != State::ended && (!is_ready_ || text_.empty())) {
    is_ready_ = false;
    PROCTAP_TRY(step());
    if (text_.empty() && std::exchange(has_hole_, false)) follows_hole = true;
  }
  return Piece{text_, follows_hole};
}

bool Unpacker::skip_if_damaged() {
  while (state_ == State::in_frame) {
    text_.clear();
    if (!decode()) return false;
  }
  if (gave_damaged_) damage_.is_corrupt = damage_.gave_unchecked = true;
  return gave_damaged_;
}

// False at the end of the input.
Result<bool> Unpacker::read_more() {
  // After damage, the next frame may begin among the bytes that the decoder has taken.
  const bool keeps_frame = state_ == State::in_frame && used_ - frame_start_ <= 2 * kMostHeld;
  const std::size_t done = keeps_frame ? frame_start_ : used_;
  input_.erase(0, done);
  used_ -= done;
  frame_start_ = 0;
  const std::size_t before = input_.size();
  input_.resize(before + kUnpackStep);
  const ssize_t got = TEMP_FAILURE_RETRY(::read(fd_, &input_[before], kUnpackStep));
  if (got < 0) return system_error("cannot read it", errno, "name the files of a recording");
  input_.resize(before + static_cast<std::size_t>(got));
  bytes_read_ += static_cast<std::size_t>(got);
  return got > 0;
}

Result<> Unpacker::step() {
  switch (state_) {
    case State::between_frames: return begin_frame();
    case State::in_frame: return decode();
    case State::searching: return search();
    default: break;
  }
  if (unused().empty()) {
    const Result<bool> has_more = read_more();
    PROCTAP_TRY(has_more);
    if (!*has_more) state_ = State::ended;
  }
  text_.swap(input_.erase(0, std::exchange(used_, 0)));
  is_ready_ = true;
  return {};
}

Result<> Unpacker::begin_frame() {
  gave_damaged_ = false;
  for (bool has_more = true; has_more;) {
    // A tape or a crash leaves zeros behind a file.
    if (frames_ > 0) used_ = std::min(input_.find_first_not_of('\0', used_), input_.size());
    if (unused().size() >= kZstdMagic.size()) break;
    const Result<bool> read = read_more();
    PROCTAP_TRY(read);
    has_more = *read;
  }
  const std::string_view head = unused();
  const bool is_gzip = head.starts_with(kGzipMagic);
  frame_start_ = used_;
  if (is_gzip || is_zstd(head)) {
    codec_.reset();
    if (is_gzip) codec_ = std::make_unique<GzipCodec>();
    if (!is_gzip) codec_ = std::make_unique<ZstdCodec>();
    ++frames_;
    is_held_ = true;
    state_ = State::in_frame;
  } else if (head.empty()) {
    state_ = State::ended;
  } else if (kZstdMagic.starts_with(head) || kGzipMagic.starts_with(head)) {
    damage_.is_cut = has_hole_ = true;
    state_ = State::ended;
  } else if ((frames_ == 0 && !expects_zstd_) || head.starts_with("{\"") ||
             head.starts_with('\n')) {
    state_ = State::plain;
  } else {
    damage_.is_corrupt = has_hole_ = true;
    state_ = State::searching;
  }
  return {};
}

Result<> Unpacker::decode() {
  const std::size_t before = text_.size();
  text_.resize(before + kUnpackStep);
  const Codec::Step made = codec_->decode(unused(), std::span(text_).subspan(before));
  text_.resize(before + made.written);
  used_ += made.read;
  using enum Codec::Outcome;
  if (made.outcome == window_too_large && frames_ == 1) {
    return Error{"it is compressed with a window of more than 128 MiB",
                 "pipe it in: zstd -dc --long=31 FILE | proctap ..."};
  }
  if (made.outcome == ended) {
    is_ready_ = true;
    state_ = State::between_frames;
  } else if (made.outcome != going) {
    on_corrupt_frame();
  } else if (made.read > 0 || made.written > 0) {
    if (text_.size() > kMostHeld) is_held_ = false;
    is_ready_ = !is_held_;
  } else {
    const Result<bool> has_more = read_more();
    PROCTAP_TRY(has_more);
    if (*has_more) return {};
    if (input_.find(kZstdMagic, frame_start_ + 1) != std::string::npos) {
      on_corrupt_frame();
    } else {
      damage_.is_cut = has_hole_ = is_ready_ = true;
      gave_damaged_ = true;  // corruption can look like a cut
      state_ = State::ended;
    }
  }
  return {};
}

void Unpacker::on_corrupt_frame() {
  damage_.is_corrupt = has_hole_ = true;
  if (is_held_) {
    if (frames_ == 1) only_frame_.swap(text_);
    text_.clear();
  } else {
    damage_.gave_unchecked = gave_damaged_ = is_ready_ = true;
  }
  used_ = std::min(frame_start_ + 1, input_.size());
  state_ = ++corrupt_frames_ < kMostCorruptFrames ? State::searching : State::ended;
}

// A gzip header is too short to be told from chance.
Result<> Unpacker::search() {
  if (const std::size_t found = input_.find(kZstdMagic, used_); found != std::string::npos) {
    used_ = found;
    only_frame_ = {};
    state_ = State::between_frames;
    return {};
  }
  used_ = std::max(used_, input_.size() - std::min(input_.size(), kZstdMagic.size() - 1));
  const Result<bool> has_more = read_more();
  PROCTAP_TRY(has_more);
  if (*has_more) return {};
  state_ = State::ended;
  text_.swap(only_frame_);
  has_hole_ = true;
  if (!text_.empty()) damage_.gave_unchecked = gave_damaged_ = true;
  return {};
}

}  // namespace proctap::report
