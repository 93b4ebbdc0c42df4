// Finding a program by its name, as a shell does.
#pragma once

#include <string>

namespace proctap {

struct FoundProgram {
  std::string path{};  // empty if there is none
  int error = 0;       // then EACCES if a file of that name cannot be run, and else ENOENT
};

// The first regular file named `name` in PATH that may be executed. A name with a slash is a path,
// and is only checked. An empty folder in PATH is the current one; no PATH means /bin:/usr/bin.
FoundProgram find_program(const std::string& name);

}  // namespace proctap
