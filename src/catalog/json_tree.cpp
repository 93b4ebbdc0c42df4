#include "catalog/json_tree.h"

#include <nlohmann/json.hpp>
#include <sstream>
#include <utility>

#include "catalog/catalog.h"

namespace proctap::catalog {
namespace {

constexpr std::size_t kDeepest = 8;
constexpr std::size_t kLongestComplaint = 160;

using Kind = JsonNode::Kind;

class TreeBuilder final : public nlohmann::json::json_sax_t {
 public:
  explicit TreeBuilder(std::string_view text) : text_(text), input_(std::string(text)) {}

  Result<JsonNode> build() {
    if (!nlohmann::json::sax_parse(input_, this, nlohmann::json::input_format_t::json, true, true))
      return error_;
    return std::move(open_.front().children.front());
  }

  bool null() override { return add({Kind::null}); }
  bool boolean(bool value) override { return add({.kind = Kind::boolean, .truth = value}); }
  bool number_integer(number_integer_t /*value*/) override { return add({Kind::number}); }
  bool number_unsigned(number_unsigned_t /*value*/) override { return add({Kind::number}); }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override {
    return add({Kind::number});
  }
  bool string(string_t& value) override { return add({.kind = Kind::string, .text = value}); }
  bool binary(binary_t& /*value*/) override { return false; }
  bool start_object(std::size_t /*size*/) override { return open(Kind::object); }
  bool start_array(std::size_t /*size*/) override { return open(Kind::array); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }
  bool key(string_t& name) override {
    key_ = name;
    return true;
  }

  bool parse_error(std::size_t /*position*/, const std::string& /*token*/,
                   const nlohmann::json::exception& problem) override {
    // "[json.exception...] parse error at ...: syntax error while parsing value - WHAT"
    std::string_view what = problem.what();
    const std::size_t dash = what.find(" - ");
    what.remove_prefix(dash != std::string_view::npos ? dash + 3 : what.find("] ") + 2);
    error_ = error_at(line(), "not valid JSON: " + std::string(what.substr(0, kLongestComplaint)));
    return false;
  }

 private:
  // Of the last character that the parser has taken.
  std::size_t line() {
    const auto taken =
        static_cast<std::size_t>(input_.rdbuf()->pubseekoff(0, std::ios::cur, std::ios::in));
    for (; counted_ + 1 < taken; ++counted_) line_ += text_[counted_] == '\n' ? 1 : 0;
    return line_;
  }

  JsonNode placed(JsonNode node) {
    node.line = line();
    node.key = std::exchange(key_, {});
    return node;
  }

  bool add(JsonNode node) {
    open_.back().children.push_back(placed(std::move(node)));
    return true;
  }

  bool open(Kind kind) {
    if (open_.size() > kDeepest) {
      error_ = error_at(line(), "it is nested more than 8 deep");
      return false;
    }
    open_.push_back(placed({kind}));
    return true;
  }

  bool close() {
    JsonNode node = std::move(open_.back());
    open_.pop_back();
    open_.back().children.push_back(std::move(node));
    return true;
  }

  std::string_view text_;
  std::istringstream input_;
  std::size_t counted_ = 0;
  std::size_t line_ = 1;
  std::string key_;
  std::vector<JsonNode> open_{1};  // a holder for the document, then what is not closed yet
  Error error_;
};

}  // namespace

Result<JsonNode> parse_json_tree(std::string_view text) { return TreeBuilder(text).build(); }

}  // namespace proctap::catalog
