#include "top/top_sink.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <cstdio>

#include "base/clock.h"
#include "base/diagnostics.h"
#include "base/errors.h"
#include "top/terminal.h"

namespace proctap::top {

TopSink::TopSink(Question question, std::optional<Letters> screen, std::function<void()> quit)
    : question_(std::move(question)),
      screen_(screen),
      quit_(std::move(quit)),
      activity_(question_),
      wake_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {}

bool TopSink::write(const Event& event) {
  activity_.add(event);
  if (std::holds_alternative<event::Summary>(event.body)) stop_showing();
  if (std::holds_alternative<event::Ready>(event.body)) {
    has_news_ = was_ready_ = true;
    flush_diagnostics();
    thread_ = std::thread([this] {
      outcome_ = screen_ ? draw_screens(*screen_) : print_tables();
      if (!take_picture().is_over) quit_();
    });
  }
  return true;
}

void TopSink::status(const Status& status) {
  activity_.add(status);
  has_news_ = true;
}

void TopSink::warn(const Error& warning) {
  if (!screen_ || !thread_.joinable()) return print_warning_unheard(warning);
  if (withheld_.size() < Activity::kMostNotes) withheld_.push_back(warning);
}

void TopSink::flush() {
  const bool has_interval = activity_.advance_to(boot_now());
  if (!std::exchange(has_news_, false) && !has_interval) return;
  auto tables = has_interval ? std::make_shared<const Tables>(activity_.tables()) : nullptr;
  const std::scoped_lock lock(mutex_);
  if (tables) picture_.tables.swap(tables);
  picture_.health = activity_.health();
  wake();
}

void TopSink::wake() const { ::eventfd_write(wake_.get(), 1); }

TopSink::Picture TopSink::take_picture() {
  eventfd_t wakes = 0;
  ::eventfd_read(wake_.get(), &wakes);
  const std::scoped_lock lock(mutex_);
  return picture_;
}

void TopSink::stop_showing() {
  if (!thread_.joinable()) return;
  {
    const std::scoped_lock lock(mutex_);
    picture_.is_over = true;
  }
  wake();
  thread_.join();
  for (const Error& warning : std::exchange(withheld_, {})) print_warning_unheard(warning);
}

Result<> TopSink::draw_screens(Letters letters) {
  const auto terminal = Terminal::open();
  PROCTAP_TRY(terminal);
  View view(question_, letters);
  do {
    Picture picture = take_picture();
    if (picture.is_over) return {};
    view.show(std::move(picture.tables), std::move(picture.health));
    while (const std::optional<char32_t> key = Terminal::take_key()) {
      if (!view.press(*key)) return {};
    }
    Terminal::draw(view.draw(Terminal::size()));
  } while ((*terminal)->wait(wake_.get()));
  has_lost_reader_ = true;
  return {};
}

Result<> TopSink::print_tables() {
  for (std::uint64_t printed = 0;;) {
    const Picture picture = take_picture();
    if (picture.is_over) return {};
    if (std::exchange(printed, picture.tables->intervals) != picture.tables->intervals) {
      const std::string text = plain_tables(*picture.tables, picture.health, question_, false);
      if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() ||
          std::fflush(stdout) != 0) {
        has_lost_reader_ = errno == EPIPE;
        return has_lost_reader_ ? Result<>() : system_error("cannot write to standard output");
      }
    }
    pollfd woken{wake_.get(), POLLIN, 0};
    ::poll(&woken, 1, -1);
  }
}

std::optional<std::string> TopSink::final_tables() const {
  if (!was_ready_) return {};
  return plain_tables(activity_.tables(), activity_.health(), question_, true);
}

}  // namespace proctap::top
