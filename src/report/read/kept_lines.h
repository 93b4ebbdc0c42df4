// Events that are needed again later are kept as the text of their lines.
#pragma once

#include <string_view>

#include "report/read/decoder.h"
#include "report/read/json.h"

namespace proctap::report {

class KeptLines {
 public:
  // `text` must have been read as an event before. The result is valid until the next call.
  Event event_of(std::string_view text) {
    parser_.parse(text);
    return (*decoder_.decode(parser_.root()))->event.value_or(Event());
  }

 private:
  JsonParser parser_;
  Decoder decoder_;
};

}  // namespace proctap::report
