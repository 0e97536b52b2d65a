// A thread's run of neighbouring points of a nest. Their arithmetic is scalar, and their accesses are joined into
// vectors of up to 16 bytes wherever they are adjacent and aligned. Every array must start on such a boundary.
#pragma once

#include "cuda/codegen/gpu_emitter.h"
#include "cuda/codegen/thread_space.h"
#include "kernel/emit/value_emitter.h"

namespace stretto::cuda {

class RunEmitter {
 public:
  RunEmitter(GpuEmitter& emitter, const Nest& nest, ValueEmitter& values);

  // Computes `count` points of the space, from `first`, which is a multiple of that power of two. The variables outside
  // the space must be bound. `at_point` may assign carried values, and ask for more. The stores take effect only if
  // `is_real`.
  void run(const ThreadSpace& space, Value* first, int64_t count, Value* is_real,
           const std::function<void(int64_t)>& at_point = {});
  // Stores wait for this, so that the loads of several runs are in flight together.
  void emit_stores();

 private:
  // Accesses that lie at constant distances from each other.
  struct Group {
    int array = -1;
    ScalarType type = ScalarType::kF32;
    Affine index;  // with no constant
    int32_t guard = -1;
    int64_t limit = 0;
    std::vector<std::pair<int32_t, int64_t>> members;  // each node, and its constant
  };
  struct Run {
    int variable = -1;
    Value* first = nullptr;
    int64_t count = 1;
  };
  using Elements = std::map<int64_t, Value*>;  // by their distance from the group's index at the run's first point
  using Visit = std::function<void(llvm::Type* element, Value* address, int64_t distance, int64_t count)>;
  struct Write {
    Value *value, *address, *condition;
  };

  bool varies(int32_t node, const Run& run) const;
  bool is_regular(const Group& group, const Run& run) const;
  void for_each_vector(const Group& group, const Run& run, const Elements& elements, const Visit& visit);
  Elements load(const Group& group, const Run& run);
  void assign(const Group& group, const Elements& elements, int64_t shift);

  GpuEmitter& e_;
  ValueEmitter& values_;
  std::vector<Group> loads_, stores_;
  std::vector<Write> writes_;
};

}  // namespace stretto::cuda
