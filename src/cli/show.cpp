#include "cli/show.h"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>

#include "base/diagnostics.h"
#include "base/errors.h"
#include "catalog/catalog.h"
#include "output/format/formatter.h"
#include "report/model/gaps.h"
#include "report/read/recording.h"
#include "report/render/destination.h"
#include "report/words.h"

namespace proctap::cli {
namespace {

void copy_value_names(const catalog::Signature& from, MarkerInfo& info) {
  for (Parameter& parameter : info.parameters) {
    const auto position = catalog::position_of(from.parameters, parameter.name);
    if (position && parameter.names.empty()) parameter.names = from.parameters[*position].names;
  }
}

// A recording has neither a marker's message nor the names of its values. A built-in catalog has.
void add_catalog_words(MarkerInfo& info) {
  if (!catalog::is_builtin_provider(info.provider)) return;
  const auto& definitions = catalog::builtin_definitions(info.provider);
  for (const catalog::Definition* definition : catalog::find_definitions(definitions, info.name)) {
    const catalog::Signature& signature = definition->signature;
    if (std::ranges::is_permutation(signature.parameters, info.parameters, {}, &Parameter::name,
                                    &Parameter::name)) {
      info.message = signature.message;
      copy_value_names(signature, info);
      return;
    }
  }
  for (const catalog::Definition& definition : definitions) {
    const auto& span = definition.signature.span;
    if (span && span->name == info.name) copy_value_names(definition.signature, info);
  }
}

class Shown final : public report::LineSink {
 public:
  Shown(output::Format format, report::Destination& out) : format_(format), out_(out) {}

  void take(const report::RecordedLine& line) override {
    if (line.event == nullptr) {
      // Its number must not seem skipped, and only its own line can be as it was.
      if (format_ == output::Format::json) out_.write(fmt::format("{}\n", line.text));
      return;
    }
    Event event = *line.event;
    runs_.write(event);
    gaps_.write(event);
    const bool begins_run = std::holds_alternative<event::Start>(event.body) && !line.repeat;
    if (!formatter_ || begins_run || markers_.size() >= kMostMarkers) {
      markers_.clear();
      formatter_ = output::formatter_for(format_, out_.is_terminal());
    }
    if (auto* const marker = std::get_if<event::Marker>(&event.body)) describe(*marker);
    if (auto* const span = std::get_if<event::Span>(&event.body)) describe(span->marker);
    auto* const present = std::get_if<event::Present>(&event.body);
    if (present != nullptr && format_ != output::Format::json) {
      present->argv.words = report::without_padding(present->argv.words);
    }
    seq_ = line.seq.value_or(seq_);
    buffer_.shrink_to(0);
    formatter_->append(buffer_, event, {seq_++, line.repeat});
    out_.write(buffer_.view());
  }

  void flush() override { out_.flush(); }
  [[nodiscard]] bool closed() const override { return out_.closed(); }

  // What is missing is told apart from the lines too, since they may be piped through grep.
  void warn(const report::ReadTotals& totals, bool is_slice) {
    runs_.set_read_totals(totals);
    for (const std::string& sentence : report::describe(runs_.loss())) print_warning({sentence});
    if (const auto sentence = report::describe(gaps_)) print_warning({*sentence});
    if (totals.unknown_events == 0 || (format_ == output::Format::json && !is_slice)) return;
    print_warning({fmt::format("left out {} of unknown type",
                               report::counted(totals.unknown_events, "event")),
                   "a newer proctap may know them"});
  }

 private:
  // A formatter keeps something for each marker, so past this many it is replaced.
  static constexpr std::size_t kMostMarkers = 10'000;

  void describe(event::Marker& hit) {
    const auto [known, is_new] = markers_.try_emplace(hit.info->id, *hit.info);
    if (is_new) {
      known->second.id = static_cast<std::uint32_t>(markers_.size() - 1);
      if (format_ != output::Format::json) add_catalog_words(known->second);
    }
    hit.info = &known->second;
  }

  output::Format format_;
  report::Destination& out_;
  std::unique_ptr<output::Formatter> formatter_;
  std::unordered_map<std::uint32_t, MarkerInfo> markers_;  // by the reader's id
  output::Buffer buffer_;
  std::uint64_t seq_ = 0;  // for a line that has been stripped of its own
  report::Runs runs_;
  report::Gaps gaps_{runs_};
};

}  // namespace

Result<> run_show(const InputRequest& input, const ShowRequest& request) {
  Result<report::Source> source = source_of(input);
  PROCTAP_TRY(source);
  const auto out = report::Destination::open(request.output, input.files);
  PROCTAP_TRY(out);
  source->shows_progress = !request.output.empty();  // a pager may be using the terminal
  Shown shown(request.format, **out);
  const Result<report::ReadTotals> totals = report::read_recording(*source, shown);
  shown.flush();
  PROCTAP_TRY(totals);
  if (!shown.closed()) shown.warn(*totals, !source->filter.is_empty());
  return (*out)->commit();
}

}  // namespace proctap::cli
