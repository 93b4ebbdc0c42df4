// Replaces a log's older files with compressed ones, in a thread of its own.
//
// Rotation never waits for it. The directory is its only list of work, so files that came too fast,
// or that a crash or a full disk left, are taken up later. It holds a file open while it compresses
// it, and only then looks for the name that the file has by now.
//
// At every moment each file is whole under one of its names. The compressed one is written to a
// hidden name, synced and renamed; the directory is synced; and then the plain one is removed.
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <thread>

#include "output/io/location.h"

namespace proctap::output {

class Compressor {
 public:
  explicit Compressor(std::shared_ptr<const Location> location);
  Compressor(const Compressor&) = delete;
  Compressor& operator=(const Compressor&) = delete;
  // Gives up the file that it is working on.
  ~Compressor();

  // Has it look at the `keep` newest files, and returns at once. The first call starts the thread.
  // Safe in any thread.
  void look(std::uint32_t keep);

  // Whether it has nothing left to do, after waiting at most `patience` for that.
  bool wait_until_idle(std::chrono::nanoseconds patience);

  struct Work;

 private:
  std::shared_ptr<Work> work_;  // a thread that is stuck in the kernel outlives this object
  std::thread thread_;
};

}  // namespace proctap::output
