// Where a report or an export is written.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/handle.h"
#include "base/short_text.h"
#include "proctap/error.h"

namespace proctap::report {

// Buffers what it is given. A regular file gets mode 0600, and takes the place of the old one
// only in commit(), so a failed export destroys nothing.
class Destination {
 public:
  // An empty path or "-" is standard output. Refuses to replace one of `inputs`.
  static Result<std::unique_ptr<Destination>> open(const std::string& path,
                                                   std::span<const std::string> inputs = {});
  // From here on a closed pipe or a limit on file size fails a write, and kills nothing.
  Destination();
  Destination(const Destination&) = delete;
  Destination& operator=(const Destination&) = delete;
  ~Destination();

  void write(std::string_view text) {
    if (text.size() > buffer_.size() - used_) [[unlikely]]
      return overflow(text);
    put_text(buffer_.data() + used_, text);
    used_ += text.size();
  }

  void flush();

  [[nodiscard]] bool is_terminal() const;

  // True once a write has failed or the reader has gone: there is no point in going on.
  [[nodiscard]] bool closed() const { return failure_ != 0; }

  // A reader that has gone away is no error.
  Result<> commit();

 private:
  void overflow(std::string_view text);
  void send(std::string_view text);

  Fd file_;  // none for standard output
  std::string path_ = "standard output";
  std::string temporary_;
  std::vector<char> buffer_;
  std::size_t used_ = 0;
  bool nameless_ = false;
  int failure_ = 0;
};

}  // namespace proctap::report
