// Runs a command under a sink that throws at the event whose number is the first argument. It
// prints what came of run(), and keeps the tracer until its input ends. With STOPPED in
// its environment, it asks for the command to be left stopped.
#include <proctap/tracer.h>

#include <cstdlib>
#include <iostream>
#include <stdexcept>
#include <string>

namespace {

class ThrowingSink : public proctap::Sink {
 public:
  explicit ThrowingSink(int events) : left_(events) {}

  bool write(const proctap::Event& /*event*/) override {
    if (--left_ <= 0) throw std::runtime_error("thrown");
    return true;
  }

 private:
  int left_;
};

}  // namespace

int main(int argc, char** argv) {
  proctap::Options options;
  options.markers = {"plugin:loaded", "test:never"};
  options.command.argv.assign(argv + 2, argv + argc);
  options.command.stopped = std::getenv("STOPPED") != nullptr;
  auto tracer = proctap::Tracer::create(options);
  if (!tracer) return 1;
  ThrowingSink sink(std::stoi(argv[1]));
  try {
    std::cerr << (tracer->run(sink) ? "returned" : "failed") << std::endl;
  } catch (const std::runtime_error& error) {
    std::cerr << error.what() << std::endl;
  }
  std::cin.get();
}
