// Where an ELF file came from: for messages, and for finding its separate debug file.
#pragma once

#include <string>

namespace proctap::elf {

struct FileOrigin {
  std::string path;    // as its process sees it
  std::string root{};  // that process's root directory, such as /proc/12/root; empty: our own
};

}  // namespace proctap::elf
