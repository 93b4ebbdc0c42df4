#include <doctest/doctest.h>

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <ctime>

#include "output/format/messages.h"
#include "output/metrics/metrics.h"
#include "samples.h"

namespace proctap::output {
namespace {

std::string all_samples(Formatter& formatter) {
  ::setenv("TZ", "UTC", 1);  // NOLINT(concurrency-mt-unsafe): no other thread reads it now
  ::tzset();
  const Samples samples;
  std::string lines = "\n";
  for (const EventBody& body : samples.all()) lines += formatted(formatter, body);
  return lines;
}

std::string bare(const MarkerInfo& info, const std::vector<Value>& args) {
  return formatted(*bare_formatter(), event::Marker{kBeam, 1, &info, args});
}

bool has_line(const std::string& text, const std::string& line) {
  return text.find('\n' + line + '\n') != std::string::npos;
}

}  // namespace

TEST_CASE("text shows every type") {
  CHECK(all_samples(*text_formatter(false)) == R"(
05:00:01.123456       - proctap         start version 0.1.0 on db1, Linux 6.12.0, 2026-12-25 UTC
05:00:01.123456    4242 1_scheduler     <prod/shop-0/db> present /bin/sh: sh -c 'echo '\''a b'\''' '' (container 0123456789ab)
05:00:01.123456       - proctap         ready
05:00:01.123456       7 init            fork from 0
05:00:01.123456    4242 1_scheduler     exec /bin/sh
05:00:01.123456    4242 1_scheduler     comm of thread 4251 was beam.smp
05:00:01.123456    4242 1_scheduler     exit code 3 after 1.25ms, cpu 500us, peak 2.0 MiB
05:00:01.123456    4242 1_scheduler     exit by SIGSEGV (core dumped) after 1m01s, cpu 0ns, peak 0.5 MiB
05:00:01.123456    4242 1_scheduler     untracked: path differs
05:00:01.123456    4242 1_scheduler     thread_start 4252 from 4251
05:00:01.123456    4242 1_scheduler     thread_exit 4252
05:00:01.123456    4242 1_scheduler     driver control pid <0.9.0> port #Port<0.5> port name tcp_inet command 7 bytes 10
    main+0x4 (/bin/sh)
    0x20 (/lib/c.so+0x20)
    0x30
    ...
05:00:01.123456    4242 1_scheduler     pg:query sql=<0.9.0> unfinished after 1.00ms
05:00:01.123456       - proctap         stats for the last 1.00s
       COUNT      PER S  MARKER
        1200       1200  erlang:driver__control
05:00:01.123456       - proctap         stats for the last 500ms
       COUNT      PER S     P50     P99   TOTAL  SPAN
           5       10.0  1.02us  4.10us  9.00us  pg:query db=(other) (and 1 unfinished)
    <=  1.02us          4 |########################################
    <=  2.05us          0 |
    <=  4.10us          1 |##########
05:00:01.123456    4242 1_scheduler     attach /bin/sh, 18 sites, 2.00ms late
05:00:01.123456       - proctap         detach /bin/sh, 1 site
05:00:01.123456    4242 1_scheduler     stopped for a debugger; to resume it: kill -CONT 4242
05:00:01.123456    4242 1_scheduler     match no /bin/sh: uid differs
05:00:01.123456       - proctap         lost 3 events at rate_limit (over --rate-limit)
05:00:01.123456       - proctap         summary 2 present, 3 lost, 41 gaps
       FIRED    WRITTEN   FILTERED       LOST  MARKER
           7          3          1          3  a:x
    1 marker never fired
    nothing matched b:*
    no process matched --exe nginx
05:00:01.123456    4242 1_scheduler     gap refused in /bin/sh, until further notice: no descriptors
05:00:01.123456       - proctap         gap late (40 merged), for 2.00ms: a flood
05:00:01.123456       - proctap         warning: the disk is full
    hint: make room
05:00:01.123456    4242 1_scheduler     libshop.so:shop::Till::ring
    pay (/bin/shop) at /src/pay.h:7 (inlined)
    main+0x4 (/bin/shop) at /src/main.cc:21
05:00:01.123456    4242 1_scheduler     exit by SIGKILL after 5ns, cpu 0ns, peak 0.5 MiB
    sent by kill (pid 77, uid 1000, /bin/k...)
    out of memory in cgroup /db
05:00:01.123456    4242 1_scheduler     exit by SIGSEGV after 5ns, cpu 0ns, peak 0.5 MiB
    SEGV_MAPERR at 0x8 in thread 4251
    main+0x4 (/bin/sh)
    ...
05:00:01.123456    4242 1_scheduler     signal SIGTERM from kill (pid 77, uid 1000, /bin/k...)
05:00:01.123456    4242 1_scheduler     exec_failed ENOENT ./run: sh
05:00:01.123456    4242 1_scheduler     title db: idle
05:00:01.123456    4242 1_scheduler     dump of 2 events since 05:00:01, on crash
05:00:01.123456    4242 1_scheduler     exec /bin/sh:
)");
}

TEST_CASE("colour adds escape sequences and nothing else") {
  std::string coloured = all_samples(*text_formatter(true));
  CHECK(coloured.find("\x1b[1;31mlost\x1b[0m") != std::string::npos);
  for (std::size_t at = 0; (at = coloured.find('\x1b', at)) != std::string::npos;) {
    coloured.erase(at, coloured.find('m', at) - at + 1);
  }
  CHECK(coloured == all_samples(*text_formatter(false)));
}

TEST_CASE("a marker without a message lists its arguments") {
  const MarkerInfo info{0,
                        "p",
                        "n",
                        {{"i"},
                         {"u", ArgType::unsigned_integer},
                         {"t", ArgType::boolean},
                         {"f", ArgType::real},
                         {"p", ArgType::pointer},
                         {"b", ArgType::bytes},
                         {"x"},
                         {"s", ArgType::str},
                         {"c", ArgType::str}}};
  CHECK(bare(info, {number_value(~0ULL),
                    number_value(7),
                    number_value(0),
                    number_value(std::bit_cast<std::uint64_t>(0.5)),
                    number_value(255),
                    text_value("\x01\xfe"),
                    {ValueState::unsupported},
                    {ValueState::null},
                    text_value("ab\xc3", ValueState::truncated)}) ==
        "p:n i=-1 u=7 t=false f=0.5 p=0xff b=01fe x=(unsupported) s=(null) c=ab...\n");
}

TEST_CASE("a message's fields may repeat, and other braces are text") {
  const MarkerInfo info{0, "p", "n", {{"a"}, {"ab", ArgType::str}}, "{{ab}} {a}{a} {b} {"};
  CHECK(bare(info, {number_value(1), text_value("{a}")}) == "{{a}} 11 {b} {\n");
}

TEST_CASE("no byte of a target's steers the terminal or starts a line") {
  const Samples samples;
  const auto formatter = text_formatter(false);
  for (int byte = 0; byte < 256; ++byte) {
    const std::string text = "a long enough" + std::string(1, static_cast<char>(byte));
    const std::array<std::string_view, 1> words{text};
    const std::array args{text_value(text)};
    const Process process{1, 0, 1, text};
    for (const EventBody& body : std::vector<EventBody>{
             event::Marker{process, 1, &samples.query, args}, event::Comm{process, 1, text},
             event::Exec{process, kShell, 0, {text}, {text}, {words}},
             event::Match{process, true, {text}, text}, event::Warning{text, ""},
             event::Gap{GapReason::late, 1, text, text, process}}) {
      const std::string line = formatted(*formatter, body);
      CHECK(std::all_of(line.begin(), line.end() - 1,
                        [](unsigned char shown) { return shown >= ' ' && shown < 0x7F; }));
    }
  }
}

TEST_CASE("span histograms add up spans and statistics") {
  const Samples samples;
  Metrics metrics;
  const event::Marker query{kBeam, 1, &samples.query};
  metrics.add(event::Span{query, 1024});
  metrics.add(event::Span{query, 1025});
  metrics.add(event::Span{query, 100'000'000'000});
  metrics.add(event::Span{query, 1, true});
  metrics.add(event::Stats{"pg", "query", 1, 5, "", {}, true, 7951, 0, 0, 2, samples.buckets});
  const std::string text = metrics.render({}, 0);
  const std::string spans = "proctap_span_duration_seconds";
  const std::string labels = R"({provider="pg",name="query")";
  CHECK(has_line(text, spans + "_bucket" + labels + R"(,le="1.024e-06"} 5)"));
  CHECK(has_line(text, spans + "_bucket" + labels + R"(,le="2.048e-06"} 6)"));
  CHECK(has_line(text, spans + "_bucket" + labels + R"(,le="68.719476736"} 7)"));
  CHECK(has_line(text, spans + "_bucket" + labels + R"(,le="+Inf"} 8)"));
  CHECK(has_line(text, spans + "_count" + labels + "} 8"));
  CHECK(has_line(text, spans + "_sum" + labels + "} 100.00001"));
  CHECK(has_line(text, "proctap_spans_unfinished_total" + labels + "} 3"));
}

TEST_CASE("gaps are counted by reason, from zero") {
  Status status;
  status.gaps[static_cast<std::size_t>(GapReason::too_brief)] = 7;
  const std::string text = Metrics().render(status, 0);
  CHECK(has_line(text, R"(proctap_gaps_total{reason="too_brief"} 7)"));
  CHECK(has_line(text, R"(proctap_gaps_total{reason="limit"} 0)"));
}

TEST_CASE("labels are escaped, unique and bounded") {
  std::vector<std::string> names{"a\"\\\n\xfe", "a\"\\\n\xff"};
  while (names.size() < Metrics::kMostMarkers + 10) names.push_back(std::to_string(names.size()));
  std::vector<MarkerHits> hits;
  Metrics metrics;
  for (const std::string& name : names) {
    hits.push_back({"p", name, 1, 1});
    metrics.add(event::Stats{"p", name, 1, 0, "", {}, true, 0, 0, 0, 1});
  }
  const std::string text = metrics.render({{}, hits}, 0);
  const std::string other = R"({provider="_other",name="_other")";
  CHECK(has_line(text,
                 R"(proctap_marker_hits_total{provider="p",name="a\"\\\n�",outcome="written"} 2)"));
  CHECK(has_line(text, "proctap_marker_hits_total" + other + R"(,outcome="written"} 10)"));
  CHECK(has_line(text, "proctap_spans_unfinished_total" + other + "} " +
                           std::to_string(names.size() - 1 - Metrics::kMostSpans)));
}

}  // namespace proctap::output
