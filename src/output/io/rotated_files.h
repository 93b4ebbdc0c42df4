// The names of a log's older files: FILE.1 is the newest, and each may be FILE.N.zst instead.
#pragma once

#include <cstdint>
#include <mutex>
#include <string>

namespace proctap::output {

// What is kept of a log's older files.
struct Retention {
  std::uint32_t keep = 0;
  bool compress = false;
};

inline std::string plain_suffix(std::uint32_t age) { return '.' + std::to_string(age); }
inline std::string compressed_suffix(std::uint32_t age) { return plain_suffix(age) + ".zst"; }

// Held while such names change. There is one for all logs, since a log that has been moved away and
// the one that is opened in its place have the same older files.
inline std::mutex& rotated_names_mutex() {
  static std::mutex mutex;
  return mutex;
}

}  // namespace proctap::output
