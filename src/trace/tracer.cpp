#include "proctap/tracer.h"

#include "base/errors.h"
#include "trace/event_loop.h"

namespace proctap {

class Tracer::Impl : public trace::EventLoop {};

std::string_view version() { return PROCTAP_VERSION; }

Result<Tracer> Tracer::create(Options options) {
  auto impl = std::make_unique<Impl>();
  PROCTAP_TRY(impl->open(std::move(options)));
  return Tracer(std::move(impl));
}

Tracer::Tracer(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
Tracer::Tracer(Tracer&& other) noexcept = default;
Tracer& Tracer::operator=(Tracer&& other) noexcept = default;
Tracer::~Tracer() = default;

Result<Outcome> Tracer::run(Sink& sink) { return impl_->run(sink); }
void Tracer::stop() noexcept { impl_->stop(); }
void Tracer::dump() noexcept { impl_->dump(); }
bool Tracer::signal_command(int signal) noexcept { return impl_->signal_command(signal); }
Result<> Tracer::reload(Options options) { return impl_->reload(std::move(options)); }

}  // namespace proctap
