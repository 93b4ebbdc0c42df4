// Usage: hits MARKER THREADS [RATE]
// Fires one marker, with the count shared out among the threads: RATE times a second in all, or
// else as fast as it can. The markers are:
//
//   strings    three short texts in buffers on the stack, as beam.smp passes them, and an integer
//   scattered  the same, but two texts are on the heap, pages apart, and the third is a literal
//   sql        a text of 300 bytes on the heap, and an integer
//   integers   four integers
#define _SDT_HAS_SEMAPHORES 1
#include <err.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sdt.h>

#include "workload.h"

enum { kMaxThreads = 64, kBatch = 100, kTextSpace = 8192 };

__attribute__((section(".probes"))) volatile unsigned short bench_strings_semaphore,
    bench_scattered_semaphore, bench_sql_semaphore, bench_integers_semaphore;

static const char kSql[] =
    "SELECT o.id, o.placed_at, c.name, sum(l.price * l.quantity) AS total FROM orders o JOIN "
    "customers c ON c.id = o.customer_id JOIN order_lines l ON l.order_id = o.id WHERE c.region = "
    "'north-east' AND o.placed_at >= '2026-01-01' GROUP BY o.id, o.placed_at, c.name ORDER BY "
    "total DESC LIMIT 100 OFFSET 20";
_Static_assert(sizeof kSql == 300 + 1, "the text has 300 bytes");

static const char *heap_process, *heap_port, *heap_sql;

static void fire_strings(long n, long end) {
  char process[64] = "<0.123.0>";
  char port[64] = "#Port<0.45>";
  char port_name[64] = "tcp_inet";
  __asm__ volatile("" : : "r"(process), "r"(port), "r"(port_name) : "memory");
  for (; n < end; ++n) STAP_PROBE4(bench, strings, &process[0], &port[0], &port_name[0], n);
  // Keeps the buffers alive to the end.
  __asm__ volatile("" : : "r"(process), "r"(port), "r"(port_name) : "memory");
}

static void fire_scattered(long n, long end) {
  const char *const process = heap_process, *const port = heap_port, *const name = "tcp_inet";
  for (; n < end; ++n) STAP_PROBE4(bench, scattered, process, port, name, n);
}

static void fire_sql(long n, long end) {
  const char* const text = heap_sql;
  for (; n < end; ++n) STAP_PROBE2(bench, sql, text, n);
}

static void fire_integers(long n, long end) {
  for (; n < end; ++n) STAP_PROBE4(bench, integers, n + 1, n * 3, n ^ 0x55, n);
}

static const struct marker {
  const char* name;
  void (*fire)(long first, long end);
  volatile unsigned short* semaphore;
} kMarkers[] = {{"strings", fire_strings, &bench_strings_semaphore},
                {"scattered", fire_scattered, &bench_scattered_semaphore},
                {"sql", fire_sql, &bench_sql_semaphore},
                {"integers", fire_integers, &bench_integers_semaphore}};

static const struct marker* marker;
static long threads, rate;

// A thread that is ahead of its rate sleeps after a batch. One that is behind catches up.
static void* fire(void* share) {
  const long count = (long)share, batch = rate ? kBatch : count;
  const long long began = now_ns();
  for (long n = 0, end; n < count; n = end) {
    end = n + batch < count ? n + batch : count;
    marker->fire(n, end);
    const long long due = rate ? began + end * 1e9 * threads / rate : 0;
    const struct timespec until = {due / 1000000000, due % 1000000000};
    if (due > now_ns()) clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
  }
  return NULL;
}

static void fire_in_threads(long count) {
  if (!*marker->semaphore) errx(1, "the marker is not armed");
  pthread_t others[kMaxThreads];
  for (long n = 1; n < threads; ++n) {
    if (pthread_create(&others[n], NULL, fire, (void*)(count / threads))) errx(1, "no thread");
  }
  fire((void*)(count / threads + count % threads));
  for (long n = 1; n < threads; ++n) pthread_join(others[n], NULL);
}

static const char* on_heap(const char* text) {
  char* const copy = malloc(kTextSpace);
  if (!copy) err(1, "malloc");
  return strcpy(copy, text);
}

int main(int argc, char** argv) {
  threads = argc == 3 || argc == 4 ? atol(argv[2]) : 0;
  rate = argc == 4 ? atol(argv[3]) : 0;
  for (size_t n = 0; threads && n < sizeof kMarkers / sizeof *kMarkers; ++n) {
    if (strcmp(argv[1], kMarkers[n].name) == 0) marker = &kMarkers[n];
  }
  if (!marker || threads < 1 || threads > kMaxThreads || rate < 0) {
    errx(2, "usage: hits strings|scattered|sql|integers THREADS [RATE]");
  }
  heap_process = on_heap("<0.123.0>");
  heap_port = on_heap("#Port<0.45>");
  heap_sql = on_heap(kSql);
  // A literal that nothing has read may be on a page that a tracer cannot read either.
  for (const volatile char* c = "tcp_inet"; *c; ++c) continue;
  return serve(fire_in_threads);
}
