// The operations of a scalar graph as LLVM IR, on scalars or on vectors of any width, and structured control flow.
#pragma once

#include <climits>
#include <functional>

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

#include "numerics/scalar_graph.h"

namespace stretto {

// The number of lanes, or 0 for a scalar.
int lanes_of(const llvm::Value* value);

class Emitter : public llvm::IRBuilder<> {
 public:
  // The machine can mask a vector's load if its elements have at least `least_masked_bytes`.
  explicit Emitter(llvm::Module& module, int least_masked_bytes = INT_MAX)
      : llvm::IRBuilder<>(module.getContext()), module_(module), least_masked_bytes_(least_masked_bytes) {}

  llvm::Module& module() const { return module_; }
  bool masks_loads_of(uint64_t element_bytes) const { return element_bytes >= least_masked_bytes_; }
  // Starts a function, and goes on in its first block.
  llvm::Function* begin_function(const std::string& name, llvm::Type* result, llvm::ArrayRef<llvm::Type*> parameters);

  llvm::Type* type_of(ScalarType type, int lanes = 0);
  llvm::Value* int64(int64_t value) { return getInt64(value); }
  llvm::Value* stack_slot(llvm::Type* type);
  llvm::Value* table_address(std::span<const uint64_t> table);
  llvm::Value* table_entry(std::span<const uint64_t> table, int bits, llvm::Value* index);

  // The operands are all scalars or all vectors. Not for inputs, kCall or kSelectRare.
  llvm::Value* operation(const ScalarNode& node, llvm::ArrayRef<llvm::Value*> operands);
  // `otherwise`, but in the lanes of `condition` the routine's result.
  llvm::Value* rare_call(uint64_t routine, llvm::ArrayRef<llvm::Value*> arguments, llvm::Value* condition,
                         llvm::Value* otherwise);

  // From `first` while below `end`. Unless `may_be_empty`, the body runs at least once.
  void loop(llvm::Value* first, llvm::Value* end, int64_t step, const std::function<void(llvm::Value*)>& body,
            bool may_be_empty = false);
  // `if_true` is laid out as the likely side.
  void branch(llvm::Value* condition, const std::function<void()>& if_true, const std::function<void()>& if_false);
  llvm::BasicBlock* new_block() { return llvm::BasicBlock::Create(getContext(), "", GetInsertBlock()->getParent()); }

 private:
  llvm::Function* routine_function(uint64_t number);
  llvm::Value* lane_by_lane(llvm::Value* operand, llvm::Type* result,
                            const std::function<llvm::Value*(llvm::Value*)>& apply);
  llvm::Value* conversion(const ScalarNode& node, llvm::Value* operand);

  llvm::Module& module_;
  const int least_masked_bytes_;
};

}  // namespace stretto
