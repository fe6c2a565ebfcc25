// The counters lie in a file that a test maps too, with a row for each process.
#pragma once

#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>

#include "shared.h"

struct Ledger {
  static constexpr long kRows = 4096;
  std::atomic<long> is_poisoned;  // the next process that copies takes this, and its context is dead
  std::atomic<long> rows_taken;
  struct Row {
    long process;
    std::atomic<long> counts[kCounters];
  } rows[kRows];
};

inline Ledger* map_ledger() {
  const char* path = std::getenv("CUDA_STAND_IN_LEDGER");
  int file = path ? open(path, O_RDWR | O_CREAT, 0600) : -1;
  if (path && ftruncate(file, sizeof(Ledger))) std::abort();
  int flags = path ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS;
  void* memory = mmap(nullptr, sizeof(Ledger), PROT_READ | PROT_WRITE, flags, file, 0);
  close(file);
  return static_cast<Ledger*>(memory);
}

struct Account {
  Ledger* ledger;
  Ledger::Row* row;
};

// Opened again after a fork, since the child may be another test's.
inline Account& account() {
  static Account mine;
  static long owner;
  if (owner != getpid()) {
    owner = getpid();
    mine.ledger = map_ledger();
    mine.row = &mine.ledger->rows[mine.ledger->rows_taken++ % Ledger::kRows];
    mine.row->process = owner;
  }
  return mine;
}

inline void count(int counter, long amount = 1) { account().row->counts[counter] += amount; }

// By all the processes that still live.
inline long bytes_taken(int card) {
  long total = 0;
  for (const auto& row : account().ledger->rows) {
    if (!row.process) break;
    if (kill(row.process, 0) == 0) total += row.counts[kDeviceBytes + card];
  }
  return total;
}
