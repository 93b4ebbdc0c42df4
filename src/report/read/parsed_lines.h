// The lines of one input, each parsed as JSON. In a large plain file, another thread reads and
// parses the next ones meanwhile.
#pragma once

#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "report/read/inputs.h"
#include "report/read/json.h"
#include "report/read/line_reader.h"

namespace proctap::report {

struct ParsedLine : TextLine {
  bool follows_hole = false;         // damage was passed over just before it
  std::optional<JsonFault> fault{};  // of a line of text
  const Json* json = nullptr;        // if it has no fault
};

class ParsedLines {
 public:
  explicit ParsedLines(const Input& input)
      : reader_(input.file.get(), input.name), is_file_(input.size.has_value()) {}

  // The line is valid until the next call.
  Result<const ParsedLine*> next();

  // These are as in LineReader.
  [[nodiscard]] bool has_line() const { return is_file_ || reader_.has_line(); }
  bool skip_if_damaged() { return !thread_.joinable() && reader_.skip_if_damaged(); }
  [[nodiscard]] Damage damage() const { return present_->damage; }
  [[nodiscard]] std::uint64_t bytes_read() const { return present_->bytes_read; }

 private:
  struct Batch {
    // Takes lines until they have more than `bytes` together.
    void read(LineReader& reader, std::size_t bytes);
    void parse();

    std::vector<ParsedLine> lines;
    std::optional<Error> error;  // it comes after them
    std::string text;
    std::vector<std::size_t> ends, roots;  // of each line, in `text` and in `parser`
    JsonParser parser;
    Damage damage;
    std::uint64_t bytes_read = 0;
  };

  bool reads_ahead();
  void take_batch();
  void read_ahead(const std::stop_token& stop);

  LineReader reader_;  // once the thread runs, it is that one's
  const bool is_file_;
  bool lacks_thread_ = false;
  std::unique_ptr<Batch> present_ = std::make_unique<Batch>(), coming_ = std::make_unique<Batch>();
  std::size_t taken_ = 0;  // lines of `present_`
  std::mutex mutex_;
  std::condition_variable_any changed_;
  bool has_come_ = false;  // until then, `coming_` is the thread's
  std::exception_ptr thrown_;
  std::jthread thread_;
};

}  // namespace proctap::report
