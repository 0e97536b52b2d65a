// Runs a scalar graph over columns of values, one operation at a time on blocks that stay in cache.
#pragma once

#include "numerics/scalar_graph.h"
#include "numerics/scalar_loops.h"

namespace stretto {

// Values that lie `stride` bytes apart. An input's stride may be zero or negative.
struct InputColumn {
  const void* data = nullptr;
  int64_t stride = 0;
};

struct OutputColumn {
  void* data = nullptr;
  int64_t stride = 0;
};

// It keeps nothing of the graph, and has scratch memory of its own: give each thread a copy.
class ScalarEvaluator {
 public:
  ScalarEvaluator(const ScalarGraph& graph, std::span<const int32_t> results);
  ScalarEvaluator(const ScalarGraph& graph, std::span<const Scalar> results);

  // `inputs` go by the numbers of the graph's inputs, and `outputs` by the order of the results. An output may be
  // the very column that an input is. Subnormals obey the thread's mode.
  void run(std::span<const InputColumn> inputs, std::span<const OutputColumn> outputs, int64_t count);

 private:
  // A value's place in scratch memory, which holds it for every lane of a block.
  struct Register {
    int32_t index = 0;
    int32_t width = 0;  // in bytes
  };
  // A register that is filled from outside, with the input of this number or with these constant bits.
  struct Source {
    Register target;
    uint64_t immediate = 0;
  };
  struct Step {
    ScalarOp op = ScalarOp::kConstant;
    ScalarLoop loop = nullptr;
    Register result;
    std::array<Register, 3> operands;
    std::array<Register, 3> call_arguments;  // of a kSelectRare, which stands for its kCall too
    uint64_t immediate = 0;                  // the table or the routine
  };

  void reserve_lanes(int64_t lanes);
  void* address(Register value) { return scratch_.data() + value.index * lanes_; }
  void look_up(const Step& step, int64_t lanes);
  void call_if_needed(const Step& step, int64_t lanes);

  std::vector<Source> constants_, inputs_;
  std::vector<Step> steps_;
  std::vector<Register> results_;
  std::vector<ScalarEvaluator> routines_;  // made when first called
  std::vector<uint64_t> routine_numbers_;
  int32_t registers_ = 0;
  int64_t lanes_ = 0;
  std::vector<uint64_t> scratch_;
};

}  // namespace stretto
