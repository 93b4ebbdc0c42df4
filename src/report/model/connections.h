// The bytes that an Erlang VM read and wrote, by connection and by file, from beam:io.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <tuple>

#include "report/model/processes.h"

namespace proctap::report {

// A socket that exchanges datagrams with several peers has one for each.
struct ConnectionKey {
  std::size_t vm = 0;
  std::optional<std::string> kind, port, peer, local;

  bool operator<(const ConnectionKey& other) const {
    return std::tie(vm, kind, port, peer, local) <
           std::tie(other.vm, other.kind, other.port, other.peer, other.local);
  }
};

struct Connection {
  std::int32_t pid = 0;
  // A port's latest owner. Without a port, the latest process that read, or else that wrote.
  std::optional<std::string> process;
  std::uint64_t bytes_in = 0, bytes_out = 0, reads = 0, writes = 0;

  [[nodiscard]] std::uint64_t bytes() const { return bytes_in + bytes_out; }
};

class Connections final : public Sink {
 public:
  // Past this many rows, the half of a table with fewer bytes is dropped.
  static constexpr std::size_t kMaxRows = 20'000;

  // `processes` must be given each event first.
  explicit Connections(const Processes& processes) : processes_(processes) {}

  bool write(const Event& event) override;

  using Rows = std::map<ConnectionKey, Connection>;
  Rows streams;  // sockets and pipes
  Rows files;
  std::uint64_t rows_dropped = 0;

 private:
  const Processes& processes_;
};

}  // namespace proctap::report
