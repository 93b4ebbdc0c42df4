#include "cli/list.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <cstdio>
#include <cstdlib>
#include <optional>
#include <set>

#include "base/diagnostics.h"
#include "base/errors.h"
#include "base/handle.h"
#include "base/path_search.h"
#include "beam/beam_file.h"
#include "catalog/beam_query.h"
#include "catalog/function_listing.h"
#include "catalog/function_pattern.h"
#include "catalog/function_search.h"
#include "catalog/listing.h"
#include "catalog/postgresql.h"
#include "catalog/unmatched.h"
#include "elf/elf_file.h"
#include "functions/function_file.h"
#include "target/procfs.h"
#include "usdt/marker_file.h"

namespace proctap::cli {
namespace {

// `name` if that exists, or else the program of that name in PATH.
std::string find_file(const std::string& name) {
  if (::access(name.c_str(), F_OK) == 0) return name;
  const FoundProgram found = find_program(name);
  return found.path.empty() ? name : found.path;
}

class Lister {
 public:
  Lister(const ListRequest& request, catalog::Selection selection, FunctionQuery query)
      : request_(request),
        selection_(std::move(selection)),
        query_(std::move(query)),
        search_(query_),
        matched_(request.markers.size()) {}

  Result<> run() {
    for (const std::string& file : request_.files) note_failure(list_file(find_file(file)));
    for (const target::Pid pid : request_.pids) note_failure(list_process(pid));
    if (!failure_) explain_gaps();
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
      if (errno != EPIPE) note_failure(system_error("cannot write the list"));
    }
    if (failure_) return *failure_;
    return {};
  }

 private:
  // The last failure is the command's result; the caller prints that one.
  void note_failure(const Result<>& result) {
    if (result) return;
    if (failure_) print_error(*failure_);
    failure_ = result.error();
  }

  Result<> list_file(const std::string& path) {
    // Without O_NONBLOCK a FIFO would hang here.
    const Fd fd(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK));
    if (!fd) {
      const int code = errno;
      return system_error("cannot open " + path, code,
                          "name an executable or a shared library, or a process with -p PID");
    }
    const Owned<char, std::free> real(::realpath(path.c_str(), nullptr));
    auto file = source_(fd.get(), {real ? real.get() : path}, query_);
    PROCTAP_TRY(file);
    show(std::move(*file), real ? real.get() : path, std::nullopt);
    return {};
  }

  Result<> list_process(target::Pid pid) {
    PROCTAP_TRY(target::check_process(pid));
    const auto mappings = target::read_mappings(pid);
    PROCTAP_TRY(mappings);
    std::set<std::pair<std::uint64_t, std::uint64_t>> visited;
    for (const target::Mapping& mapping : *mappings) {
      if (!mapping.executable || !visited.emplace(mapping.device, mapping.inode).second) continue;
      const auto fd = target::open_mapped(pid, mapping);
      const std::string path(target::without_deleted_mark(mapping.path));
      if (!fd) {
        print_warning(fd.error());
      } else if (auto file = source_(fd->get(), {path, target::root_of(pid)}, query_)) {
        show(std::move(*file), mapping.path, pid);
      } else if (elf::is_elf(fd->get())) {  // a JIT's code is mapped from files that are not
        print_warning(file.error());
      }
    }
    return {};
  }

  bool is_wanted(const Site& site) {
    bool wanted = matched_.empty();
    for (std::size_t i = 0; i < matched_.size(); ++i) {
      if (selection_.pattern_fits(i, site)) matched_[i] = wanted = true;
    }
    return wanted;
  }

  void warn_of_refusals(const FileSites& file, const std::string& path) {
    std::set<std::string_view> flaws;
    for (const Site& site : file.skipped) {
      if (site.beam && flaws.insert(site.flaw).second) print_warning({path + ": " + site.flaw});
    }
  }

  void show(FileSites file, const std::string& path, std::optional<target::Pid> pid) {
    paths_.push_back(path);
    for (const Error& warning : file.warnings) print_warning(warning);
    search_.look_at(path, file);
    print(request_.json ? catalog::format_function_json(path, pid, file)
                        : catalog::format_function_table(path, pid, file));
    if (!request_.functions.empty() && request_.markers.empty()) return;
    warn_of_refusals(file, path);
    catalog::Listing listing{path, pid, file.build_id, {}};
    for (catalog::ListedMarker& marker : catalog::group_sites(std::move(file.sites), selection_)) {
      seen_.push_back(marker.sites[0].provider + ":" + marker.sites[0].name);
      if (!is_wanted(marker.sites[0])) continue;
      const std::optional<Error>& warning = marker.meaning.warning;
      if (warning && warned_.insert(warning->cause).second) print_warning(*warning);
      listing.markers.push_back(std::move(marker));
    }
    if (listing.markers.empty()) return;
    print(request_.json ? catalog::format_json(listing) : catalog::format_table(listing));
  }

  void print(const std::string& text) {
    if (text.empty()) return;
    if (has_shown_ && !request_.json) static_cast<void>(std::fputc('\n', stdout));
    static_cast<void>(std::fwrite(text.data(), 1, text.size(), stdout));
    has_shown_ = true;
  }

  // Asking for what is not there is a failure. Having no markers is an answer.
  void explain_gaps() {
    for (std::size_t i = 0; i < matched_.size(); ++i) {
      if (!matched_[i]) note_failure(selection_.explain_unmatched(i, seen_, paths_));
    }
    for (const auto& [pattern, why] : search_.unmatched()) note_failure(why);
    if (!matched_.empty() || !request_.functions.empty()) return;
    if (const auto why = catalog::explain_runtime_without_markers({.name = "*"}, seen_, paths_)) {
      print_warning(*why);
    } else if (seen_.empty()) {
      print_warning({paths_.size() == 1 ? paths_[0] + " has no markers" : "no markers were found",
                     "markers are built in with <sys/sdt.h>, often by a configure option such as "
                     "--enable-dtrace"});
    }
  }

  const ListRequest& request_;
  catalog::Selection selection_;
  const SiteSource source_ =
      catalog::with_statements(beam::with_beam(functions::with_functions(usdt::read_marker_file)));
  FunctionQuery query_;
  catalog::FunctionSearch search_;
  std::vector<bool> matched_;  // by pattern
  std::vector<std::string> seen_;
  std::vector<std::string> paths_;
  std::set<std::string> warned_;
  std::optional<Error> failure_;
  bool has_shown_ = false;
};

}  // namespace

Result<> run_list(const ListRequest& request) {
  if (request.files.empty() && request.pids.empty()) {
    return usage_error("nothing to list", "name a file, or a process with -p PID");
  }
  auto selection = catalog::Selection::create(request.markers, request.defs);
  PROCTAP_TRY(selection);
  auto query =
      catalog::parse_function_query({.functions = request.functions, .max_functions = UINT32_MAX});
  PROCTAP_TRY(query);
  const bool lists_all = request.markers.empty() && request.functions.empty();
  query->beam = lists_all ? BeamQuery{true, true, true} : catalog::beam_query(request.markers);
  return Lister(request, std::move(*selection), std::move(*query)).run();
}

}  // namespace proctap::cli
