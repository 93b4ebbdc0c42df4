#include "elf/debuginfod.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>

#include <cstdlib>

#include "base/errors.h"
#include "base/linkage.h"
#include "elf/elf_file.h"

namespace proctap::elf {
namespace {

template <typename Function>
Function* find(void* library, const char* name) {
  return library != nullptr ? reinterpret_cast<Function*>(::dlsym(library, name)) : nullptr;
}

}  // namespace

Result<Fd> fetch_debug_file(const std::string& build_id) {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): nothing here changes the environment
  const char* servers = ::secure_getenv(DEBUGINFOD_URLS_ENV_VAR);
  if (servers == nullptr || *servers == '\0' || build_id.empty()) return Fd();
  if (is_linked_statically()) {
    return Error{
        "DEBUGINFOD_URLS is set, but the static binary cannot fetch debug files",
        "install the debug file under /usr/lib/debug, or use a binary built on this system"};
  }

  // The library brings curl and some thirty others, so it is loaded only when it is needed.
  static void* const library = ::dlopen(DEBUGINFOD_SONAME, RTLD_NOW | RTLD_LOCAL);
  auto* begin = find<decltype(debuginfod_begin)>(library, "debuginfod_begin");
  auto* fetch = find<decltype(debuginfod_find_debuginfo)>(library, "debuginfod_find_debuginfo");
  auto* end = find<decltype(debuginfod_end)>(library, "debuginfod_end");
  debuginfod_client* client =
      begin != nullptr && fetch != nullptr && end != nullptr ? begin() : nullptr;
  if (client == nullptr) {
    return Error{"DEBUGINFOD_URLS is set, but " DEBUGINFOD_SONAME " cannot be loaded",
                 "install libdebuginfod1"};
  }
  const int result =
      fetch(client, reinterpret_cast<const unsigned char*>(build_id.c_str()), 0, nullptr);
  end(client);
  if (result == -ENOENT) return Fd();
  if (result < 0) {
    return system_error("debuginfod gave no debug file", -result,
                        "check DEBUGINFOD_URLS; DEBUGINFOD_VERBOSE=1 shows the requests");
  }
  Fd fd(result);
  if (const auto file = ElfFile::open(fd.get()); !file || file->build_id() != build_id) {
    return Error{"debuginfod gave a file with another build id", "check DEBUGINFOD_URLS"};
  }
  return fd;
}

}  // namespace proctap::elf
