// calls DEPTH [PLUGIN...]: loads each plugin, calls its fire() and unloads it. Then it fires
// calls:here below shop::Till::ring and DEPTH calls of descend, and once more in a forked child.
#include <dlfcn.h>
#include <sys/sdt.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>

extern "C" void descend(int depth) {
  if (depth > 1) return descend(depth - 1);
  STAP_PROBE(calls, here);
}

namespace shop {
struct Till {
  static void ring(int depth) { descend(depth); }
};
}  // namespace shop

int main(int argc, char** argv) {
  for (int i = 2; i < argc; i++) {
    void* plugin = dlopen(argv[i], RTLD_NOW);
    reinterpret_cast<void (*)()>(dlsym(plugin, "fire"))();
    dlclose(plugin);
  }
  shop::Till::ring(static_cast<int>(std::strtol(argv[1], nullptr, 10)));
  if (fork() == 0) descend(1);
  wait(nullptr);
}
