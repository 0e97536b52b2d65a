#include "cli/profile.h"

#include "base/error.h"
#include "base/text.h"

namespace stretto::cli {

void Profile::step_ran(const Instruction& instruction, int64_t start_ns, int64_t end_ns) {
  const std::lock_guard lock(mutex_);
  Total& total = totals_[&instruction];
  total.seconds += static_cast<double>(end_ns - start_ns) * 1e-9;
  ++total.calls;
}

std::string Profile::table(int runs, double seconds) const {
  std::vector<std::pair<const Instruction*, Total>> rows(totals_.begin(), totals_.end());
  std::sort(rows.begin(), rows.end(), [](const auto& a, const auto& b) { return a.second.seconds > b.second.seconds; });
  std::string text = fmt::format("{:>10} {:>6} {:>7}  {}\n", "time", "share", "calls", "kernel");
  for (const auto& [instruction, total] : rows) {
    text += fmt::format("{:>10} {:>5.1f}% {:>7}  {} -> {}, named {}\n", duration_text(total.seconds / runs),
                        100 * total.seconds / seconds, total.calls / runs, describe(*instruction),
                        to_string(instruction->shape), instruction->name);
  }
  return text + fmt::format("{:>10} {:>5.1f}% {:>7}  the whole run\n", duration_text(seconds / runs), 100.0, 1);
}

}  // namespace stretto::cli
