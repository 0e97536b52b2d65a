// Adds launches to a plan. Each is given the same arrays, and then the temporaries that the list has added so far.
#pragma once

#include "cuda/codegen/kernel.h"
#include "passes/views.h"

namespace llvm {
class Value;
}

namespace stretto::cuda {

// One of a kernel's arrays, as lines along one of its dimensions.
struct Lines {
  int array = 0;
  ElementType type = ElementType::kF32;
  Dims extents, strides;  // of the other dimensions
  int64_t start = 0, step = 1;

  static Lines along(int64_t dim, int array, const Shape& shape, const Strides& strides);

  // Of a complex element, `part` 1 is the imaginary.
  llvm::Value* address(GpuEmitter& e, llvm::Value* line, llvm::Value* position, int part = 0) const;
  llvm::Value* load(GpuEmitter& e, llvm::Value* line, llvm::Value* position, int part = 0) const;
  void store(GpuEmitter& e, llvm::Value* line, llvm::Value* position, llvm::Value* value, int part = 0) const;
  // For an array of indices, which are i64 outside it.
  llvm::Value* load_index(GpuEmitter& e, llvm::Value* line, llvm::Value* position) const;
  void store_index(GpuEmitter& e, llvm::Value* line, llvm::Value* position, llvm::Value* index) const;
  int parts() const { return is_complex(type) ? 2 : 1; }
};

// The narrower unsigned type of 32 or 64 bits that holds every index below `limit`.
inline ElementType index_type(int64_t limit) { return limit <= UINT32_MAX ? ElementType::kU32 : ElementType::kU64; }

class LaunchList {
 public:
  // The fusion has `fusion_arrays` operands and results. `signature` starts that of each kernel.
  LaunchList(FusionPlan& plan, size_t fusion_arrays, std::vector<ArrayReference> arrays, std::string signature);
  // With all of those as its arrays.
  LaunchList(FusionPlan& plan, size_t fusion_arrays);

  // Names choices on which the code of the later launches depends.
  void note(std::string_view kind, const Dims& choices);
  // With its lines one after another.
  Lines add_temporary(ElementType type, int64_t lines, int64_t length);

  void add(int64_t blocks, int64_t threads, std::function<void(GpuEmitter&)> emit);
  // A thread for each of `length` positions in each line.
  void add_for_each(int64_t lines, int64_t length,
                    std::function<void(GpuEmitter&, llvm::Value* line, llvm::Value* position)> body);

 private:
  FusionPlan& plan_;
  const size_t fusion_arrays_;
  std::vector<ArrayReference> arrays_;
  std::string signature_;
};

// Runs `body` once, and again for as long as the condition that it returns holds.
void repeat(GpuEmitter& e, const std::function<llvm::Value*()>& body);

}  // namespace stretto::cuda
