// With the folder above this one in CPATH, every marker of <sys/sdt.h> gets a 10-byte nop after its
// own. A new x86-64 kernel turns a probe on that nop into a call, which is cheaper than a trap.
// The note still names the short nop, which any tracer can probe on any kernel.
#pragma GCC system_header

#include_next <sys/sdt.h>

#ifdef __x86_64__
#undef _SDT_NOP
// The kernel takes only this form: 66 2e 0f 1f 84 00 00 00 00 00. A comma would split the argument
// of a macro in <sys/sdt.h>.
// clang-format off
#define _SDT_NOP nop; .2byte 0x2e66; .8byte 0x841f0f
// clang-format on
#endif
