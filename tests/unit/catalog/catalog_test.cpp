#include "catalog/catalog.h"

#include <fmt/core.h>

#include "invariants.h"
#include "mutations.h"

namespace proctap::catalog {
namespace {

using Positions = std::vector<std::size_t>;

const std::string kProviderFile = R"(/* Copyright; it's { free. */
#include <stdint.h>
#define Id unsigned int
#define bool unsigned char
#define WRAP(x) \
    (x)
#ifndef LEGACY
typedef const char *text;
#else
typedef int text;
#endif
#if 0
this isn't D
#endif
typedef struct peer { int port; char name[8]; } peer_t;
typedef void (*callback)(int, int);
translator peer_t <int p> { port = p; };

provider shop {
  /**
   * An order
   * arrives. It is not paid yet.
   * @param id its number
   */
  probe order__start(Id id, text item, double, peer_t *from) : (int id);  // about the line before
  probe order-done(uint64_t arg2, bool, char note[8], unsigned char *raw, char **all);
  // Nothing
  // happens
  probe idle(void);
  probe other(callback, pid_t pid, enum colour c, long long unsigned n, string s);
};
#pragma D attributes Evolving/Evolving/Common provider shop args
)";

const std::string kJson = R"({"provider": "shop",
 "markers": {
  "order-start": {"args": "item:str[size], size:int, id:uint", "message": "order {id} {}"},
  "paid": {"args": "id:uint", "description": "It is paid.", "exact_only": true}},
 "spans": [{"name": "order", "start": "order__start", "done": "paid", "key": "id", "nests": false}]
})";

const std::string kAlternatives = R"({"provider": "shop",
 "names": {"size": {"1": "small", "0x10": "large", "-1": "none"}},
 "markers": {
  "sell": [{"release": "old", "args": "size:int", "names": {"size": "size"}},
           {"release": "new", "args": "till:uint, size:int", "names": {"till": {"0": "front"}}}],
  "sold": [{"release": "old"}, {"release": "new", "args": "size:int, till:uint"}]},
 "spans": [{"name": "sale", "start": "sell", "done": "sold", "release": "old"},
  {"name": "sale", "start": "sell", "done": "sold", "release": "new", "key": "till, size",
   "nests": false, "crosses_processes": true}]
})";

const std::string kSpansAlone = R"({"provider": "shop",
 "spans": [{"name": "sale", "start": "sell", "done": "sold", "key": "till"}]})";

std::vector<Definition> shop(const std::string& text) {
  const auto catalog = parse_catalog(text);
  REQUIRE_MESSAGE(catalog, catalog.error().cause);
  return catalog->at("shop");
}

std::string outline(const std::string& text) {
  std::string lines;
  for (const Definition& each : shop(text)) {
    lines += fmt::format("{}({}) {}\n", each.name, format_parameters(each.signature.parameters),
                         each.signature.description);
  }
  return lines;
}

std::string refusal(const std::string& text) {
  const auto catalog = parse_catalog(text);
  return catalog ? "accepted" : catalog.error().cause;
}

std::string replaced(std::string text, const std::string& from, const std::string& to) {
  for (std::size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size()) {
    text.replace(at, from.size(), to);
  }
  return text;
}

}  // namespace

TEST_CASE("a provider file gives names, types and descriptions") {
  CHECK(outline(kProviderFile) ==
        "order__start(id:uint, item:str, arg3:float, from:ptr) An order arrives.\n"
        "order__done(arg2:uint, arg2_:bool, note:str, raw:ptr, all:ptr) \n"
        "idle() Nothing happens\n"
        "other(arg1:ptr, pid:int, c:int, n:uint, s:str) \n");
  CHECK(shop(kProviderFile).back().typed_by_note.to_ulong() == 0b00110);
}

TEST_CASE("line ends and a byte order mark change nothing") {
  for (const std::string& text : {kProviderFile, kJson}) {
    for (const char* end : {"\r\n", "\r"}) {
      CHECK(outline("\xEF\xBB\xBF" + replaced(text, "\n", end)) == outline(text));
    }
  }
}

TEST_CASE("an error in a provider file names line and cause") {
  const auto probe = [](const char* text) {
    return refusal(fmt::format("provider p {{\n{}\n}};", text));
  };
  CHECK(probe("probe a(int)") == "2: expected ';', not '}'");
  CHECK(probe("\nprob a(int);") == "3: expected 'probe' or '}', not 'prob'");
  CHECK(probe("probe a(int x int y);") ==
        "2: argument 1 of 'a' is not a C type with an optional name");
  CHECK(probe("probe a(int,);") == "2: argument 2 of 'a' is not a C type with an optional name");
  CHECK(probe("probe a(A,B,C,D,E,F,G,H,I,J,K,L,M);") == "2: 'a' has more than 12 arguments");
  CHECK(probe("/* probe") == "2: a comment has no end");
  CHECK(probe("#ifdef X") == "2: an #if has no #endif");
  CHECK(probe("#else") == "2: an #else has no #if");
  CHECK(refusal("provider p {\n probe a();") == "2: expected 'probe' or '}', but the file ends");
  CHECK(refusal("") == "1: it declares no provider");
  CHECK(refusal(std::string("\xFF\xFEp\0", 4)) == "1: it is a binary or UTF-16 file");
}

TEST_CASE("macros cannot loop or explode") {
  CHECK(outline("#define A B\n#define B A\nprovider shop { probe a(A *x); };") == "a(x:ptr) \n");
  std::string bomb;
  for (int i = 0; i < 30; ++i) bomb += fmt::format("#define M{} M{} M{}\n", i, i + 1, i + 1);
  CHECK(refusal(bomb + "M0") == "31: macros nest more than 32 deep or expand to too much text");
}

TEST_CASE("a JSON catalog gives messages and spans, with the key's position at each end") {
  const std::vector<Definition> definitions = shop(kJson);
  REQUIRE(definitions.size() == 2);
  CHECK(definitions[0].signature.message == "order {id} {}");
  CHECK(definitions[1].exact_only);
  const SpanRole start = definitions[0].signature.span.value();
  const SpanRole done = definitions[1].signature.span.value();
  CHECK((start.name == "order" && start.partner == "paid" && start.is_start &&
         start.key == Positions{2}));
  CHECK((done.partner == "order__start" && !done.is_start && done.key == Positions{0} &&
         !done.nests));
  CHECK(outline(fmt::format("[{}]", kJson)) == outline(kJson));
}

TEST_CASE("an error in a JSON catalog names line and cause") {
  const auto with = [](const char* from, const char* to) {
    return refusal(replaced(kJson, from, to));
  };
  CHECK(with("description", "desc") == "4: unknown key 'desc'");
  CHECK(with("true", "\"yes\"") == "4: 'exact_only' must be true or false");
  CHECK(with("size:int", "size:long") == "3: 'long' is not a type");
  CHECK(with("{id}", "{di}") == "3: the message has {di}, but no argument has that name");
  CHECK(with("\"paid\":", "\"order__start\":") == "4: 'order__start' is given twice");
  CHECK(with("\"done\": \"paid\"", "\"done\": \"sent\"") == "5: 'sent' is not among the markers");
  CHECK(with("\"key\": \"id\"", "\"key\": \"size\"") == "5: 'paid' has no argument 'size'");
  CHECK(with("\"provider\": \"shop\",", "") == "1: a catalog needs 'provider'");
  CHECK(with("\"shop\"", "\"shop \"") == "1: 'shop ' is not a name");
  CHECK(with("\"shop\"", "\"ｓhop\"") == "1: 'ｓhop' is not a name");
  CHECK(with("\"paid\":", "\"shop:paid\":") == "4: 'shop:paid' is not a name");
  CHECK(contains(parse_catalog("// shop\n" + kJson).error().hint, "has no comments"));
  CHECK(with("true}}", "true,}}").starts_with("4: not valid JSON: unexpected '}'"));
  CHECK(refusal(std::string(100000, '[')) == "1: it is nested more than 8 deep");
}

TEST_CASE("alternatives have their own arguments, names of values and spans") {
  using Names = std::map<std::int64_t, std::string>;
  CHECK(outline(kAlternatives) ==
        "sell(size:int) \nsell(till:uint, size:int) \nsold() \nsold(size:int, till:uint) \n");
  const std::vector<Definition> all = shop(kAlternatives);
  CHECK(all[0].signature.parameters[0].names == Names{{-1, "none"}, {1, "small"}, {16, "large"}});
  CHECK(all[1].signature.parameters[0].names == Names{{0, "front"}});
  CHECK(all[0].signature.span.value().key.empty());
  CHECK(all[1].signature.span.value().key == Positions{0, 1});
  CHECK(all[3].signature.span.value().key == Positions{1, 0});
  CHECK(all[3].signature.span.value().crosses_processes);
}

TEST_CASE("an error in alternatives, names or keys names line and cause") {
  const auto with = [](const char* from, const char* to) {
    return refusal(replaced(kAlternatives, from, to));
  };
  CHECK(with("till:uint, size:int", "till:uint") ==
        "5: two alternatives of 'sell' have as many arguments");
  CHECK(with("0x10", "1.5") == "2: '1.5' is not an integer");
  CHECK(with("0x10", "01") == "2: the value 1 is named twice");
  CHECK(with("\"small\"", "1") == "2: '1' needs a name, as a string");
  CHECK(with(R"("size": "size")", R"("size": "sizes")") ==
        "4: the catalog's 'names' has no 'sizes'");
  CHECK(with("\"size:int\"", "\"size:str\"") == "4: 'size' is no int or uint of this marker");
  CHECK(with(R"("new", "key")", R"("newer", "key")") == "8: 'sell' has no release 'newer'");
  CHECK(with(R"("sold", "release": "old")", "\"sold\"") == "8: 'sell' is an end of a span already");
  CHECK(with("till, size", "till size") == "8: 'till size' is not a key");
  CHECK(with("false", "true").starts_with("8: a span that crosses processes needs"));
  CHECK(refusal(R"({"provider": "shop", "markers": {}})") ==
        "1: a catalog needs 'markers' or 'spans'");
}

TEST_CASE("the shipped catalogs are valid, are found by name, and are not built in") {
  for (const char* provider : {"libvirt", "php", "ruby"}) {
    CHECK(builtin_definitions(provider).empty());
    const auto catalog = read_catalog(provider);
    REQUIRE(catalog);
    for (const Definition& each : catalog->at(provider)) {
      CHECK_MESSAGE(each.signature.description.ends_with('.'), each.name);
    }
  }
  CHECK(!read_catalog("python"));
}

TEST_CASE("every built-in catalog is valid, and describes each marker") {
  for (const char* provider : {"erlang", "hotspot", "libstdcxx", "postgresql", "python"}) {
    REQUIRE(!builtin_definitions(provider).empty());
    for (const Definition& each : builtin_definitions(provider)) {
      CHECK_MESSAGE(each.signature.description.ends_with('.'), each.name);
    }
  }
  CHECK(builtin_definitions("shop").empty());
}

TEST_CASE("damaged catalogs are refused at one of their lines, or are sound") {
  check_mutations(kProviderFile, 2000, invariants::of_catalog);
  for (const std::string& text : {kJson, kAlternatives, kSpansAlone}) {
    check_mutations(text, 2000, invariants::of_catalog);
  }
}

}  // namespace proctap::catalog
