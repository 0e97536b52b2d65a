#include "compiler/target_machine.h"

#include <algorithm>
#include <mutex>

namespace stretto {
namespace {

std::mutex mutex;
std::optional<cpu::Machine> job_machine;

}  // namespace

cpu::Machine target_machine(const Flags& flags) {
  const cpu::Machine own = cpu::detect_machine(flags.max_isa, flags.threads);
  const std::lock_guard lock(mutex);
  cpu::Machine machine = job_machine ? least_of(own, *job_machine) : own;
  if (flags.threads > 0) machine.threads = flags.threads;
  return machine;
}

void set_job_machine(const std::optional<cpu::Machine>& machine) {
  const std::lock_guard lock(mutex);
  job_machine = machine;
}

cpu::Machine least_of(const cpu::Machine& a, const cpu::Machine& b) {
  return {std::min(a.isa, b.isa), std::min(a.threads, b.threads), std::min(a.l1_bytes, b.l1_bytes),
          std::min(a.l2_bytes, b.l2_bytes), std::min(a.bf16_unit, b.bf16_unit)};
}

}  // namespace stretto
