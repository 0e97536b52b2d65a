// A computation as ordering and buffer assignment see it: tasks that read and write values of known size.
#pragma once

#include "base/integers.h"

namespace stretto {

struct TaskValue {
  enum class Kind : uint8_t {
    kTemporary,
    kParameter,
    kConstant,
    kPrivate,  // never leaves its group of tasks, which finds room for it
  };
  int64_t bytes = 0;
  Kind kind = Kind::kTemporary;
};

// An output that can take the memory of an input.
struct Overwrite {
  int input = -1;
  int output = -1;
  bool required = false;  // the output must start as the input, which is copied if it has to survive
};

struct Task {
  std::vector<int> reads;  // a value that is read in two ways is listed twice
  std::vector<int> writes;
  std::vector<Overwrite> overwrites;
  bool has_side_effect = false;
};

struct TaskResult {
  int value = -1;
  int donor = -1;  // the parameter whose memory it must end up in
};

struct TaskGraph {
  std::vector<TaskValue> values;  // the parameters come first
  std::vector<Task> tasks;        // in an order that works
  int parameter_count = 0;
  std::vector<TaskResult> results;
};

// Tasks in the order they run. Those of one group may interleave.
using TaskOrder = std::vector<std::vector<int>>;

}  // namespace stretto
