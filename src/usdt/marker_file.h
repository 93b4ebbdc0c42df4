// The source of sites for USDT markers: the stapsdt notes of an ELF file.
#pragma once

#include "elf/origin.h"
#include "proctap/error.h"
#include "sites/site.h"

namespace proctap::usdt {

// A SiteSource. Every site is a nop. It is quick for a file without markers.
Result<FileSites> read_marker_file(int fd, const elf::FileOrigin& origin);

}  // namespace proctap::usdt
