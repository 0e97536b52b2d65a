#include "comm/route.h"

namespace stretto::comm {

Party::Party(const Instruction& instruction, Dims processes_by_rank, int64_t own)
    : collective(&instruction), processes(std::move(processes_by_rank)), own_process(own), local_ranks(ranks_on(own)) {
  slots.assign(size(), -1);
  for (int64_t slot = 0; slot < std::ssize(local_ranks); ++slot) slots[local_ranks[slot]] = slot;
  for (int64_t process : processes) {
    if (!contains(hosts, process)) hosts.push_back(process);
  }
}

Dims Party::other_hosts() const {
  Dims others = hosts;
  std::ranges::rotate(others, std::ranges::find(others, own_process));
  others.erase(others.begin());
  return others;
}

Dims Party::ranks_on(int64_t process) const {
  Dims ranks;
  for (int64_t rank = 0; rank < size(); ++rank) {
    if (processes[rank] == process) ranks.push_back(rank);
  }
  return ranks;
}

}  // namespace stretto::comm
