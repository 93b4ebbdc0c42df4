#include "base/sql.h"

#include <doctest/doctest.h>

#include <random>
#include <string>
#include <vector>

namespace proctap {
namespace {

std::string masked_whole(std::string_view text) { return masked_sql(text, false); }
std::string shape_of_whole(std::string_view text) { return sql_shape(text, false); }

// Writes statements token by token, and so knows what masking must leave. Only the literals, and
// what comments quote, have the letter Z or the digit 7.
class SqlWriter {
 public:
  explicit SqlWriter(unsigned seed) : random_(seed) {
    for (std::size_t tokens = 1 + below(12); tokens > 0; --tokens) {
      below(2) == 0 ? add_literal() : add_other();
      keep(pick({" ", " ,\n", "\t", "=", "(", "+"}));
    }
  }

  std::string text, masked;

 private:
  std::size_t below(std::size_t limit) { return random_() % limit; }

  std::string pick(const std::vector<std::string>& choices) {
    return choices[below(choices.size())];
  }

  std::string secret(std::vector<std::string> pieces) {
    pieces.insert(pieces.end(), {"Z", "7", " ", "--", "/*", "*/", "\"", "\n", "é", ";"});
    std::string body;
    for (std::size_t count = below(6); count > 0; --count) body += pick(pieces);
    return body;
  }

  void keep(const std::string& piece) {
    text += piece;
    masked += piece;
  }

  void add_literal() {
    const auto plain = [&] { return secret({"''", "$$", "\\Z"}); };
    const auto escaped = [&] { return secret({"''", "$$", "\\'", "\\\\"}); };
    const auto between = [&](const std::string& open, const std::string& body,
                             const std::string& close) { text.append(open).append(body) += close; };
    const std::string tag = pick({"$$", "$a$", "$é_1$"});
    switch (below(6)) {
      case 0: between(pick({"'", "N'", "U&'", "u&'", "B'", "x'"}), plain(), "'"); break;
      case 1: between(pick({"E'", "e'"}), escaped(), "'"); break;
      case 2: between(tag, secret({"'", "\\", "$b$Z", "$Z"}), tag); break;
      case 3:
        between("E'", escaped(), pick({"'\n", "' -- it's\n "}));
        between("'", escaped(), "'");
        break;
      default: text += pick({"7", "7.7", ".7", "7.", "7e7", "7.7E-7", "0x7F", "7_777"});
    }
    masked += '?';
  }

  void add_other() {
    if (below(8) == 0) {
      text += "/* was 'Z', $$Z$$ */";
      masked += "/* was ? */";
      return;
    }
    keep(pick({"select", "t1", "a$b$c", "naïve", "e", "$12", "t.c2", R"("it's ""1""")", "U&\"a'b\"",
               "/* it's /* 1 */ \" */", "-- it's 1\n;", "::", "?", "->>", "-", "like"}));
  }

  std::mt19937 random_;
};

}  // namespace

TEST_CASE("masking replaces each kind of literal, and nothing else") {
  CHECK(masked_whole("alter role r password 'x'") == "alter role r password ?");
  CHECK(masked_whole("select 'it''s', E'a\\'b', U&'d!0061' UESCAPE '!', B'01', X'ff', N'n'") ==
        "select ?, ?, ? UESCAPE ?, ?, ?, ?");
  CHECK(masked_whole("do $f$ select $$a$$, 'b' $f$; select $$'$$, $1") == "do ?; select ?, $1");
  CHECK(masked_whole("select 1, -2.5e-3, .5, 0xFF, 1_000, a[1:2], t1.c2") ==
        "select ?, -?, ?, ?, ?, a[?:?], t1.c2");
  CHECK(masked_whole("select \"it's\", date'2001-02-03', a$b$, null") ==
        "select \"it's\", date?, a$b$, null");
  CHECK(masked_whole("select 'never closed") == "select ?");
  CHECK(masked_whole("").empty());
}

TEST_CASE("a comment keeps its words, but not what it quotes") {
  CHECK(masked_whole("/* it's job 5 */ select 'a'") == "/* it's job 5 */ select ?");
  CHECK(masked_whole("-- password 'old' once\nselect 1") == "-- password ? once\nselect ?");
  CHECK(masked_whole("/* 'a' /* 'b' */ c */ select 1") == "/* ? */ select ?");
  CHECK(masked_sql("select 1 -- password 'ol", true) == "select ? -- password ?");
}

TEST_CASE("a string that could end in two places takes the rest with it") {
  CHECK(masked_whole(R"(select 'a\'b secret', 'c\'d', e)") == "select ?");
  CHECK(masked_whole(R"(select 'a\'b secret', e)") == "select ?");
  // These cannot be read with escapes.
  CHECK(masked_whole(R"(a like $1 escape '\' and b)") == "a like $1 escape ? and b");
  CHECK(masked_whole(R"(select 'C:\', 'D:\', e)") == "select ?, ?, e");
  CHECK(masked_sql(R"(select 'a\'b secr)", true) == "select ?");
}

TEST_CASE("a quote that the client failed to double does not turn later strings into words") {
  for (const bool is_cut : {false, true}) {
    CHECK(masked_sql("values ('O'Brien', 'secret')", is_cut) == "values (?");
    CHECK(masked_sql("values ('O'Brien', 'secret', 'D'Arcy')", is_cut) == "values (?");
  }
  CHECK(masked_whole(R"(insert into "T" values (1, 'the dogs' bowl', 'secret'))") ==
        R"(insert into "T" values (?, ?)");
  CHECK(masked_whole(R"(update "t set a = 'secret')") == "update ?");
  CHECK(masked_whole(R"(update "t set a = 'secret', "b" = 1)") == "update ?");
  CHECK(masked_sql("select 'a', b, 'c", true) == "select ?, b, ?");
}

TEST_CASE("generated statements lose exactly their literals, wherever they are cut") {
  for (unsigned seed = 0; seed < 3000; ++seed) {
    const SqlWriter sql(seed);
    INFO("seed ", seed, ": ", sql.text);
    REQUIRE(masked_whole(sql.text) == sql.masked);
    REQUIRE(shape_of_whole(sql.text) == shape_of_whole(sql.masked));
    for (std::size_t size = 0; size <= sql.text.size(); ++size) {
      const std::string start = masked_sql(sql.text.substr(0, size), true);
      if (start.find_first_of("Z7") != std::string::npos) FAIL("cut at ", size, ": ", start);
    }
  }
}

TEST_CASE("any bytes are read, and leave no string in a shape") {
  constexpr std::string_view kLetters = "''\"\"$$\\--/**/eEuU&a1. \n(),?\xff";
  std::mt19937 random(1);
  for (int round = 0; round < 20000; ++round) {
    std::string text;
    for (std::size_t size = random() % 24; size > 0; --size) {
      text += kLetters[random() % kLetters.size()];
    }
    const bool is_cut = round % 2 == 0;
    const std::string shape = sql_shape(text, is_cut);
    // Outside a quoted name, a shape has no trace of a string.
    if (text.find('"') == std::string::npos && shape.find('\'') != std::string::npos) FAIL(text);
    if (masked_sql(text, is_cut).empty() != text.empty()) FAIL(text);
  }
}

TEST_CASE("statements that differ only in their values have one shape") {
  for (const char* text : {"SELECT * FROM t WHERE a = 1 AND b IN (1, 2, 3);",
                           "/* web */ select *\n  from t where a = -7.5 and b in ('x')",
                           "select * from t where a = $1 and b in ($2,$3, null) -- why"}) {
    CHECK(shape_of_whole(text) == "select * from t where a = ? and b in (...)");
  }
  CHECK(shape_of_whole("insert into t (a, b) values (1, 'x'), (-2, default) returning a") ==
        "insert into t (a, b) values (...) returning a");
  CHECK(shape_of_whole("select \"Name\", f(1, 2), a - 1, ARRAY[1, 2]") ==
        "select \"Name\", f(?, ?), a - ?, array[...]");
  CHECK(shape_of_whole("select a in (select 1)") == "select a in (select ?)");
  for (const char* start : {"values (1, 2), (3, 'a", "values (1, 2), ", "values (1,"}) {
    CHECK(sql_shape(start, true) == "values (...)");
  }
}

}  // namespace proctap
