// Counts the work that this process has begun with others, so that it leaves its job only when that is done.
#pragma once

namespace stretto {

// Lives as long as a run or a transfer that crosses processes, from the call that queues it.
class Obligation {
 public:
  Obligation();
  Obligation(const Obligation&) = delete;
  Obligation& operator=(const Obligation&) = delete;
  ~Obligation();

  // Returns when there is none.
  static void wait_for_all();

 private:
  struct Ledger;
  Ledger& ledger_;  // a forked child has another
};

}  // namespace stretto
