// What a site in an Erlang VM, or in one of its drivers, has besides that which a marker's has.
//
// A driver's file can be loaded into any VM. So no operand has an offset in the VM's own
// structures. The kernel is told those for each build, finds the port at a hit, and offers its
// values as further registers.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "sites/call.h"
#include "sites/operand.h"

namespace proctap {

inline constexpr const char* kErlangProvider = "erlang";
inline constexpr const char* kBeamProvider = "beam";
inline constexpr const char* kDriverMarkerPrefix = "driver__";

// Which of these sites are wanted. Looking for them costs time in every file.
struct BeamQuery {
  bool drivers = false;    // erlang:driver__*
  bool callbacks = false;  // beam:callback
  bool io = false;         // beam:io

  [[nodiscard]] bool any() const { return drivers || callbacks || io; }
  bool operator==(const BeamQuery&) const = default;
};

enum class BeamRegister : Register {
  port_id = 34,
  owner,
  caller,
  port_name,     // the address of the text
  driver_entry,  // the address of the ErlDrvEntry
};

struct BeamSite {
  // What the kernel finds the BeamRegisters from.
  enum class Subject : std::uint8_t {
    nothing,
    port,    // the first argument is the port
    data,    // the first argument is the driver's own pointer for the port
    driver,  // there is no port, and only `driver_entry` is set
  };

  // Of a site of beam:io; src/beam/io_sites.h explains them.
  enum class IoRole : std::uint8_t { none, context, call, result };

  Subject subject = Subject::nothing;
  bool stands_in = false;          // for a marker, so it is silent in a VM that has those
  bool is_hidden = false;          // its operands are no arguments of its marker
  std::uint8_t slot_in_entry = 0;  // the callback's offset in an ErlDrvEntry
  std::optional<std::uint8_t> port_in_data{};  // where the driver is expected to keep its port
  std::uint32_t past_start = 0;                // from the callback's address to the site
  CallStep step{};
  IoRole io = IoRole::none;
};

// Where a call has the other side's address: nowhere, or in a sockaddr, a msghdr or many mmsghdr.
enum class IoForm : std::uint8_t { plain, address, message, messages };

// The value of an operand that is spelt as `beam_io`: what to say of the call's descriptor.
enum class IoText : std::uint8_t { kind, peer, local };

// Where a build of the VM keeps what the sites need. The offsets are in bytes.
struct BeamLayout {
  std::uint16_t owner = 0, caller = 0, name = 0, driver = 0, data = 0, state = 0;  // in a port
  std::uint16_t entry_in_driver = 0;
  std::uint8_t id_bits = 0;          // above the tag
  std::uint8_t pid_number_bits = 0;  // the rest of a pid is its serial
  // If an id depends on the size of its table: the read-only part of each table, from the start of
  // the VM's code. Otherwise 0.
  std::uint32_t process_table = 0, port_table = 0;
  std::uint8_t mask_in_table = 0;

  bool operator==(const BeamLayout&) const = default;
};

// A file that is a VM.
struct BeamVm {
  // From the start of its code. The kernel has these of every process, and knows the build by them.
  std::uint32_t code_end = 0, data_start = 0, data_end = 0;
  bool has_markers = false;
  std::optional<BeamLayout> layout{};  // none if the build is refused

  bool operator==(const BeamVm&) const = default;
};

inline Operand in_register(BeamRegister one, std::string text) {
  return {
      .kind = Operand::Kind::value, .base = static_cast<Register>(one), .text = std::move(text)};
}

// For an operand whose value is a term of the VM. One that is neither a pid nor a port gives null
// if it is 0 or the empty list, and is otherwise unreadable.
inline Operand as_beam_id(Operand term) {
  term.spelling = Operand::Spelling::beam_id;
  return term;
}

}  // namespace proctap
