// Debian has no archive of toml++, so its headers give what its shared library holds.
#define TOML_HEADER_ONLY 0
#define TOML_IMPLEMENTATION
#include <toml++/toml.h>
