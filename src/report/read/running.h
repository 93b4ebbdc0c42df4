// The processes that run when a slice begins, so that it can open with a `present` for each.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <tuple>
#include <vector>

#include "base/owned_container.h"
#include "report/read/choice.h"
#include "report/read/kept_lines.h"
#include "report/read/lines.h"

namespace proctap::report {

class Running {
 public:
  using Write = std::function<void(const EventBody& body, std::string_view job)>;

  // A process event from before the slice, or a `present` of any time.
  void learn(const RecordedLine& line);
  // A process event that the slice has as it is.
  void note_written(const Event& event);

  // Whether the slice has told of the process that the event is about.
  [[nodiscard]] bool is_introduced(const Event& event) const;

  // These write a `present`, and the `title` if there is one, for each process that is wanted and
  // has had none: the first for all, and the second for the one that the event is about.
  void introduce_all(Choice& choice, const Write& write);
  void introduce(const Event& event, const Write& write);

 private:
  using Key = std::tuple<std::int32_t, std::uint64_t, std::string>;  // pid, start and job
  struct Member {
    std::shared_ptr<const std::string> program;  // its latest `exec` or `present`, or its parent's
    std::string title;                           // its latest `title`
    std::string comm;
    SharedContainer container;
    Parent parent;
    std::int32_t ns_pid = 0;
    std::int64_t started_unix_ns = 0;
    bool is_introduced = false;
  };

  static Key key_of(const Event& event);
  Member& enter(const Event& event, const Parent& parent);
  void introduce(const Key& key, Member& member, const Write& write);

  std::map<Key, Member> members_;
  KeptLines kept_;
};

}  // namespace proctap::report
