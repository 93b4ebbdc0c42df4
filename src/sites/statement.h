// What a site of the span postgresql:statement is for. Each lies on one of PostgreSQL's markers.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace proctap {

enum class StatementStep : std::uint8_t {
  none,
  status,
  query_starts,
  query_ends,
  portal_starts,
  portal_ends,
  wait_starts,
  wait_ends,
  commits,
  aborts,
};

// By StatementStep.
inline constexpr std::array<std::string_view, 10> kStatementMarkers{"",
                                                                    "statement__status",
                                                                    "query__start",
                                                                    "query__done",
                                                                    "query__execute__start",
                                                                    "query__execute__done",
                                                                    "lock__wait__start",
                                                                    "lock__wait__done",
                                                                    "transaction__commit",
                                                                    "transaction__abort"};

}  // namespace proctap
