// The tracers and outputs of a session, and how a reload changes them.
//
// Each job is a tracer of its own, with its own programs, ring and thread. So jobs can differ in
// every option, and what happens to one cannot cost another a hit. A configuration without [[job]]
// is one job that has no name.
//
// A reload is all or nothing. It first does what can fail without any effect: it opens the outputs
// and creates the new tracers. If a later step fails, it switches back to the jobs as they were.
#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <thread>
#include <vector>

#include "cli/request.h"
#include "output/shared_output.h"
#include "proctap/tracer.h"

namespace proctap::cli {

// Call open(), run(), end_run(), finish() and remove_probes() in that order, in one thread. The
// other calls are safe in any thread.
class Jobs {
 public:
  struct Hooks {
    std::function<void()> on_ready{};  // once, when all jobs are
    std::function<void()> on_alive{};  // each time that all have had a turn; it must not print
  };

  // The outputs come last, so that a refusal to trace truncates no file.
  Result<> open(std::span<const JobRequest> requests);
  // Until all jobs have ended, one has failed, or stop() is called.
  Result<Outcome> run(Hooks hooks);
  void end_run();
  // Writes what is buffered, and closes the outputs.
  Result<> finish();
  // This can be slow.
  void remove_probes();

  // After `on_ready`, and one at a time. After an error the jobs are as they were.
  Result<> reload(std::span<const JobRequest> next);
  void reopen_outputs();

  // As those of Tracer and Output, for all.
  void stop();
  bool dump();  // false if no job has a flight recorder
  bool signal_command(int signal);
  void hurry(std::chrono::nanoseconds patience);
  void add_warning(const Error& warning);

 private:
  struct Job {
    [[nodiscard]] bool needs_restart_for(const JobRequest& next) const;

    JobRequest request;
    Tracer tracer;
    bool pairs_spans = false;  // its programs are loaded for that
    std::unique_ptr<output::JobSink> sink{};
    std::thread thread{};
    bool is_ready = false, has_turned = false;
    std::optional<Result<Outcome>> result{};  // once it has ended
  };
  using JobList = std::list<Job>;
  struct Stream {
    std::shared_ptr<output::SharedOutput> shared;
    output::Settings settings;
  };
  using Streams = std::map<std::string, Stream>;  // by JobRequest::stream

  static Result<> create(const JobRequest& request, JobList& jobs);
  Streams streams();
  Result<> open_new_streams(std::span<const JobRequest> requests);
  void close_unused_streams();
  std::vector<JobRequest> with_open_streams(std::span<const JobRequest> requests);
  Result<> reopen_and_switch(std::span<const JobRequest> next, std::size_t first);
  Result<> switch_or_go_back(std::span<const JobRequest> next);
  Result<> switch_to(std::span<const JobRequest> next, bool& changed);
  Result<> retrace(Job& job, const JobRequest& next);
  Result<> put_in_place(JobList& fresh);
  Result<> start(Job& job, std::optional<std::uint64_t> follows_ns);
  void on_flush(Job& job, bool is_ready);
  void remove(JobList::iterator job);
  JobList::iterator find(const std::string& name);
  bool is_running(const Job& job);
  [[nodiscard]] bool is_over() const;

  Hooks hooks_;
  std::map<std::string, std::uint64_t> ended_ns_;  // in a reload: jobs that wait to be restarted
  std::mutex mutex_;  // guards what follows. Only the thread that is switching changes the lists
  std::condition_variable changed_;
  Streams streams_;
  JobList jobs_, removed_;
  bool stopping_ = false, switching_ = false;
  std::optional<Error> failure_;  // of a switch back
};

}  // namespace proctap::cli
