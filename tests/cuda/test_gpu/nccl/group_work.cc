#include "cuda/test_gpu/nccl/group_work.h"

#include <algorithm>

#include "base/error.h"

namespace stretto::test_gpu {
namespace {

constexpr double kLatencySeconds = 8e-6, kBytesPerSecond = 100e9;
constexpr std::byte kGarbage{0xfb};

class Group {
 public:
  Group(std::shared_ptr<Link> link, std::vector<PointToPoint> calls)
      : link_(std::move(link)), calls_(std::move(calls)) {}

  bool operator()(Turn& turn) {
    const bool is_aborted = link_->is_aborted;
    if (link_->is_broken && !is_aborted) return false;
    if (!has_begun_) begin(turn, is_aborted);
    std::erase_if(calls_,
                  [&](const PointToPoint& call) { return is_aborted ? spoil(call, turn) : advance(call, turn); });
    if (calls_.empty()) turn.seconds += seconds_;
    return calls_.empty();
  }

 private:
  void begin(Turn& turn, bool is_aborted) {
    has_begun_ = true;
    require_no_overlap();
    int64_t sent = 0, received = 0;
    for (const PointToPoint& call : calls_) {
      (call.is_sent ? sent : received) += call.bytes;
      if (!call.is_sent) continue;
      const std::byte* data = turn.read(call.data, call.bytes);
      const std::vector<std::byte> garbage(is_aborted ? call.bytes : 0, kGarbage);
      link_->mailbox.post(call.peer, call.number, turn.seconds,
                          {is_aborted ? garbage.data() : data, static_cast<size_t>(call.bytes)});
    }
    seconds_ = kLatencySeconds + static_cast<double>(std::max(sent, received)) / kBytesPerSecond;
  }

  // Nothing orders the calls of a group.
  void require_no_overlap() const {
    std::vector<PointToPoint> sorted = calls_;
    std::ranges::sort(sorted, {}, &PointToPoint::data);
    uintptr_t read_end = 0, written_end = 0;
    for (const PointToPoint& call : sorted) {
      const auto start = reinterpret_cast<uintptr_t>(call.data);
      if (start < written_end || (!call.is_sent && start < read_end))
        fail(ErrorCode::kInternal, "a receive overlaps another call of its group at {:#x}", start);
      uintptr_t& end = call.is_sent ? read_end : written_end;
      end = std::max<uintptr_t>(end, start + call.bytes);
    }
  }

  bool advance(const PointToPoint& call, Turn& turn) const {
    if (call.is_sent) return link_->mailbox.was_taken(call.peer, call.number);
    const std::optional<Letter> letter = link_->mailbox.take(call.peer, call.number);
    if (!letter) return false;
    if (std::ssize(letter->bytes) != call.bytes) {
      fail(ErrorCode::kInternal, "rank {} sends {} bytes to a receive of {}", call.peer, letter->bytes.size(),
           call.bytes);
    }
    std::copy_n(reinterpret_cast<const std::byte*>(letter->bytes.data()), call.bytes,
                turn.write(call.data, call.bytes));
    turn.seconds = std::max(turn.seconds, letter->seconds);
    return true;
  }

  static bool spoil(const PointToPoint& call, Turn& turn) {
    if (!call.is_sent) std::fill_n(turn.write(call.data, call.bytes), call.bytes, kGarbage);
    return true;
  }

  std::shared_ptr<Link> link_;
  std::vector<PointToPoint> calls_;  // that have not finished
  bool has_begun_ = false;
  double seconds_ = 0;
};

}  // namespace

Work group_work(std::shared_ptr<Link> link, std::vector<PointToPoint> calls) {
  return Group(std::move(link), std::move(calls));
}

}  // namespace stretto::test_gpu
