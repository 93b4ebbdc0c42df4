// The source of sites for USDT markers: the stapsdt notes of an ELF file.
#pragma once

#include <functional>
#include <string_view>

#include "elf/origin.h"
#include "proctap/error.h"
#include "sites/source.h"

namespace proctap::usdt {

// Says why a probe on this x86-64 nop of several bytes would do harm.
using LongNopCheck = std::function<Result<>(std::string_view nop)>;

// Every site is a nop. It is quick for a file without markers.
Result<FileSites> read_marker_file(int fd, const elf::FileOrigin& origin);

// A source that skips the sites which fail `check`.
MarkerSource marker_source(LongNopCheck check);

}  // namespace proctap::usdt
