#include "cli/jobs.h"

#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "base/clock.h"
#include "base/diagnostics.h"
#include "base/errors.h"
#include "catalog/function_pattern.h"
#include "cli/rows/rows.h"
#include "options/reload.h"

namespace proctap::cli {
namespace {

// Without a signal, how long a full or failing disk may delay the end.
constexpr std::chrono::seconds kDiskStallLimit{5};

// Whether the output is a terminal, a pipe or a socket. Its reader may be a person at a pager, so
// the final write gets no time limit.
bool has_reader(const output::Settings& settings) {
  struct stat status {};
  const bool standard = settings.path.empty();
  if (standard && ::isatty(STDOUT_FILENO) == 1) return true;
  const int failed =
      standard ? ::fstat(STDOUT_FILENO, &status) : ::stat(settings.path.c_str(), &status);
  return failed == 0 && (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode));
}

bool hides_more(const Options& next, const Options& running) {
  const auto is_new = [&](const std::string& flag) {
    return std::ranges::count(running.redact_args, flag) == 0;
  };
  return (next.no_argv && !running.no_argv) || (running.no_redact && !next.no_redact) ||
         std::ranges::any_of(next.redact_args, is_new);
}

bool is_same_output(const output::Settings& one, const output::Settings& other) {
  std::error_code ignored;  // a file that is not there has only its spelling
  return one.path == other.path || std::filesystem::equivalent(one.path, other.path, ignored);
}

Error has_ended() { return {"the tracer has ended", "start it again"}; }

}  // namespace

// A job without a name is the whole collector, which a reload never interrupts.
bool Jobs::Job::needs_restart_for(const JobRequest& next) const {
  return !next.name.empty() && (next.stream != request.stream ||
                                !options::check_reloadable(request.options, next.options) ||
                                (catalog::gives_spans(next.options) && !pairs_spans));
}

Result<> Jobs::create(const JobRequest& request, JobList& jobs) {
  auto tracer = Tracer::create(request.options);
  if (!tracer) return request.about(tracer.error());
  jobs.push_back({request, std::move(*tracer), catalog::gives_spans(request.options)});
  return {};
}

Result<> Jobs::open(std::span<const JobRequest> requests) {
  JobList created;
  for (const JobRequest& request : requests) PROCTAP_TRY(create(request, created));
  PROCTAP_TRY(open_new_streams(requests));
  const std::scoped_lock lock(mutex_);
  jobs_ = std::move(created);
  return {};
}

Jobs::Streams Jobs::streams() {
  const std::scoped_lock lock(mutex_);
  return streams_;
}

Result<> Jobs::open_new_streams(std::span<const JobRequest> requests) {
  for (const JobRequest& request : requests) {
    if (streams().contains(request.stream)) continue;
    auto opened = output::Output::open(request.output);
    if (!opened) return request.about(opened.error());
    const auto users = std::ranges::count(requests, request.stream, &JobRequest::stream);
    auto shared = std::make_shared<output::SharedOutput>(std::move(*opened), users);
    const std::scoped_lock lock(mutex_);
    streams_[request.stream] = {std::move(shared), request.output};
  }
  return {};
}

Result<Outcome> Jobs::run(Hooks hooks) {
  Job& first = jobs_.front();
  if (first.request.name.empty() && !first.request.options.collect) {
    // No other job can ever join it, so its events need take no lock.
    return first.tracer.run(streams_.begin()->second.shared->output());
  }
  hooks_ = std::move(hooks);
  const auto starts = [this](Job& job) { return static_cast<bool>(start(job, std::nullopt)); };
  if (std::ranges::all_of(jobs_, starts) && hooks_.on_ready) hooks_.on_ready();
  {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return is_over(); });
    stopping_ = true;
  }
  stop();
  for (Job& job : jobs_) {
    if (job.thread.joinable()) job.thread.join();
    if (!failure_ && job.result && !*job.result) failure_ = job.request.about(job.result->error());
  }
  if (failure_) return *failure_;
  return Outcome{};
}

bool Jobs::is_over() const {
  const auto has_failed = [](const Job& job) { return job.result && !*job.result; };
  const auto is_done = [](const Job& job) { return job.result.has_value(); };
  return !switching_ && (stopping_ || failure_ || std::ranges::any_of(jobs_, has_failed) ||
                         std::ranges::all_of(jobs_, is_done));
}

// Returns when the job is ready, or has ended.
Result<> Jobs::start(Job& job, std::optional<std::uint64_t> follows_ns) {
  std::unique_lock lock(mutex_);
  job.sink =
      std::make_unique<output::JobSink>(streams_.at(job.request.stream).shared, job.request.name,
                                        [this, &job](bool is_ready) { on_flush(job, is_ready); });
  if (follows_ns) job.sink->follow_on(*follows_ns);
  if (stopping_) job.tracer.stop();
  job.thread = std::thread([this, &job] {
    Result<Outcome> result = job.tracer.run(*job.sink);
    const std::scoped_lock ending(mutex_);
    job.result = std::move(result);
    changed_.notify_all();
  });
  ::pthread_setname_np(job.thread.native_handle(), "proctap-job");
  changed_.wait(lock, [&] { return job.is_ready || job.result; });
  if (job.result && !*job.result) return job.request.about(job.result->error());
  return {};
}

void Jobs::on_flush(Job& job, bool is_ready) {
  const std::scoped_lock lock(mutex_);
  if (is_ready && !std::exchange(job.is_ready, true)) changed_.notify_all();
  job.has_turned = true;
  const auto is_late = [](const Job& other) {
    return other.is_ready && !other.result && !other.has_turned;
  };
  if (std::ranges::any_of(jobs_, is_late)) return;
  for (Job& other : jobs_) other.has_turned = false;
  if (hooks_.on_alive) hooks_.on_alive();
}

Result<> Jobs::reload(std::span<const JobRequest> next) {
  Result<> switched = reopen_and_switch(with_open_streams(next), 0);
  close_unused_streams();
  return switched;
}

// A file can be open only once. So a request for one that is open gets that stream, whether the top
// level or a job has named it so far. Of the others, only the top level's takes an open stream
// along to its new file.
std::vector<JobRequest> Jobs::with_open_streams(std::span<const JobRequest> requests) {
  const Streams open = streams();
  std::map<std::string, std::string> keys;  // by the requests' own
  std::set<std::string> taken;
  for (const JobRequest& request : requests) {
    for (const auto& [key, stream] : open) {
      if (!keys.contains(request.stream) && is_same_output(stream.settings, request.output) &&
          taken.insert(key).second) {
        keys[request.stream] = key;
      }
    }
  }
  std::vector<JobRequest> result(requests.begin(), requests.end());
  for (JobRequest& request : result) {
    const auto [entry, is_new] = keys.try_emplace(request.stream, request.stream);
    std::string& key = entry->second;
    if (const auto whole = find({}); request.name.empty() && whole != jobs_.end()) {
      key = whole->request.stream;
    } else if (is_new) {
      while ((!key.empty() && open.contains(key)) || !taken.insert(key).second) key += '+';
    }
    request.stream = key;
  }
  return result;
}

// An output that stays opens its new files before the jobs switch and uses them after, so either
// can refuse. This does that for the outputs of the requests from `first` on.
// NOLINTNEXTLINE(misc-no-recursion): once for each job
Result<> Jobs::reopen_and_switch(std::span<const JobRequest> next, std::size_t first) {
  if (first == next.size()) {
    PROCTAP_TRY(open_new_streams(next));
    return switch_or_go_back(next);
  }
  const JobRequest& request = next[first];
  const auto go_on = [&] { return reopen_and_switch(next, first + 1); };  // NOLINT(*-no-recursion)
  const Streams open = streams();
  const auto stream = open.find(request.stream);
  if (stream == open.end() ||
      std::ranges::count(next.first(first), request.stream, &JobRequest::stream) != 0) {
    return go_on();
  }
  PROCTAP_TRY(options::check_fixed(output_rows(), stream->second.settings, request.output));
  PROCTAP_TRY(stream->second.shared->output().reopen_if(request.output, go_on));
  const std::scoped_lock lock(mutex_);
  streams_.at(request.stream).settings = request.output;
  return {};
}

Result<> Jobs::switch_or_go_back(std::span<const JobRequest> next) {
  std::unique_lock lock(mutex_);
  if (stopping_) return has_ended();
  switching_ = true;
  std::vector<JobRequest> previous;
  for (const Job& job : jobs_) {
    if (!job.result) previous.push_back(job.request);
  }
  lock.unlock();
  ended_ns_.clear();
  bool changed = false;
  Result<> switched = switch_to(next, changed);
  lock.lock();
  Result<> restored;
  if (!switched && changed && !stopping_) {
    lock.unlock();
    restored = switch_to(previous, changed);
    lock.lock();
  }
  if (!restored && !stopping_) failure_ = restored.error().within("cannot undo a failed reload");
  switching_ = false;
  changed_.notify_all();
  return switched;
}

Result<> Jobs::switch_to(std::span<const JobRequest> next, bool& changed) {
  JobList fresh;
  std::vector<std::pair<Job*, const JobRequest*>> staying;
  for (const JobRequest& request : next) {
    if (const auto job = find(request.name);
        job != jobs_.end() && is_running(*job) && !job->needs_restart_for(request)) {
      staying.emplace_back(&*job, &request);
    } else {
      PROCTAP_TRY(create(request, fresh));
    }
  }
  for (const auto& [job, request] : staying) {
    PROCTAP_TRY(retrace(*job, *request));
    changed = true;
  }
  changed |= !fresh.empty();
  while (!fresh.empty()) PROCTAP_TRY(put_in_place(fresh));
  for (auto job = jobs_.begin(); job != jobs_.end();) {
    const auto old = job++;
    if (std::ranges::count(next, old->request.name, &JobRequest::name) == 0) remove(old);
  }
  return {};
}

Result<> Jobs::retrace(Job& job, const JobRequest& next) {
  if (auto reloaded = job.tracer.reload(next.options); !reloaded) {
    return next.about(reloaded.error());
  }
  const std::scoped_lock lock(mutex_);
  if (hides_more(next.options, job.request.options)) {
    streams_.at(next.stream).shared->output().forget_command_lines();
  }
  job.request = next;
  return {};
}

// Starts the first of `fresh`. Its namesake ends first, so that no hit is written by both.
Result<> Jobs::put_in_place(JobList& fresh) {
  const auto job = fresh.begin();
  const std::string& name = job->request.name;
  if (const auto old = find(name); old != jobs_.end()) {
    if (is_running(*old)) ended_ns_.try_emplace(name, boot_now());
    remove(old);
  }
  {
    const std::scoped_lock lock(mutex_);
    jobs_.splice(jobs_.end(), fresh, job);
  }
  auto ended = ended_ns_.extract(name);
  Result<> started = start(*job, ended ? std::optional(ended.mapped()) : std::nullopt);
  if (started) return {};
  ended_ns_.insert(std::move(ended));
  remove(job);
  return started;
}

void Jobs::remove(JobList::iterator job) {
  // Its targets are first given up, so that each gets its `untracked`.
  Options idle = job->request.options;
  idle.selectors = {};
  static_cast<void>(job->tracer.reload(std::move(idle)));  // fails if it has ended by itself
  job->tracer.stop();
  job->thread.join();
  job->sink->retire();
  const std::scoped_lock lock(mutex_);
  removed_.splice(removed_.end(), jobs_, job);
}

// Removing probes can be slow, and so waits until the new jobs run.
void Jobs::close_unused_streams() {
  JobList removed;
  Streams unused;
  std::unique_lock lock(mutex_);
  removed.swap(removed_);
  for (auto stream = streams_.begin(); stream != streams_.end() && !stopping_;) {
    const auto old = stream++;
    const auto uses_it = [&](const Job& job) { return job.request.stream == old->first; };
    if (std::ranges::none_of(jobs_, uses_it)) unused.insert(streams_.extract(old));
  }
  lock.unlock();
  for (const auto& [key, stream] : unused) {
    stream.shared->end_run();
    if (auto written = stream.shared->output().finish(kDiskStallLimit); !written) {
      print_warning(written.error());
    }
  }
}

void Jobs::reopen_outputs() {
  for (const auto& [key, stream] : streams()) {
    if (auto reopened = stream.shared->output().reopen(stream.settings); !reopened) {
      print_warning(reopened.error());
    }
  }
}

Jobs::JobList::iterator Jobs::find(const std::string& name) {
  return std::ranges::find_if(jobs_, [&](const Job& job) { return job.request.name == name; });
}

bool Jobs::is_running(const Job& job) {
  const std::scoped_lock lock(mutex_);
  return !job.result;
}

void Jobs::end_run() {
  for (const auto& [key, stream] : streams()) stream.shared->end_run();
}

Result<> Jobs::finish() {
  const Streams all = streams();
  Result<> first_failure;
  for (const auto& [key, stream] : all) {
    output::Output& output = stream.shared->output();
    if (!has_reader(stream.settings)) output.hurry(kDiskStallLimit);
    if (auto written = output.finish(std::nullopt); first_failure) first_failure = written;
  }
  const std::scoped_lock lock(mutex_);
  for (Job& job : jobs_) job.sink.reset();
  streams_.clear();
  return first_failure;
}

void Jobs::remove_probes() {
  JobList all;
  const std::scoped_lock lock(mutex_);  // released before they are destroyed
  all.swap(jobs_);
}

void Jobs::stop() {
  const std::scoped_lock lock(mutex_);
  stopping_ = true;
  for (Job& job : jobs_) job.tracer.stop();
  changed_.notify_all();
}

bool Jobs::dump() {
  const std::scoped_lock lock(mutex_);
  for (Job& job : jobs_) job.tracer.dump();
  return std::ranges::any_of(jobs_,
                             [](const Job& job) { return job.request.options.flight.has_value(); });
}

bool Jobs::signal_command(int signal) {
  const std::scoped_lock lock(mutex_);
  return !jobs_.empty() && jobs_.front().tracer.signal_command(signal);
}

void Jobs::hurry(std::chrono::nanoseconds patience) {
  const std::scoped_lock lock(mutex_);
  for (const auto& [key, stream] : streams_) stream.shared->output().hurry(patience);
}

void Jobs::add_warning(const Error& warning) {
  const std::scoped_lock lock(mutex_);
  for (const auto& [key, stream] : streams_) stream.shared->output().add_warning(warning);
}

}  // namespace proctap::cli
