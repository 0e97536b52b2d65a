// What a GPU adds to scalar code: threads, shared memory, barriers and shuffles. Indices are i64.
#pragma once

#include "cuda/codegen/kernel.h"
#include "kernel/emit/scalar_emitter.h"

namespace stretto::cuda {

using llvm::Value;

class GpuEmitter : public Emitter {
 public:
  GpuEmitter(llvm::Module& module, const Target& target) : Emitter(module), target_(target) {}

  const Target& target() const { return target_; }
  llvm::Function* emit_kernel(const std::string& name, const KernelCode& code);

  const std::vector<Value*>& arrays() const { return arrays_; }
  void replace_arrays(std::vector<Value*> arrays) { arrays_ = std::move(arrays); }
  Value* thread();
  Value* block(int axis = 0);

  // Otherwise the assembler may spill a few, to fit one more block on a multiprocessor.
  void take_registers_freely();

  // All threads of the block must reach it.
  void barrier();
  // The value that the lane `distance` above has. All lanes of the warp must reach it. Any scalar type will do.
  Value* shuffle_down(Value* value, int distance);
  // Likewise, the value that that lane has.
  Value* shuffle_from(Value* value, Value* lane);
  // Static shared memory, of which a kernel has 48 KiB.
  Value* shared_array(llvm::Type* element, int64_t count);
  // Aligned to 16 bytes.
  Value* dynamic_shared();
  // PTX that has effects, with constraints as in LLVM's inline assembly. Several results come as a struct.
  Value* assembly(llvm::Type* result, const std::string& text, const std::string& constraints,
                  llvm::ArrayRef<Value*> operands = {});

  Value* load_element(llvm::Type* type, Value* array, Value* index);
  void store_element(Value* value, Value* array, Value* index);
  // The digits of `index`, which is below the product of `extents`, most significant first.
  std::vector<Value*> unflatten(Value* index, const Dims& extents);
  // The sum of the digits times their strides.
  Value* offset_of(std::span<Value* const> digits, const Dims& strides);
  // The same for the digits of `index`.
  Value* offset_of(Value* index, const Dims& extents, const Dims& strides) {
    return offset_of(unflatten(index, extents), strides);
  }
  Value* times_plus(Value* index, int64_t factor, Value* addend) {
    return CreateAdd(CreateMul(index, int64(factor)), addend);
  }
  // Runs `body` on the thread's number in the grid, if that is below `count`.
  void for_each_thread(int64_t count, const std::function<void(Value*)>& body);
  Value* is_below(Value* index, int64_t limit) { return CreateICmpULT(index, int64(limit)); }
  void when(Value* condition, const std::function<void()>& body) { branch(condition, body, {}); }

 private:
  Value* shuffle(llvm::Intrinsic::ID which, Value* value, Value* lane);
  Value* special_register(llvm::Intrinsic::ID which, int64_t limit);

  const Target target_;
  int threads_ = 0;
  std::vector<Value*> arrays_;
};

}  // namespace stretto::cuda
