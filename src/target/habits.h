// What a file's code may do that matters to a hold, as far as the functions that it calls tell.
#pragma once

#include <string>

namespace proctap::target {

struct Habits {
  bool calls_ptrace = false;
  bool changes_mappings = false;  // it calls any of mremap, mprotect and madvise
  bool may_copy_code = false;     // it calls those that it takes to move code to huge pages
};

// A file that cannot be read has none. A stripped static program is taken to change mappings.
Habits read_habits(const std::string& path);

}  // namespace proctap::target
