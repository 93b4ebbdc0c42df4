#include "process/argv.h"

#include <doctest/doctest.h>

#include <random>

namespace proctap::process {
namespace {

using Words = std::vector<std::string>;

struct Read {
  Words words;
  bool redacted;
};

Read read(const Words& words, const Options& options = {}) {
  std::string bytes;
  for (const std::string& word : words) bytes += word + '\0';
  ArgvReader reader(options);
  const Argv argv = reader.read({bytes});
  return {{argv.words.begin(), argv.words.end()}, argv.redacted};
}

TEST_CASE("the padding of a title is dropped, and empty arguments are not") {
  const auto kept = [](std::string words, std::size_t nuls) {
    return without_title_padding(words.append(nuls, '\0')).size();
  };
  CHECK(kept("grep", 3) == 7);
  CHECK(kept("pg: x", 3) == 6);
  CHECK(kept("pg: x", 0) == 5);
  CHECK(kept("worker", 100) == 7);
  CHECK(kept("", 100) == 1);
}

TEST_CASE("empty words are kept, and so is a last one that is cut") {
  CHECK(read({"a", "", "b", ""}).words == Words{"a", "", "b", ""});
  ArgvReader reader(Options{});
  const Argv cut = reader.read({std::string_view("a\0bc", 4), ValueState::truncated});
  CHECK(Words(cut.words.begin(), cut.words.end()) == Words{"a", "bc"});
  CHECK(cut.state == ValueState::truncated);
}

TEST_CASE("the cookie is blanked wherever a shell would have passed it") {
  CHECK(read({"erl", "-setcookie", "x", "-noshell"}).words ==
        Words{"erl", "-setcookie", "", "-noshell"});
  CHECK(read({"-setcookie=a b"}).words == Words{"-setcookie="});
  CHECK(read({"sh", "-c", "erl -setcookie x -noshell"}).words[2] == "erl -setcookie  -noshell");
  CHECK(read({"erl -setcookie 'a b'c\\ d; ls"}).words[0] == "erl -setcookie  ls");
  CHECK(read({"env", "ERL_FLAGS=-setcookie x"}).words[1] == "ERL_FLAGS=-setcookie ");
  CHECK(read({"-setcookie", "-setcookie", "x"}).words == Words{"-setcookie", "", ""});
}

TEST_CASE("what only resembles the flag is left alone") {
  for (const Words& words :
       {Words{"-setcookies", "x"}, Words{"no-setcookie x"}, Words{"x", "-setcookie"}}) {
    CHECK(read(words).words == words);
    CHECK_FALSE(read(words).redacted);
  }
}

TEST_CASE("other flags are added, and the default can be taken away") {
  const Options options{.redact_args = {"--key"}, .no_redact = true};
  const Read result = read({"--key", "a", "--key=b", "-setcookie", "c"}, options);
  CHECK(result.words == Words{"--key", "", "--key=", "-setcookie", "c"});
  CHECK(result.redacted);
}

TEST_CASE("no secret survives, among any other words") {
  std::mt19937 random(7);
  const Words pieces{"", " ", "a", "=", "'", "\"", "\\", "-setcookie", "--key", "\xff"};
  const std::vector<Words> secrets{
      {"--key", "SECRET"}, {"-setcookie=SECRET"}, {"erl --key SECRET -setcookie \"x SECRET\" y"}};
  for (int round = 0; round < 3000; ++round) {
    Words words(random() % 5);
    for (std::string& word : words) {
      for (auto count = random() % 5; count > 0; --count) word += pieces[random() % pieces.size()];
    }
    const Words& secret = secrets[random() % secrets.size()];
    words.insert(words.begin() + static_cast<long>(random() % (words.size() + 1)), secret.begin(),
                 secret.end());
    const Read result = read(words, {.redact_args = {"--key"}});
    REQUIRE(result.redacted);
    REQUIRE(result.words.size() == words.size());
    for (const std::string& word : result.words) REQUIRE(word.find("SECRET") == std::string::npos);
  }
}

}  // namespace
}  // namespace proctap::process
