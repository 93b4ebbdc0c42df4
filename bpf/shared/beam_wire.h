// What the tracer tells the marker program of an Erlang VM. src/sites/beam.h explains the fields.
#pragma once

#include "wire.h"

// NOLINTBEGIN: this header is C

// More registers, after the one that is always 0. A site with WIRE_IN_BEAM has them.
enum wire_beam_register {
  WIRE_BEAM_PORT_ID = WIRE_REGISTERS + 1,
  WIRE_BEAM_OWNER,
  WIRE_BEAM_CALLER,
  WIRE_BEAM_PORT_NAME,
  WIRE_BEAM_DRIVER_ENTRY,
  WIRE_LAST_REGISTER = WIRE_BEAM_DRIVER_ENTRY,
};

enum wire_beam_subject { WIRE_BEAM_NOTHING, WIRE_BEAM_PORT, WIRE_BEAM_DATA, WIRE_BEAM_DRIVER };

enum wire_beam_site_flag {
  WIRE_BEAM_STANDS_IN = 1 << 0,
  WIRE_BEAM_DATA_HAS_PORT = 1 << 1,
  WIRE_BEAM_NEEDS_ENTRY = 1 << 2,  // an operand uses WIRE_BEAM_DRIVER_ENTRY
  WIRE_BEAM_IO_CONTEXT = 1 << 5,
  WIRE_BEAM_IO_CALL = 1 << 6,
  WIRE_BEAM_IO_RESULT = 1 << 7,
};

// beam:io: the positions of a context's operands and of a call's, and the values of two of them.
enum wire_io_context_operand { WIRE_IO_PROCESS, WIRE_IO_PORT, WIRE_IO_PORT_NAME };
enum wire_io_call_operand { WIRE_IO_FD, WIRE_IO_FLAGS, WIRE_IO_ADDRESS, WIRE_IO_FORM };
enum wire_io_form { WIRE_IO_PLAIN, WIRE_IO_SOCKADDR, WIRE_IO_MESSAGE, WIRE_IO_MESSAGES };
enum wire_io_text { WIRE_IO_KIND, WIRE_IO_PEER, WIRE_IO_LOCAL };

// An ErlDrvEntry has this number at this offset, as erl_driver.h promises.
#define WIRE_BEAM_ENTRY_MARK 0xfeeeeeedU
enum { WIRE_BEAM_ENTRY_MARK_OFFSET = 128 };

enum { WIRE_BEAM_BUILDS = 1024, WIRE_BEAM_LARGEST_PORT = 1024 };

struct wire_beam_build {
  // From the start of a program's code, as the kernel notes them at an exec.
  __u32 code_end, data_start, data_end;
  __u32 padding;
  __u64 inode;  // the number of one file that has those, or 0 for all
};
WIRE_SIZE(wire_beam_build, 24);

enum wire_beam_layout_flag {
  WIRE_BEAM_HAS_MARKERS = 1 << 0,
  WIRE_BEAM_IS_KNOWN = 1 << 1,
  WIRE_BEAM_DIFFERS_BY_FILE = 1 << 2,  // each file with these extents has an entry of its own
};

struct wire_beam_layout {
  __u32 process_table, port_table;
  __u16 owner, caller, name, driver, data, state;
  __u16 entry_in_driver;
  __u8 mask_in_table;
  __u8 id_bits, pid_number_bits;
  __u8 flags;
  __u16 padding;
};
WIRE_SIZE(wire_beam_layout, 28);

// NOLINTEND
