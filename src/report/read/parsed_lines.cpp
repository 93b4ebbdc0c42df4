#include "report/read/parsed_lines.h"

#include <system_error>
#include <utility>

namespace proctap::report {
namespace {

// Enough work to be worth a thread.
constexpr std::size_t kBatchBytes = std::size_t{256} << 10U;
constexpr std::size_t kMostLinesInBatch = 4096;

}  // namespace

void ParsedLines::Batch::read(LineReader& reader, std::size_t bytes) {
  lines.clear();
  text.clear();
  ends.clear();
  while (text.size() <= bytes && lines.size() < kMostLinesInBatch) {
    const Result<TextLine> line = reader.next();
    if (!line) {
      error = line.error();
      break;
    }
    lines.push_back({*line, reader.take_hole()});
    ends.push_back(text.append(line->text).size());
    if (line->kind != TextLine::Kind::text) break;
  }
  damage = reader.damage();
  bytes_read = reader.bytes_read();
  parse();
}

void ParsedLines::Batch::parse() {
  parser.begin(lines.size(), text.size());
  roots.clear();
  for (std::size_t i = 0, start = 0; i < lines.size(); start = ends[i++]) {
    ParsedLine& line = lines[i];
    line.text = std::string_view(text).substr(start, ends[i] - start);
    roots.push_back(parser.next_root());
    if (line.kind == TextLine::Kind::text) line.fault = parser.add(line.text);
  }
  for (std::size_t i = 0; i < lines.size(); ++i) {
    ParsedLine& line = lines[i];
    if (line.kind == TextLine::Kind::text && !line.fault) line.json = &parser.root(roots[i]);
  }
}

// A pipe's next line may be long in coming, and what follows a bad line of a compressed frame
// depends on the verdict on it. So those are read a line at a time.
bool ParsedLines::reads_ahead() {
  if (thread_.joinable()) return true;
  if (!is_file_ || lacks_thread_ || !reader_.is_plain() || reader_.bytes_read() < kBatchBytes)
    return false;
  try {
    thread_ = std::jthread([this](const std::stop_token& stop) { read_ahead(stop); });
  } catch (const std::system_error&) {
    lacks_thread_ = true;
  }
  return !lacks_thread_;
}

void ParsedLines::take_batch() {
  taken_ = 0;
  if (!reads_ahead()) return present_->read(reader_, 0);
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return has_come_; });
  if (thrown_) std::rethrow_exception(thrown_);
  std::swap(present_, coming_);
  has_come_ = false;
  changed_.notify_one();
}

void ParsedLines::read_ahead(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, stop, [this] { return !has_come_; })) {
    lock.unlock();
    try {
      coming_->read(reader_, kBatchBytes);
    } catch (...) {
      thrown_ = std::current_exception();
    }
    lock.lock();
    has_come_ = true;
    changed_.notify_one();
  }
}

Result<const ParsedLine*> ParsedLines::next() {
  while (taken_ == present_->lines.size()) {
    if (present_->error) return *present_->error;
    take_batch();
  }
  return &present_->lines[taken_++];
}

}  // namespace proctap::report
