// Walking and sharing out the dimensions along which a routine's work is independent.
#pragma once

#include <utility>

#include "cpu/library/routine.h"

namespace stretto::cpu {

// Positions in some dimensions that several arrays have in common, in row-major order.
class Batch {
 public:
  Batch() = default;
  // Dimensions that follow on from each other in every array are merged.
  Batch(const std::vector<View>& arrays, const Dims& dims);

  int64_t count() const { return count_; }

  // In bytes.
  int64_t offset(int array, int64_t position) const {
    if (axes_.empty()) return 0;
    int64_t result = 0;
    for (size_t i = axes_.size() - 1; i > 0; --i) {
      result += position % axes_[i].size * axes_[i].steps[array];
      position /= axes_[i].size;
    }
    return result + position * axes_[0].steps[array];
  }
  std::byte* address(void* const* arrays, int array, int64_t position) const {
    return static_cast<std::byte*>(arrays[array]) + offset(array, position);
  }

  struct Axis {
    int64_t size = 1;
    Dims steps;  // in bytes, for each array
  };
  // Removes the axis with the least step in `array`. If there is none, the result has size 1.
  Axis take_densest(int array);

 private:
  std::vector<Axis> axes_;
  size_t array_count_ = 0;
  int64_t count_ = 1;
};

// In bytes.
inline int64_t step_of(const View& view, int64_t dim) { return view.strides[dim] * byte_width(view.type); }

// Items of equal cost, cut into tasks that are each worth a thread's while.
class Split {
 public:
  Split() = default;
  Split(int64_t items, double nanoseconds_each, int threads);

  // `worker` is below this.
  int workers() const { return tasks_ > 1 ? threads_ : 1; }

  // Calls body(begin, end, worker) on ranges that cover the items.
  template <typename Body>
  void run(ThreadPool& pool, const Body& body) const {
    if (tasks_ == 1) return body(int64_t{0}, items_, 0);
    pool.parallel_for(
        tasks_, [&](int64_t task, int worker) { body(items_ * task / tasks_, items_ * (task + 1) / tasks_, worker); });
  }

 private:
  int64_t items_ = 0;
  int64_t tasks_ = 1;
  int threads_ = 1;
};

// Hands out the offsets of aligned pieces of scratch memory.
class ScratchLayout {
 public:
  int64_t add(int64_t bytes) { return std::exchange(bytes_, bytes_ + round_up(bytes, 64)); }
  int64_t bytes() const { return bytes_; }

 private:
  int64_t bytes_ = 0;
};

}  // namespace stretto::cpu
