#include "comm/obligation.h"

#include <condition_variable>
#include <mutex>

#include "runtime/process_generation.h"

namespace stretto {

struct Obligation::Ledger {
  std::mutex mutex;
  std::condition_variable cleared;
  int64_t open = 0;
};

Obligation::Obligation() : ledger_(of_this_process<Ledger>()) {
  const std::lock_guard lock(ledger_.mutex);
  ++ledger_.open;
}

Obligation::~Obligation() {
  const std::lock_guard lock(ledger_.mutex);
  if (--ledger_.open == 0) ledger_.cleared.notify_all();
}

void Obligation::wait_for_all() {
  Ledger& ledger = of_this_process<Ledger>();
  std::unique_lock lock(ledger.mutex);
  ledger.cleared.wait(lock, [&] { return ledger.open == 0; });
}

}  // namespace stretto
