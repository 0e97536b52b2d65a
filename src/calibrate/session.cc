#include "calibrate/session.h"

#include <algorithm>

#include <unistd.h>

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"

namespace stretto::calibrate {

Progress::Progress(std::string label, double total_work, bool is_shown)
    : label_(std::move(label)), total_(total_work), is_shown_(is_shown), is_terminal_(isatty(STDERR_FILENO) != 0) {
  advance(0);
}

Progress::~Progress() {
  if (is_shown_ && is_terminal_) std::fputc('\n', stderr);
}

void Progress::advance(double work) {
  constexpr int kWidth = 30;
  done_ += work;
  const double share = total_ > 0 ? std::min(done_ / total_ + 1e-9, 1.0) : 1;
  const auto step = static_cast<int>(share * (is_terminal_ ? 1000 : 4));
  if (!is_shown_ || step == shown_) return;
  shown_ = step;
  const double spent = std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  const std::string left = share > 0.02 && share < 1 ? fmt::format(", about {:.0f} s left", spent / share - spent) : "";
  fmt::print(stderr, "{}{:<12}[{:<{}}] {:3.0f}%  {:.0f} s{}{}", is_terminal_ ? "\r" : "", label_,
             std::string(static_cast<int>(share * kWidth), '#'), kWidth, 100 * share, spent, left,
             is_terminal_ ? "\033[K" : "\n");
}

double seconds_of(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::max(std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count(), 1e-9);
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[(values.size() - 1) / 2];
}

void warn_unless_level(const std::string& subject, const std::vector<Curve>& curves) {
  constexpr double kRise = 1.15;
  std::vector<std::string> rising;
  for (const Curve& curve : curves) {
    if (curve.points.empty()) continue;
    const Curve::Point last = std::ranges::max(curve.points, {}, &Curve::Point::size);
    const auto is_far_below = [&](const Curve::Point& point) {
      return point.size == last.size || kRise * point.rate < last.rate;
    };
    if (std::ranges::all_of(curve.points, is_far_below)) rising.push_back(curve.name);
  }
  if (rising.empty()) return;
  warn("the rates of {} have not levelled off, so the times of larger ones will be overestimated: {}", subject,
       join(rising, "; "));
}

void warn_of_skipped_points(const std::string& subject, int64_t skipped, int64_t total, const Session& session) {
  if (skipped == 0) return;
  if (skipped == total)
    fail(ErrorCode::kResourceExhausted, "no {} fit in {} bytes of memory", subject, session.memory_bytes);
  warn("{} of {} {} did not fit in {} bytes of memory, and will be priced at the last rate measured", skipped, total,
       subject, session.memory_bytes);
}

}  // namespace stretto::calibrate
