// The values of a nest's nodes, at the point in its loops where code is being emitted. A value is a scalar for as long
// as it is the same in all lanes.
#pragma once

#include <map>

#include "kernel/emit/scalar_emitter.h"
#include "kernel/nest.h"

namespace stretto {

// An i64 in each lane: `scalar + lane * step + lanes[lane]`.
struct LaneIndex {
  llvm::Value* scalar = nullptr;
  int64_t step = 0;
  llvm::Value* lanes = nullptr;
};

class ValueEmitter {
 public:
  ValueEmitter(Emitter& emitter, const Nest& nest, std::vector<llvm::Value*> arrays);

  // Forgets, at its end, the values, variables and width that were set in it.
  class Scope {
   public:
    explicit Scope(ValueEmitter& values)
        : values_(values), assigned_(values.assigned_.size()), bound_(values.bound_), width_(values.width_) {}
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    ValueEmitter& values_;
    size_t assigned_;
    uint64_t bound_;
    int width_;
  };

  // The lanes of vectors, or 0 outside the vector loop.
  int width() const { return width_; }
  void set_width(int width) { width_ = width > 1 ? width : 0; }
  void bind(int variable, LaneIndex index);
  const LaneIndex& binding(int variable) const { return variables_[variable]; }
  void assign(int32_t node, llvm::Value* value);

  // Emits all that the bound variables determine, so that it stays out of the loops further in.
  void emit_determined();
  llvm::Value* value(int32_t node);
  // With `width()` lanes.
  llvm::Value* widened(llvm::Value* value);
  bool depends_on(int32_t node, int variable) const { return (dependences_[node] >> variable & 1) != 0; }

  struct Address {
    llvm::Type* type;  // in memory
    llvm::Value* first;
    LaneIndex offset;
  };
  Address address_of(int array, const Affine& index, ScalarType type);
  // A store whose value and address are worked out.
  struct Write {
    int array;
    Affine index;
    Address address;
    llvm::Value* value;
  };
  Write prepare(const Store& store);
  // They touch distinct elements, in any order.
  void emit_writes(std::vector<Write> writes);
  void emit_stores(const std::vector<Store>& stores);

 private:
  llvm::Value* compute(int32_t id);
  llvm::Value* lane_numbers(llvm::Type* type, int64_t step);
  llvm::Value* leaf_value(const Leaf& leaf, ScalarType type);
  LaneIndex evaluate(const Affine& index, llvm::Type* scalar_type, llvm::Type* lane_type);
  llvm::Value* index_value(const Affine& index, llvm::Type* type);

  llvm::Value* lane_address(const Address& address, int lane);
  llvm::Value* load(const Address& address, llvm::Value* guard, int64_t array_size);
  llvm::Value* load_scalar(llvm::Type* type, llvm::Value* pointer, llvm::Value* guard);
  llvm::Value* load_vectors(const Address& address);
  llvm::Value* load_lanes(const Address& address, llvm::Value* guard);

  Emitter& e_;
  const Nest& nest_;
  const std::vector<llvm::Value*> arrays_;
  const std::vector<uint64_t> dependences_;
  std::vector<int32_t> hoistable_;
  std::vector<LaneIndex> variables_;
  uint64_t bound_ = 0;
  int width_ = 0;
  std::vector<llvm::Value*> values_;
  std::vector<std::pair<int32_t, llvm::Value*>> assigned_;  // with the values they replaced
  std::map<std::pair<llvm::Value*, int>, llvm::Value*> splats_;
  llvm::Value* harmless_ = nullptr;  // read in place of what a guard forbids
};

}  // namespace stretto
