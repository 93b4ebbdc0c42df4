// The NIF library of a module `faulty`, whose function crash/0 writes to the address 8.
#include <erl_nif.h>

static int* volatile nowhere = (int*)8;

static ERL_NIF_TERM crash_nif(ErlNifEnv* env, int count, const ERL_NIF_TERM* arguments) {
  *nowhere = 1;
  return enif_make_int(env, 0);
}

static ErlNifFunc functions[] = {{"crash", 0, crash_nif}};

ERL_NIF_INIT(faulty, functions, NULL, NULL, NULL, NULL)
