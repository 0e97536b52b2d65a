#include "kernel/emit/value_emitter.h"

#include <llvm/Analysis/VectorUtils.h>

#include "base/error.h"

namespace stretto {
namespace {

using llvm::Value;

// Up to this stride, whole vectors are loaded and shuffled.
constexpr int64_t kShuffledStride = 4;

bool is_true(const Value* value) {
  const auto* constant = llvm::dyn_cast<llvm::Constant>(value);
  return constant != nullptr && constant->isAllOnesValue();
}

llvm::Align alignment_of(const llvm::Type* type) { return llvm::Align(type->getScalarSizeInBits() / 8); }

}  // namespace

ValueEmitter::ValueEmitter(Emitter& emitter, const Nest& nest, std::vector<Value*> arrays)
    : e_(emitter),
      nest_(nest),
      arrays_(std::move(arrays)),
      dependences_(variable_dependences(nest)),
      variables_(nest.variables.size()),
      values_(nest.graph.nodes().size()) {
  std::vector<bool> carried(values_.size());
  for (int32_t id : nest.live_nodes()) {
    const Leaf* leaf = nest.leaf_of(id);
    carried[id] = leaf != nullptr && leaf->kind == Leaf::Kind::kCarried;
    nest.for_each_input(id, [&](int32_t input) { carried[id] = carried[id] || carried[input]; });
    if (!carried[id] && nest.node(id).op != ScalarOp::kCall) hoistable_.push_back(id);
  }
}

ValueEmitter::Scope::~Scope() {
  for (auto& log = values_.assigned_; log.size() > assigned_; log.pop_back())
    values_.values_[log.back().first] = log.back().second;
  values_.bound_ = bound_;
  values_.width_ = width_;
}

void ValueEmitter::bind(int variable, LaneIndex index) {
  if (width_ == 0) index.step = 0;
  variables_[variable] = index;
  bound_ |= uint64_t{1} << variable;
}

void ValueEmitter::assign(int32_t node, Value* value) {
  assigned_.emplace_back(node, std::exchange(values_[node], value));
}

void ValueEmitter::emit_determined() {
  for (int32_t id : hoistable_) {
    if ((dependences_[id] & ~bound_) == 0) value(id);
  }
}

Value* ValueEmitter::value(int32_t node) {
  if (values_[node] == nullptr) assign(node, compute(node));
  return values_[node];
}

Value* ValueEmitter::widened(Value* value) {
  if (width_ == 0 || lanes_of(value) > 0) return value;
  Value*& splat = splats_[{value, width_}];
  if (splat != nullptr) return splat;
  // Beside the scalar, so that it is outside the same loops.
  const llvm::IRBuilderBase::InsertPointGuard guard(e_);
  if (auto* definition = llvm::dyn_cast<llvm::Instruction>(value)) {
    llvm::BasicBlock* block = definition->getParent();
    e_.SetInsertPoint(block, llvm::isa<llvm::PHINode>(definition) ? block->getFirstInsertionPt()
                                                                  : std::next(definition->getIterator()));
  }
  return splat = e_.CreateVectorSplat(width_, value);
}

Value* ValueEmitter::compute(int32_t id) {
  const ScalarNode& node = nest_.node(id);
  if (const Leaf* leaf = nest_.leaf_of(id)) return leaf_value(*leaf, node.type);
  if (node.op == ScalarOp::kSelect && is_true(value(node.operands[0]))) return value(node.operands[1]);
  if (node.op == ScalarOp::kSelect && value(node.operands[0]) == e_.getFalse()) return value(node.operands[2]);
  const bool rare = node.op == ScalarOp::kSelectRare;
  const ScalarNode& applied = rare ? nest_.node(node.operands[1]) : node;
  llvm::SmallVector<Value*, 5> operands;
  for (int32_t operand : applied.operands) {
    if (operand >= 0) operands.push_back(value(operand));
  }
  if (rare) operands.append({value(node.operands[0]), value(node.operands[2])});
  if (std::ranges::any_of(operands, lanes_of)) {
    for (Value*& operand : operands) operand = widened(operand);
  }
  if (!rare) return e_.operation(node, operands);
  return e_.rare_call(applied.immediate, llvm::ArrayRef(operands).drop_back(2), operands.end()[-2], operands.back());
}

Value* ValueEmitter::leaf_value(const Leaf& leaf, ScalarType type) {
  STRETTO_CHECK(leaf.kind != Leaf::Kind::kCarried);
  if (leaf.kind == Leaf::Kind::kIndex) return index_value(leaf.index, e_.type_of(type));
  if (leaf.kind == Leaf::Kind::kInRange) {
    const bool narrow = nest_.range_of(leaf.index).fits_32_bits() && leaf.limit <= INT32_MAX;
    Value* index = index_value(leaf.index, e_.getIntNTy(narrow ? 32 : 64));
    return e_.CreateICmpULT(index, llvm::ConstantInt::get(index->getType(), leaf.limit));
  }
  if (leaf.guard >= 0 && value(leaf.guard) == e_.getFalse()) return llvm::Constant::getNullValue(e_.type_of(type));
  Value* guard = leaf.guard < 0 || is_true(value(leaf.guard)) ? nullptr : value(leaf.guard);
  Value* loaded = load(address_of(leaf.array, leaf.index, type), guard, leaf.limit);
  return type == ScalarType::kBool ? e_.CreateIsNotNull(loaded) : loaded;
}

LaneIndex ValueEmitter::evaluate(const Affine& index, llvm::Type* scalar_type, llvm::Type* lane_type) {
  LaneIndex sum;
  const auto add = [&](Value*& total, Value* term, llvm::Type* type, int64_t scale) {
    if (term == nullptr) return;
    term = e_.CreateZExtOrTrunc(term, term->getType()->getWithNewType(type));
    const uint64_t factor = scale & llvm::maskTrailingOnes<uint64_t>(type->getScalarSizeInBits());
    if (scale != 1) term = e_.CreateMul(term, llvm::ConstantInt::get(term->getType(), factor));
    total = total == nullptr ? term : e_.CreateAdd(total, term);
  };
  // Nodes, then variables from the outermost in: the order in which they become known, mostly.
  for (auto term = index.terms.rbegin(); term != index.terms.rend(); ++term) {
    LaneIndex part;
    if (term->atom.is_variable()) {
      part = variables_[term->atom.variable_number()];
    } else {
      Value* node = value(term->atom.code);
      (lanes_of(node) > 0 ? part.lanes : part.scalar) = node;
    }
    add(sum.scalar, part.scalar, scalar_type, term->scale);
    add(sum.lanes, part.lanes, lane_type, term->scale);
    sum.step += part.step * term->scale;
  }
  if (index.constant != 0 || sum.scalar == nullptr) add(sum.scalar, e_.int64(index.constant), scalar_type, 1);
  return sum;
}

Value* ValueEmitter::lane_numbers(llvm::Type* type, int64_t step) {
  llvm::SmallVector<llvm::Constant*> numbers;
  for (int lane = 0; lane < width_; ++lane)
    numbers.push_back(llvm::cast<llvm::Constant>(e_.CreateTrunc(e_.int64(lane * step), type)));
  return llvm::ConstantVector::get(numbers);
}

Value* ValueEmitter::index_value(const Affine& index, llvm::Type* type) {
  const LaneIndex sum = evaluate(index, type, type);
  Value* result = sum.scalar;
  if (sum.step != 0) result = e_.CreateAdd(widened(result), lane_numbers(type, sum.step));
  return sum.lanes == nullptr ? result : e_.CreateAdd(widened(result), sum.lanes);
}

ValueEmitter::Address ValueEmitter::address_of(int array, const Affine& index, ScalarType type) {
  int64_t reach = 0;
  for (const auto& [atom, scale] : index.terms) reach += std::abs(scale) * nest_.range_of(atom).high;
  const LaneIndex offset = evaluate(index, e_.getInt64Ty(), e_.getIntNTy(reach <= INT32_MAX ? 32 : 64));
  llvm::Type* stored = e_.type_of(type == ScalarType::kBool ? ScalarType::kI8 : type);
  return {stored, e_.CreateGEP(stored, arrays_[array], offset.scalar), offset};
}

Value* ValueEmitter::lane_address(const Address& address, int lane) {
  Value* pointer = address.first;
  if (address.offset.lanes != nullptr)
    pointer = e_.CreateGEP(address.type, pointer, e_.CreateExtractElement(address.offset.lanes, lane));
  return e_.CreateGEP(address.type, pointer, e_.int64(lane * address.offset.step));
}

Value* ValueEmitter::load(const Address& address, Value* guard, int64_t array_size) {
  const int64_t step = address.offset.step;
  if (address.offset.lanes != nullptr || step == 0 || std::abs(step) > kShuffledStride)
    return load_lanes(address, guard);
  if (guard == nullptr) return load_vectors(address);
  const llvm::Align alignment = alignment_of(address.type);
  auto* vector = llvm::FixedVectorType::get(address.type, width_);
  if (step == 1 && e_.masks_loads_of(alignment.value())) {
    return e_.CreateMaskedLoad(vector, address.first, alignment, widened(guard), llvm::Constant::getNullValue(vector));
  }
  // Without masks, the guard matters only at the two ends of the array.
  const int64_t reach = (width_ - 1) * step;
  Value* lowest = e_.CreateAdd(address.offset.scalar, e_.int64(std::min<int64_t>(reach, 0)));
  Value* result = e_.stack_slot(vector);
  const auto lane_by_lane = [&] {
    Value* lanes = e_.stack_slot(vector);
    Value* guards = e_.stack_slot(e_.type_of(ScalarType::kI8, width_));
    e_.CreateAlignedStore(e_.CreateZExt(widened(guard), e_.type_of(ScalarType::kI8, width_)), guards, llvm::Align(1));
    e_.loop(e_.int64(0), e_.int64(width_), 1, [&](Value* lane) {
      Value* allowed = e_.CreateIsNotNull(e_.CreateLoad(e_.getInt8Ty(), e_.CreateGEP(e_.getInt8Ty(), guards, lane)));
      Value* source = e_.CreateGEP(address.type, address.first, e_.CreateMul(lane, e_.int64(step)));
      e_.CreateStore(load_scalar(address.type, source, allowed), e_.CreateGEP(address.type, lanes, lane));
    });
    e_.CreateAlignedStore(e_.CreateAlignedLoad(vector, lanes, alignment), result, alignment);
  };
  e_.branch(
      e_.CreateICmpULT(lowest, e_.int64(std::max<int64_t>(array_size - std::abs(reach), 0))),
      [&] { e_.CreateAlignedStore(load_vectors(address), result, alignment); }, lane_by_lane);
  return e_.CreateAlignedLoad(vector, result, alignment);
}

Value* ValueEmitter::load_scalar(llvm::Type* type, Value* pointer, Value* guard) {
  if (guard != nullptr) {
    if (harmless_ == nullptr) harmless_ = e_.table_address(std::array<uint64_t, 1>{});
    pointer = e_.CreateSelect(guard, pointer, harmless_);
  }
  return e_.CreateAlignedLoad(type, pointer, alignment_of(type));
}

Value* ValueEmitter::load_vectors(const Address& address) {
  const int64_t step = address.offset.step;
  const llvm::Align alignment = alignment_of(address.type);
  auto* vector = llvm::FixedVectorType::get(address.type, width_);
  // The last vector steps back so as to end on the last element.
  const int64_t span = (width_ - 1) * std::abs(step) + 1;
  const int64_t lowest = step > 0 ? 0 : 1 - span;
  Value* result = nullptr;
  for (int64_t part = 0; part < std::abs(step); ++part) {
    const int64_t start = lowest + std::min(part * width_, span - width_);
    Value* loaded = e_.CreateAlignedLoad(vector, e_.CreateGEP(address.type, address.first, e_.int64(start)), alignment);
    if (step == 1) return loaded;
    llvm::SmallVector<int> picks(width_);
    for (int lane = 0; lane < width_; ++lane) {
      const int64_t place = lane * step - start;
      picks[lane] = place >= 0 && place < width_ ? width_ + static_cast<int>(place) : lane;
    }
    result = e_.CreateShuffleVector(result == nullptr ? llvm::PoisonValue::get(vector) : result, loaded, picks);
  }
  return result;
}

Value* ValueEmitter::load_lanes(const Address& address, Value* guard) {
  const auto load_lane = [&](int lane) {
    Value* allowed = guard != nullptr && lanes_of(guard) > 0 ? e_.CreateExtractElement(guard, lane) : guard;
    return load_scalar(address.type, lane_address(address, lane), allowed);
  };
  const bool same_place = address.offset.lanes == nullptr && address.offset.step == 0;
  if (same_place && guard != nullptr && lanes_of(guard) > 0) guard = e_.CreateOrReduce(guard);
  if (same_place) return load_lane(0);
  Value* vector = llvm::PoisonValue::get(llvm::FixedVectorType::get(address.type, width_));
  for (int lane = 0; lane < width_; ++lane) vector = e_.CreateInsertElement(vector, load_lane(lane), lane);
  return vector;
}

ValueEmitter::Write ValueEmitter::prepare(const Store& store) {
  Value* stored = widened(value(store.value));
  const Address address = address_of(store.array, store.index, nest_.node(store.value).type);
  return {store.array, store.index, address, e_.CreateZExt(stored, stored->getType()->getWithNewType(address.type))};
}

void ValueEmitter::emit_stores(const std::vector<Store>& stores) {
  std::vector<Write> writes;
  for (const Store& store : stores) writes.push_back(prepare(store));
  emit_writes(std::move(writes));
}

// Strided writes that fill each other's gaps, as the parts of complex numbers do, become one.
void ValueEmitter::emit_writes(std::vector<Write> writes) {
  if (width_ > 0) std::ranges::sort(writes, {}, [](const Write& write) { return std::tie(write.array, write.index); });
  for (auto write = writes.begin(); write != writes.end();) {
    const Address& address = write->address;
    const int64_t step = width_ == 0 ? 1 : address.offset.step;
    int64_t adjacent = 1;
    while (adjacent < step && write + adjacent != writes.end() && write[adjacent].array == write->array &&
           write[adjacent].index == write->index + adjacent)
      ++adjacent;
    if (adjacent == step && address.offset.lanes == nullptr) {
      llvm::SmallVector<Value*> parts;
      for (int64_t i = 0; i < step; ++i) parts.push_back(write++->value);
      Value* whole = step == 1 ? parts[0]
                               : e_.CreateShuffleVector(llvm::concatenateVectors(e_, parts),
                                                        llvm::createInterleaveMask(width_, step));
      e_.CreateAlignedStore(whole, address.first, alignment_of(address.type));
      continue;
    }
    for (int lane = 0; lane < width_; ++lane) {
      e_.CreateAlignedStore(e_.CreateExtractElement(write->value, lane), lane_address(address, lane),
                            alignment_of(address.type));
    }
    ++write;
  }
}

}  // namespace stretto
