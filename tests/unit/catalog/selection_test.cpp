#include "catalog/selection.h"

#include <fmt/core.h>

#include "invariants.h"
#include "memory_file.h"
#include "mutations.h"
#include "usdt/operand_parser.h"

namespace proctap::catalog {
namespace {

using Texts = std::vector<std::string>;
using Positions = std::vector<std::size_t>;

Site site(const char* provider, const char* name, std::string_view operands = "") {
  Site made{provider, name};
  for (const std::string_view text : usdt::split_operands(operands, kMaxArguments)) {
    made.operands.push_back(usdt::parse_operand(text, Arch::x86_64).operand);
  }
  return made;
}

Selection choose(const Texts& patterns, const std::string& defs = "") {
  const Fd file = memory_file(defs);
  const Texts paths(defs.empty() ? 0 : 1, fmt::format("/proc/self/fd/{}", file.get()));
  const auto selection = Selection::create(patterns, paths);
  REQUIRE_MESSAGE(selection, selection.error().cause);
  return *selection;
}

std::string signature(const Selection& selection, const Site& at) {
  const SiteSignature found = selection.signature_of(at);
  return format_parameters(found.signature.parameters) + (found.warning ? " (warned)" : "");
}

}  // namespace

TEST_CASE("patterns choose by provider and name, with - for __") {
  const Selection selection = choose({"erlang:driver__*", "driver-init", "e*:driver__[a-h]*",
                                      " erlang : driver__init ", ":*init", "erlang:init", "app:*"});
  CHECK(selection.patterns_choosing(site("erlang", "driver__init")) == Positions{0, 1, 3, 4});
  CHECK(selection.patterns_choosing(site("erlang", "driver__call")) == Positions{0, 2});
  CHECK(selection.patterns_choosing(site("other", "driver-init")) == Positions{1, 4});
  CHECK(!selection.is_open_ended(0));
  CHECK(!selection.is_open_ended(1));
  CHECK(selection.is_open_ended(2));
  CHECK(selection.is_open_ended(6));
}

TEST_CASE("a dangerous marker needs its exact name, whoever defines its arguments") {
  const Texts patterns{"*", "python:*", "python:lin?", "python:line", "py*:line"};
  CHECK(choose(patterns).patterns_choosing(site("python", "line")) == Positions{3, 4});
  CHECK(choose(patterns, "provider python { probe line(); };")
            .patterns_choosing(site("python", "line")) == Positions{3, 4});
}

TEST_CASE("a malformed pattern is a usage error that names its fault") {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "no name"},
      {"app:", "no name"},
      {"usdt:app:hit", "more than one ':'"},
      {"a,b", "one marker at a time"},
      {"hit(a:int", "does not end with ')'"},
      {"hit(a)", "'a' has no :TYPE"},
      {"hit(a:int,)", "an argument is empty"},
      {"hit(1a:int)", "no argument name"},
      {"hit(a:string)", "'string' is not a type"},
      {"hit(a:int, a:str)", "two arguments are called 'a'"},
      {"hit(a:bytes)", "needs a length"},
      {"hit(a:int[b], b:int)", "takes no length"},
      {"hit(a:str[n])", "'n' is not one of the arguments"},
      {"hit(a:str[a])", "must be an int or a uint"},
      {"hit(,,,,,,,,,,,,)", "at most 12"}};
  for (const auto& each : cases) {
    const auto selection = Selection::create(Texts{each.first}, {});
    REQUIRE_MESSAGE(!selection, each.first);
    CHECK(selection.error().kind == ErrorKind::usage);
    CHECK_MESSAGE(contains(selection.error().cause, each.second), selection.error().cause);
  }
}

TEST_CASE("signatures come from the pattern, --defs, the catalog and the note, in that order") {
  const Site done = site("python", "import__find__load__done", "8@%rax -4@%edx");
  const std::string defs = "provider python { probe import__find__load__done(char *, Flag ok); };";
  CHECK(signature(choose({"*(a:ptr)", "import-find-load-done(b:str)"}, defs), done) ==
        "b:str, arg2:int");
  CHECK(signature(choose({"*"}, defs), done) == "arg1:str, ok:int");
  CHECK(signature(choose({"*"}), done) == "module:str, found:bool");
  CHECK(signature(choose({"*()"}), done) == "arg1:uint, arg2:int");
  CHECK(signature(choose({"*(arg2:str)"}), done) == "arg2:str, arg2_:int");
  CHECK(signature(choose({"*"}), site("app", "hit", "8f@%xmm0 1@%al")) == "arg1:float, arg2:uint");
}

TEST_CASE("a signature that does not fit gives way to the note, with a warning") {
  const Site start = site("python", "gc__start", "-4@%eax 8@%rbx");
  const std::string fallback = "arg1:int, arg2:uint (warned)";
  CHECK(signature(choose({"*"}), start) == fallback);
  CHECK(signature(choose({"*(a:int, b:int, c:int)"}), start) == fallback);
  CHECK(signature(choose({"*"}, "provider python { probe gc__start(); };"), start) == fallback);
  CHECK(
      signature(choose({"*"}, "provider python { probe gc__start(); probe gc__start(A a, B b); };"),
                start) == "a:int, b:uint");
  CHECK(choose({"*"}).signature_of(site("erlang", "driver__finish")).signature.message.empty());
}

TEST_CASE("a definition that differs from a marker only in case or punctuation draws a warning") {
  const auto with = [](const char* defs) {
    return signature(choose({"*"}, defs), site("shop", "order__start", "8@%rax"));
  };
  CHECK(with("provider Shop { probe order__start(int id); };") == "arg1:uint (warned)");
  CHECK(with("provider shop { probe order_start(int id); };") == "arg1:uint (warned)");
  CHECK(with("provider shop { probe order__stop(int id); };") == "arg1:uint");
  CHECK(with("provider shop { probe order_start(); probe order__start(int id); };") == "id:int");
}

TEST_CASE("the Erlang driver markers have their messages") {
  const auto message = [](const char* name, int count) {
    Site at = site("erlang", name);
    at.operands.resize(count);
    return choose({"*"}).signature_of(at).signature.message;
  };
  CHECK(message("driver__init", 4) ==
        "driver init name {name} major {major} minor {minor} flags {flags}");
  CHECK(message("driver__stop", 3) == "driver stop pid {process} driver name {name} port {port}");
  CHECK(message("driver__stop_select", 1) == "driver stop_select driver name {name}");
  CHECK(message("driver__call", 5) ==
        "driver call pid {process} port {port} port name {port_name} command {command} bytes "
        "{bytes}");
}

TEST_CASE("span roles come from the catalog, and else from the suffix") {
  const auto role = [](const Site& at, const char* pattern = "*") -> std::string {
    const auto span = choose({pattern}).signature_of(at).signature.span;
    if (!span) return "none";
    return fmt::format("{} {} {}{}{}", span->name, span->is_start ? "until" : "since",
                       span->partner, span->key.empty() ? "" : fmt::format(" by {}", span->key[0]),
                       span->nests ? "" : " flat");
  };
  CHECK(role(site("app", "a__b__start")) == "a__b until a__b__done");
  CHECK(role(site("app", "a__end")) == "a since a__begin");
  CHECK(role(site("app", "a__return")) == "a since a__entry");
  CHECK(role(site("app", "restart")) == "none");
  CHECK(role(site("postgresql", "query__start", "8@%rax")) == "query until query__done flat");
  const Site collected = site("erlang", "gc_minor__end", "8@%rax 8@%rbx");
  CHECK(role(collected) == "gc_minor since gc_minor__start by 0 flat");
  CHECK(role(collected, "*(p:str)") == role(collected));
  CHECK(role(site("erlang", "gc_minor__end")) == "none");
}

TEST_CASE("the number of a site's operands chooses among alternatives, for its span too") {
  const auto read_done = [](std::size_t operands) {
    Site at = site("postgresql", "buffer__read__done");
    at.operands.resize(operands);
    return choose({"*"}).signature_of(at);
  };
  CHECK(read_done(8).signature.parameters[6].name == "extend");
  CHECK(read_done(8).signature.span.value().key.empty());
  CHECK(read_done(7).signature.parameters[6].name == "found");
  CHECK(read_done(7).signature.span.value().key.size() == 6);
  CHECK(contains(read_done(3).warning.value().cause, "its built-in signature has 8 or 7"));
}

TEST_CASE("a catalog of spans alone leaves the signatures as they are") {
  const auto with = [](const char* pattern, const char* key, const Site& at) {
    const std::string defs = fmt::format(
        R"({{"provider": "{}", "spans": [{{"name": "s", "start": "{}", "done": "b", "key": "{}"}}]}})",
        at.provider, at.name, key);
    return choose({pattern}, defs).signature_of(at);
  };
  const Site own = site("app", "a", "8@%rax 8@%rbx");
  CHECK(!with("*", "arg2", own).warning);
  CHECK(with("*", "arg2", own).signature.span.value().key == Positions{1});
  CHECK(with("a(id:int)", "id", own).signature.span.value().key == Positions{0});
  CHECK(!with("*", "id", own).signature.span);
  CHECK(contains(with("*", "id", own).warning.value().cause, "has no argument id"));
  const Signature builtin =
      with("*", "generation", site("python", "gc__start", "4@%eax")).signature;
  CHECK(format_parameters(builtin.parameters) == "generation:int");
  CHECK(builtin.span.value().partner == "b");
}

TEST_CASE("a shipped catalog is suggested for a marker that has no signature") {
  const Site raise = site("ruby", "raise", "8@%rax 8@%rbx 4@%ecx");
  CHECK(choose({"*"}).signature_of(raise).warning.value().hint == "add --defs ruby");
  CHECK(!choose({"raise(class:str)"}).signature_of(raise).warning);
  CHECK(!choose({"*"}).signature_of(site("ruby", "gc__mark__begin")).warning);
}

TEST_CASE("parameter names are known ahead only where every marker has a signature") {
  CHECK(choose({"python:gc__*", "hit(z:int)"}).known_parameter_names() ==
        Texts{"collected", "generation", "z"});
  CHECK(choose({"erlang:driver__fi*"}).known_parameter_names() == Texts{"name"});
  CHECK(choose({"erlang:user_trace__n7"}).known_parameter_names().value().size() == 10);
  CHECK(choose({"app:hit"}, "provider app { probe hit(int n); };").known_parameter_names() ==
        Texts{"n"});
  for (const char* open : {"gc__start", "app:*", "python:newer"}) {
    CHECK(!choose({open}).known_parameter_names());
  }
}

TEST_CASE("a pattern that chose nothing gets the likeliest remedy") {
  const auto hint = [](const char* pattern, const Texts& seen, const char* path = "/bin/app") {
    return choose({pattern}).explain_unmatched(0, seen, Texts{path}).hint;
  };
  const Texts seen{"erlang:driver__call", "erlang:driver__init", "erlang:gc_minor__end",
                   "python:line"};
  CHECK(hint("driver_init", seen).starts_with("did you mean erlang:driver__init"));
  CHECK(hint("beam:driver__init", seen).starts_with("did you mean erlang:driver__init?"));
  CHECK(hint("gc_minr*", seen).starts_with("did you mean erlang:gc_minor__end?"));
  CHECK(hint("app:*", seen).ends_with("the providers here are erlang, python"));
  CHECK(hint("python:*", seen).starts_with("no glob chooses python:line"));
  CHECK(contains(hint("python:function__*", seen), "lack the function markers"));
  CHECK(contains(hint("php:*", {}, "/usr/bin/php8.4"), "USE_ZEND_DTRACE=1"));
  const Texts library{"libstdcxx:throw"};
  for (const char* pattern : {"erlang:driver__*", "driver-init"}) {
    CHECK(hint(pattern, library, "/erts/beam.debug.smp")
              .ends_with(
                  "--with-dynamic-trace=systemtap; erlang:driver__* and beam:* work without that"));
  }
  CHECK(hint("thrw", library, "/erts/beam.smp").starts_with("did you mean libstdcxx:throw?"));
  CHECK(hint("erlang:driver_init", seen, "/erts/beam.smp").starts_with("did you mean"));
}

TEST_CASE("damaged patterns are refused with a hint, or give sound signatures") {
  check_mutations("python:line(data:bytes[size], size:uint, arg3:str)", 3000,
                  invariants::of_pattern);
}

}  // namespace proctap::catalog
