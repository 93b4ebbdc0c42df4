// Command lines: from the kernel's NUL-separated bytes to words, with secrets blanked.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "proctap/event.h"
#include "proctap/options.h"

namespace proctap::process {

// A process that writes a title over its arguments fills the rest of them with NULs. A few at the
// end of a command line without a title are empty arguments, and stay.
std::string_view without_title_padding(std::string_view command_line);

class ArgvReader {
 public:
  explicit ArgvReader(const Options& options);

  // Blanks the word after a secret flag, the rest of FLAG=VALUE, and the same inside a word that
  // holds a shell command. The result is valid until the next call.
  Argv read(Text bytes);

 private:
  std::vector<std::string> flags_;
  std::vector<std::string_view> words_;
  std::string edited_;  // the words that have had a piece cut out
};

}  // namespace proctap::process
