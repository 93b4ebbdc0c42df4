// The sink behind `proctap top`.
//
// The tracer's thread adds events up, and publishes a copy after each interval. A second thread
// draws or prints the latest copy, so a slow terminal or reader never holds the tracer up. It runs
// from `ready` to `summary`; before and after, errors and warnings go to standard error as usual.
#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "base/handle.h"
#include "top/table.h"

namespace proctap::top {

class TopSink final : public Sink {
 public:
  // Without `screen` it prints plain tables. `quit` is called, in the second thread, when the user
  // asks for the end or nobody is looking any more.
  TopSink(Question question, std::optional<Letters> screen, std::function<void()> quit);
  ~TopSink() override { stop_showing(); }

  bool write(const Event& event) override;
  void flush() override;
  void warn(const Error& warning) override;
  void status(const Status& status) override;

  // None if the run never became ready.
  [[nodiscard]] std::optional<std::string> final_tables() const;
  // Why the screen or the tables could not be shown.
  [[nodiscard]] const Result<>& outcome() const { return outcome_; }
  // The terminal has hung up, or the pipe is closed. That is no error.
  [[nodiscard]] bool has_lost_reader() const { return has_lost_reader_; }

 private:
  struct Picture {
    std::shared_ptr<const Tables> tables = std::make_shared<Tables>();
    Health health{};
    bool is_over = false;
  };

  void wake() const;
  Picture take_picture();
  Result<> draw_screens(Letters letters);
  Result<> print_tables();
  void stop_showing();

  const Question question_;
  const std::optional<Letters> screen_;
  const std::function<void()> quit_;
  Activity activity_;
  bool has_news_ = false, was_ready_ = false;
  std::vector<Error> withheld_;  // warnings, which would spoil the screen
  Result<> outcome_;
  bool has_lost_reader_ = false;

  Fd wake_;
  std::mutex mutex_;  // guards the picture
  Picture picture_;
  std::thread thread_;
};

}  // namespace proctap::top
