// The bytes of a file or a pipe, decompressed if they are zstd or gzip.
//
// Compressed input is a series of frames (gzip says members), which plain text may follow. A
// frame's checksum comes at its end, so its text is held back until then, and a corrupt frame is
// left out; reading goes on at the next zstd frame. Two kinds of text are given out unchecked,
// since there would be no other: that of a frame too large to hold, and of a file's only frame.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "proctap/error.h"

namespace proctap::report {

struct Damage {
  explicit operator bool() const { return is_cut || is_corrupt; }

  bool is_cut = false;
  bool is_corrupt = false;
  bool gave_unchecked = false;  // some text of a corrupt frame was given out
};

class Unpacker {
 public:
  // More than a frame of --rotate-compress has.
  static constexpr std::size_t kMostHeld = std::size_t{1} << 20U;
  // The rest of a file is given up after this many corrupt frames.
  static constexpr std::size_t kMostCorruptFrames = 1000;

  struct Piece {
    std::string_view text{};    // valid until the next call; empty at the end
    bool follows_hole = false;  // something is missing before it, or before the end
  };

  // With `expects_zstd`, a beginning that is neither a frame nor a line is damage.
  explicit Unpacker(int fd, bool expects_zstd = false);
  ~Unpacker();

  Result<Piece> next();

  // For a piece that has nonsense in it: whether its frame is damaged. Finding that out may take
  // reading to the frame's end, and what is read so is lost.
  bool skip_if_damaged();

  // Whether all the rest is plain text.
  [[nodiscard]] bool is_plain() const { return state_ == State::plain && !gave_damaged_; }
  [[nodiscard]] Damage damage() const { return damage_; }
  [[nodiscard]] std::uint64_t bytes_read() const { return bytes_read_; }

  class Codec;

 private:
  enum class State : std::uint8_t { between_frames, in_frame, searching, plain, ended };

  [[nodiscard]] std::string_view unused() const { return std::string_view(input_).substr(used_); }
  Result<bool> read_more();
  Result<> step();
  Result<> begin_frame();
  Result<> decode();
  void on_corrupt_frame();
  Result<> search();

  int fd_;
  bool expects_zstd_;
  State state_ = State::between_frames;
  std::unique_ptr<Codec> codec_;
  std::string input_;  // from the start of the frame, while that is held
  std::size_t used_ = 0;
  std::size_t frame_start_ = 0;
  std::string text_;
  std::string only_frame_;  // the text of a corrupt first frame, in case no other follows
  bool is_ready_ = false;   // `text_` can be given out
  bool is_held_ = false;    // nothing of the present frame has been given out
  bool has_hole_ = false;
  bool gave_damaged_ = false;  // the last piece was of a damaged frame
  std::size_t frames_ = 0, corrupt_frames_ = 0;
  std::uint64_t bytes_read_ = 0;
  Damage damage_;
};

}  // namespace proctap::report
