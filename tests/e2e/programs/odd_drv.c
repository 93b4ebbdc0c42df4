// An Erlang linked-in driver that is hard to trace. All its ports have the same data, NULL, and it
// calls its own callbacks. Control command 1 blocks for 300 ms, and 2 calls `output`.
//
// With -DTWO_ROLES one function is two callbacks. With -DFILLED_LATER its table is empty until it
// is loaded. With -DSET_LATER=N it sets one more member then, in the way that N has below.
#include <erl_driver.h>
#include <unistd.h>

static volatile int outputs;

static ErlDrvData start(ErlDrvPort port, char* command) {
  set_port_control_flags(port, 0);
  return NULL;
}

// Not static, so that the driver reaches it through the PLT.
__attribute__((noipa)) void odd_output(ErlDrvData data, char* bytes, ErlDrvSizeT size) {
  outputs++;
}

__attribute__((noipa)) static void timeout(ErlDrvData data) { outputs--; }

// This is only a jump.
static void stop(ErlDrvData data) { timeout(data); }

static ErlDrvSSizeT control(ErlDrvData data, unsigned command, char* bytes, ErlDrvSizeT size,
                            char** reply, ErlDrvSizeT capacity) {
  if (command == 1) usleep(300000);
  if (command == 2) odd_output(data, bytes, size);
  return 0;
}

#define ENTRY                                                                                     \
  {                                                                                               \
    .driver_name = "odd", .start = start, .stop = stop, .output = odd_output, .control = control, \
    .timeout = timeout, .extended_marker = ERL_DRV_EXTENDED_MARKER,                               \
    .major_version = ERL_DRV_EXTENDED_MAJOR_VERSION,                                              \
    .minor_version = ERL_DRV_EXTENDED_MINOR_VERSION, .flush = FLUSH,                              \
  }

#ifdef TWO_ROLES
#define FLUSH timeout
#else
#define FLUSH NULL
#endif

#ifdef FILLED_LATER
static ErlDrvEntry entry;
DRIVER_INIT(odd) {
  entry = (ErlDrvEntry)ENTRY;
  return &entry;
}
#else
static ErlDrvEntry entry = ENTRY;

#ifdef SET_LATER
static void flush(ErlDrvData data) { outputs = 0; }
__attribute__((noipa, unused)) static void set_flush(ErlDrvEntry* table) { table->flush = flush; }
#endif

#if SET_LATER == 4
__attribute__((constructor)) static void construct(void) { set_flush(&entry); }
#endif

DRIVER_INIT(odd) {
#if SET_LATER == 1
  entry.flush = flush;
#elif SET_LATER == 2
  set_flush(&entry);
#elif SET_LATER == 3  // to a function of another file
  entry.finish = sync;
#elif SET_LATER == 5  // no callback
  entry.driver_flags = getpid() > 0 ? ERL_DRV_FLAG_SOFT_BUSY : 0;
#endif
  return &entry;
}
#endif
