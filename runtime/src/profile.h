// The records that a program built with `--instrument` shares with `conure profile`, which reads them while it runs.
// `driver/src/cli/run/records.rs` has the same layout.

#pragma once

enum { RECORD_ALIGNMENT = 64, PROBE_NUMBERS = 16 };
enum { THREAD_RECORD = 1, PROBE_RECORD = 2 };

// What a thread does in one role of one nest: its original loops, a version, or a test that fails.
struct probe {
  // The kind is stored last.
  _Atomic long kind;
  long bytes, role, calls, trips;
  // The least and the greatest of each size, or what `verify.c` has found.
  long numbers[PROBE_NUMBERS];
  // The thread's word that says where it is, and what goes there.
  volatile long *marker;
  long tag;
  char description[];
};

struct probe *probe_of(struct probe **cache, const char *description, long role);
bool is_in_records(const void *address);
bool is_checking(void);
