#include <exception>
#include <string>
#include <vector>

#include "base/diagnostics.h"
#include "cli/dispatch.h"
#include "cli/status.h"

int main(int argc, char** argv) {
  int status = 0;
  try {
    status =
        proctap::cli::dispatch(std::vector<std::string>(argv + (argc > 0 ? 1 : 0), argv + argc));
  } catch (const std::exception& exception) {
    status = proctap::cli::fail({exception.what()});
  }
  proctap::flush_diagnostics();
  return status;
}
