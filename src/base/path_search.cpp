#include "base/path_search.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <vector>

#include "base/text.h"

namespace proctap {

FoundProgram find_program(const std::string& name) {
  std::vector<std::string> candidates;
  if (name.find('/') != std::string::npos) {
    candidates.push_back(name);
  } else if (!name.empty()) {
    const char* path = std::getenv("PATH");  // NOLINT(concurrency-mt-unsafe): nothing sets it
    for (const std::string_view folder : split(path != nullptr ? path : "/bin:/usr/bin", ':')) {
      candidates.push_back(std::string(folder.empty() ? "." : folder) + '/' + name);
    }
  }
  int code = ENOENT;
  for (const std::string& candidate : candidates) {
    struct stat status {};
    if (::stat(candidate.c_str(), &status) != 0) {
      if (errno == EACCES && candidate == name) code = EACCES;
      continue;
    }
    if (S_ISREG(status.st_mode) && ::access(candidate.c_str(), X_OK) == 0)
      return {.path = candidate};
    code = EACCES;
  }
  return {.error = code};
}

}  // namespace proctap
