#include "top/terminal.h"

#include <fmt/format.h>
#include <langinfo.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <termios.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <clocale>
#include <csignal>
#include <cwchar>

#include "base/errors.h"
#include "base/utf8.h"

#define NCURSES_WIDECHAR 1
#define NCURSES_NOMACROS  // such as erase() and move()
#include <curses.h>

// <term.h> would define `lines`, `columns` and hundreds more.
extern "C" {
int setupterm(const char* name, int fd, int* status);
struct term* set_curterm(struct term* description);
int del_curterm(struct term* description);
}

namespace proctap::top {
namespace {

// By default every other signal kills.
constexpr std::array kHarmlessSignals{SIGCHLD, SIGCONT, SIGTSTP, SIGTTIN,
                                      SIGTTOU, SIGURG,  SIGWINCH};
constexpr int kEscapeMilliseconds = 50;

// What a signal handler needs to put the terminal back, since it may not call ncurses.
struct {
  termios modes;
  std::array<char, 256> codes;
  volatile std::sig_atomic_t size;  // of the codes; 0 while there is nothing to put back
} way_back;

void restore_and_die(int signal) {
  if (way_back.size != 0) {
    ::tcsetattr(STDIN_FILENO, TCSANOW, &way_back.modes);
    pollfd room{STDOUT_FILENO, POLLOUT, 0};
    if (::poll(&room, 1, 1000) == 1) {
      [[maybe_unused]] const ssize_t written =
          ::write(STDOUT_FILENO, way_back.codes.data(), way_back.size);
    }
  }
  static_cast<void>(::raise(signal));
}

// These also keep ncurses from installing its own, which would exit without the summary.
void catch_deadly_signals() {
  for (int signal = 1; signal <= SIGRTMAX; ++signal) {
    if (std::ranges::count(kHarmlessSignals, signal) != 0) continue;
    struct sigaction action {};
    if (::sigaction(signal, nullptr, &action) != 0 || action.sa_handler != SIG_DFL) continue;
    action.sa_handler = restore_and_die;
    action.sa_flags = static_cast<int>(SA_RESETHAND | SA_NODEFER);
    ::sigaction(signal, &action, nullptr);
  }
}

std::string_view capability(const char* name) {
  const char* const code = ::tigetstr(name);
  return code != nullptr ? code : "";
}

void note_way_back() {
  std::string codes;
  for (const char* name : {"sgr0", "op", "cnorm", "rmkx", "rmcup"}) {
    const std::string_view code = capability(name);
    codes += code.substr(0, code.find("$<"));  // a delay follows
  }
  way_back.size = static_cast<int>(codes.copy(way_back.codes.data(), way_back.codes.size()));
}

sigset_t terminal_signals() {
  sigset_t signals{};
  ::sigemptyset(&signals);
  ::sigaddset(&signals, SIGWINCH);
  ::sigaddset(&signals, SIGTSTP);
  return signals;
}

std::string_view variable(const char* name) {
  const char* const value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): nothing sets any
  return value != nullptr ? value : "";
}

// A colour pair has the number of its look.
void choose_colours() {
  if (!variable("NO_COLOR").empty() || !::has_colors() || ::start_color() != OK) return;
  ::use_default_colors();
  ::init_pair(static_cast<short>(Look::heading), COLOR_CYAN, -1);
  ::init_pair(static_cast<short>(Look::alarm), COLOR_RED, -1);
  ::init_pair(static_cast<short>(Look::bar), COLOR_GREEN, -1);
}

void use_look(Look look) {
  const bool has_colour = COLORS > 0 && (look == Look::heading || look >= Look::alarm);
  const attr_t style = look == Look::selected                     ? A_REVERSE
                       : look == Look::plain || look == Look::bar ? A_NORMAL
                                                                  : A_BOLD;
  ::attr_set(style, has_colour ? static_cast<short>(look) : short{0}, nullptr);
}

// Returns the cells that are left. A character that the locale lacks becomes a question mark.
int put_text(std::string_view text, int cells) {
  while (!text.empty()) {
    const Utf8Step step = next_utf8(text);
    text.remove_prefix(step.size);
    auto letter = static_cast<wchar_t>(step.code);
    if (::wcwidth(letter) < 0) letter = L'?';
    if (::wcwidth(letter) > cells || cells == 0) return 0;
    cells -= ::wcwidth(letter);
    ::addnwstr(&letter, 1);
  }
  return cells;
}

void follow_size() {
  winsize size{};
  if (::ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row > 0 && size.ws_col > 0)
    ::resizeterm(size.ws_row, size.ws_col);
  ::clearok(curscr, true);
}

void suspend() {
  ::endwin();
  way_back.size = 0;
  static_cast<void>(::raise(SIGSTOP));
  ::tcgetattr(STDIN_FILENO, &way_back.modes);
  note_way_back();
  ::refresh();
}

}  // namespace

bool has_terminal() {
  int status = 0;
  if (::isatty(STDIN_FILENO) != 1 || ::isatty(STDOUT_FILENO) != 1 ||
      ::setupterm(nullptr, STDOUT_FILENO, &status) != OK) {
    return false;
  }
  const bool moves_cursor = !capability("cup").empty();
  ::del_curterm(::set_curterm(nullptr));  // newterm() reads the description again
  return moves_cursor;
}

Letters prepare_for_terminal() {
  const sigset_t signals = terminal_signals();
  ::pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  // NOLINTBEGIN(concurrency-mt-unsafe): there is one thread
  static_cast<void>(std::setlocale(LC_CTYPE, ""));
  return std::string_view(::nl_langinfo(CODESET)) == "UTF-8" ? Letters::unicode : Letters::ascii;
  // NOLINTEND(concurrency-mt-unsafe)
}

Result<std::unique_ptr<Terminal>> Terminal::open() {
  const sigset_t signals = terminal_signals();
  Fd reader(::signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK));
  if (!reader || ::tcgetattr(STDIN_FILENO, &way_back.modes) != 0)
    return system_error("cannot use the terminal");
  catch_deadly_signals();
  if (::newterm(nullptr, stdout, stdin) == nullptr) {
    return Error{fmt::format("cannot use a terminal of type '{}'", variable("TERM")),
                 "set TERM, or pipe the output for plain tables"};
  }
  note_way_back();
  std::unique_ptr<Terminal> terminal(new Terminal);
  terminal->signals_ = std::move(reader);
  ::cbreak();
  ::noecho();
  ::curs_set(0);
  ::keypad(stdscr, true);
  ::nodelay(stdscr, true);
  ::set_escdelay(kEscapeMilliseconds);
  choose_colours();
  return terminal;
}

Terminal::~Terminal() {
  ::endwin();
  way_back.size = 0;
}

Size Terminal::size() { return {static_cast<std::size_t>(COLS), static_cast<std::size_t>(LINES)}; }

void Terminal::draw(std::span<const Line> lines) {
  ::erase();
  for (int row = 0; const Line& line : lines) {
    ::move(row++, 0);
    int cells = COLS;
    for (const Piece& piece : line) {
      use_look(piece.look);
      cells = put_text(piece.text, cells);
    }
    if (!line.empty() && line.back().look == Look::selected)
      put_text(std::string(cells, ' '), cells);
  }
  ::refresh();
}

bool Terminal::wait(int other) {
  std::array<pollfd, 3> sources{
      {{STDIN_FILENO, POLLIN, 0}, {signals_.get(), POLLIN, 0}, {other, POLLIN, 0}}};
  ::poll(sources.data(), sources.size(), -1);
  for (signalfd_siginfo info{}; ::read(signals_.get(), &info, sizeof(info)) > 0;) {
    if (info.ssi_signo == SIGTSTP) suspend();
    follow_size();
  }
  return (sources[0].revents & (POLLHUP | POLLERR | POLLNVAL)) == 0;
}

std::optional<char32_t> Terminal::take_key() {
  constexpr std::array<std::pair<wint_t, char32_t>, 10> kFunctionKeys{{{KEY_ENTER, kEnter},
                                                                       {KEY_BACKSPACE, kBackspace},
                                                                       {KEY_UP, kUp},
                                                                       {KEY_DOWN, kDown},
                                                                       {KEY_LEFT, kLeft},
                                                                       {KEY_RIGHT, kRight},
                                                                       {KEY_PPAGE, kPageUp},
                                                                       {KEY_NPAGE, kPageDown},
                                                                       {KEY_HOME, kHome},
                                                                       {KEY_END, kEnd}}};
  wint_t code = 0;
  const int kind = ::get_wch(&code);
  if (kind == ERR) return {};
  if (kind == KEY_CODE_YES) {
    const auto* known = std::ranges::find(kFunctionKeys, code, [](auto key) { return key.first; });
    return known != kFunctionKeys.end() ? known->second : U'\0';
  }
  if (code == '\f') ::clearok(curscr, true);
  if (code == '\n' || code == '\r') return kEnter;
  if (code == '\b' || code == '\x7f') return kBackspace;
  if (code == '\x1b') return kEscape;
  return static_cast<char32_t>(code);
}

}  // namespace proctap::top
