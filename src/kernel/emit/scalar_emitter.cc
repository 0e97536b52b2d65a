#include "kernel/emit/scalar_emitter.h"

#include <llvm/IR/MDBuilder.h>

#include "base/error.h"

namespace stretto {

using llvm::Value;
namespace Intrinsic = llvm::Intrinsic;

int lanes_of(const Value* value) {
  const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(value->getType());
  return vector == nullptr ? 0 : static_cast<int>(vector->getNumElements());
}

llvm::Function* Emitter::begin_function(const std::string& name, llvm::Type* result,
                                        llvm::ArrayRef<llvm::Type*> parameters) {
  auto* function = llvm::Function::Create(llvm::FunctionType::get(result, parameters, false),
                                          llvm::Function::ExternalLinkage, name, module_);
  function->setDoesNotThrow();
  function->setDSOLocal(true);
  SetInsertPoint(llvm::BasicBlock::Create(getContext(), "", function));
  return function;
}

llvm::Type* Emitter::type_of(ScalarType type, int lanes) {
  llvm::Type* scalar = getIntNTy(type == ScalarType::kBool ? 1 : 8 * byte_width(type));
  if (is_float(type)) scalar = type == ScalarType::kF32 ? getFloatTy() : getDoubleTy();
  return lanes == 0 ? scalar : llvm::FixedVectorType::get(scalar, lanes);
}

Value* Emitter::stack_slot(llvm::Type* type) {
  const InsertPointGuard guard(*this);
  llvm::BasicBlock& entry = GetInsertBlock()->getParent()->getEntryBlock();
  SetInsertPoint(&entry, entry.begin());
  llvm::AllocaInst* slot = CreateAlloca(type);
  slot->setAlignment(std::clamp(slot->getAlign(), llvm::Align(8), llvm::Align(64)));
  return slot;
}

Value* Emitter::table_address(std::span<const uint64_t> table) {
  llvm::Constant* entries = llvm::ConstantDataArray::get(getContext(), llvm::ArrayRef(table.data(), table.size()));
  return new llvm::GlobalVariable(module_, entries->getType(), true, llvm::GlobalValue::PrivateLinkage, entries);
}

Value* Emitter::table_entry(std::span<const uint64_t> table, int bits, Value* index) {
  Value* global = table_address(table);
  return lane_by_lane(index, getIntNTy(bits),
                      [&](Value* lane) { return CreateLoad(getIntNTy(bits), CreateGEP(getInt64Ty(), global, lane)); });
}

Value* Emitter::lane_by_lane(Value* operand, llvm::Type* result, const std::function<Value*(Value*)>& apply) {
  const int lanes = lanes_of(operand);
  if (lanes == 0) return apply(operand);
  Value* vector = llvm::PoisonValue::get(llvm::FixedVectorType::get(result, lanes));
  for (int lane = 0; lane < lanes; ++lane)
    vector = CreateInsertElement(vector, apply(CreateExtractElement(operand, lane)), lane);
  return vector;
}

Value* Emitter::conversion(const ScalarNode& node, Value* operand) {
  llvm::Type* type = type_of(node.type, lanes_of(operand));
  switch (node.op) {
    case ScalarOp::kBitcast:
      return CreateBitCast(operand, type);
    case ScalarOp::kZeroExtend:
      return CreateZExt(operand, type);
    case ScalarOp::kSignExtend:
      return CreateSExt(operand, type);
    case ScalarOp::kTruncate:
      return CreateTrunc(operand, type);
    case ScalarOp::kFloatToFloat:
      return CreateFPCast(operand, type);
    case ScalarOp::kSignedToFloat:
    case ScalarOp::kUnsignedToFloat: {
      const auto cast = node.op == ScalarOp::kSignedToFloat ? llvm::Instruction::SIToFP : llvm::Instruction::UIToFP;
      if (node.type == ScalarType::kF64 || operand->getType()->getScalarSizeInBits() < 64)
        return CreateCast(cast, operand, type);
      // LLVM takes NEON vectors by way of f64, which rounds twice. The freeze keeps it from joining the lanes again.
      return lane_by_lane(operand, getFloatTy(),
                          [&](Value* lane) { return CreateCast(cast, CreateFreeze(lane), getFloatTy()); });
    }
    case ScalarOp::kFloatToSigned:
      return CreateFreeze(CreateFPToSI(operand, type));
    case ScalarOp::kFloatToUnsigned:
      return CreateFreeze(CreateFPToUI(operand, type));
    case ScalarOp::kHalfToFloat:
      return CreateFPExt(CreateBitCast(operand, type->getWithNewType(getHalfTy())), type);
    case ScalarOp::kFloatToHalf:
      return CreateBitCast(CreateFPTrunc(operand, type->getWithNewType(getHalfTy())), type);
    case ScalarOp::kLookup:
      return CreateBitCast(table_entry(scalar_table(node.immediate), 8 * byte_width(node.type), operand), type);
    default:
      fail(ErrorCode::kInternal, "no code for scalar operation {}", static_cast<int>(node.op));
  }
}

Value* Emitter::operation(const ScalarNode& node, llvm::ArrayRef<Value*> operands) {
  if (node.op == ScalarOp::kConstant) {
    return CreateBitCast(getIntN(type_of(node.type)->getScalarSizeInBits(), node.immediate), type_of(node.type));
  }
  Value* a = operands[0];
  Value* b = operands.size() > 1 ? operands[1] : nullptr;
  const bool real = a->getType()->isFPOrFPVectorTy();
  const auto call = [&](Intrinsic::ID id) { return CreateIntrinsic(id, {a->getType()}, operands); };
  // An oversize count gives poison, which would spread further than the graph's unspecified value.
  const auto shift = [&](llvm::Instruction::BinaryOps op) {
    const auto* count = llvm::dyn_cast<llvm::Constant>(b);
    const bool in_range = count != nullptr && (lanes_of(b) == 0 || count->getSplatValue() != nullptr) &&
                          count->getUniqueInteger().ult(a->getType()->getScalarSizeInBits());
    return in_range ? CreateBinOp(op, a, b) : CreateFreeze(CreateBinOp(op, a, b));
  };
  // clang-format off
  switch (node.op) {
    case ScalarOp::kAdd: return real ? CreateFAdd(a, b) : CreateAdd(a, b);
    case ScalarOp::kSub: return real ? CreateFSub(a, b) : CreateSub(a, b);
    case ScalarOp::kMul: return real ? CreateFMul(a, b) : CreateMul(a, b);
    case ScalarOp::kDiv: return CreateFDiv(a, b);
    case ScalarOp::kFma: return call(Intrinsic::fma);
    case ScalarOp::kSqrt: return call(Intrinsic::sqrt);
    case ScalarOp::kNeg: return CreateFNeg(a);
    case ScalarOp::kAbs: return call(Intrinsic::fabs);
    case ScalarOp::kFloor: return call(Intrinsic::floor);
    case ScalarOp::kCeil: return call(Intrinsic::ceil);
    case ScalarOp::kTrunc: return call(Intrinsic::trunc);
    case ScalarOp::kRoundEven: return call(Intrinsic::roundeven);
    case ScalarOp::kLesser: return CreateSelect(CreateFCmpOLT(a, b), a, b);
    case ScalarOp::kGreater: return CreateSelect(CreateFCmpOGT(a, b), a, b);
    case ScalarOp::kSignedDiv: return CreateSDiv(a, b);
    case ScalarOp::kUnsignedDiv: return CreateUDiv(a, b);
    case ScalarOp::kSignedRem: return CreateSRem(a, b);
    case ScalarOp::kUnsignedRem: return CreateURem(a, b);
    case ScalarOp::kSignedMin: return call(Intrinsic::smin);
    case ScalarOp::kSignedMax: return call(Intrinsic::smax);
    case ScalarOp::kUnsignedMin: return call(Intrinsic::umin);
    case ScalarOp::kUnsignedMax: return call(Intrinsic::umax);
    case ScalarOp::kShiftLeft: return shift(llvm::Instruction::Shl);
    case ScalarOp::kShiftRightLogical: return shift(llvm::Instruction::LShr);
    case ScalarOp::kShiftRightArithmetic: return shift(llvm::Instruction::AShr);
    case ScalarOp::kPopcount: return call(Intrinsic::ctpop);
    case ScalarOp::kLeadingZeros: return CreateBinaryIntrinsic(Intrinsic::ctlz, a, getFalse());
    case ScalarOp::kAnd: return CreateAnd(a, b);
    case ScalarOp::kOr: return CreateOr(a, b);
    case ScalarOp::kXor: return CreateXor(a, b);
    case ScalarOp::kEq: return real ? CreateFCmpOEQ(a, b) : CreateICmpEQ(a, b);
    case ScalarOp::kNe: return real ? CreateFCmpUNE(a, b) : CreateICmpNE(a, b);
    case ScalarOp::kLt: return real ? CreateFCmpOLT(a, b) : CreateICmpSLT(a, b);
    case ScalarOp::kLe: return real ? CreateFCmpOLE(a, b) : CreateICmpSLE(a, b);
    case ScalarOp::kUnsignedLt: return CreateICmpULT(a, b);
    case ScalarOp::kUnsignedLe: return CreateICmpULE(a, b);
    case ScalarOp::kSelect: return CreateSelect(a, b, operands[2]);
    default: return conversion(node, a);
  }
  // clang-format on
}

llvm::Function* Emitter::routine_function(uint64_t number) {
  const std::string name = "routine" + std::to_string(number);
  if (llvm::Function* known = module_.getFunction(name)) return known;
  const InsertPointGuard guard(*this);
  const ScalarRoutine& routine = scalar_routine(number);
  const std::vector<ScalarNode>& nodes = routine.graph.nodes();
  llvm::SmallVector<llvm::Type*> parameters;
  for (ScalarType type : routine.input_types) parameters.push_back(type_of(type));
  llvm::Function* function = begin_function(name, type_of(nodes[routine.result].type), parameters);
  function->setLinkage(llvm::Function::InternalLinkage);
  std::vector<Value*> values(nodes.size());
  const std::function<Value*(int32_t)> value = [&](int32_t id) {
    if (values[id] != nullptr) return values[id];
    if (nodes[id].op == ScalarOp::kInput) return values[id] = function->getArg(nodes[id].immediate);
    llvm::SmallVector<Value*, 3> operands;
    for (int32_t operand : nodes[id].operands) {
      if (operand >= 0) operands.push_back(value(operand));
    }
    return values[id] = operation(nodes[id], operands);
  };
  CreateRet(value(routine.result));
  return function;
}

Value* Emitter::rare_call(uint64_t routine, llvm::ArrayRef<Value*> arguments, Value* condition, Value* otherwise) {
  llvm::Function* function = routine_function(routine);
  const int lanes = lanes_of(otherwise);
  Value* any = lanes == 0 ? condition : CreateOrReduce(condition);
  llvm::BasicBlock* usual = GetInsertBlock();
  llvm::BasicBlock* rare = new_block();
  llvm::BasicBlock* after = new_block();
  CreateCondBr(any, rare, after, llvm::MDBuilder(getContext()).createBranchWeights(1, 1 << 20));
  SetInsertPoint(rare);
  Value* result = nullptr;
  if (lanes == 0) {
    result = CreateCall(function, arguments);
  } else {
    const auto spilled = [&](Value* vector) {
      Value* slot = stack_slot(vector->getType());
      CreateAlignedStore(vector, slot, llvm::Align(8));
      return slot;
    };
    Value* results = spilled(otherwise);
    Value* chosen = spilled(CreateZExt(condition, type_of(ScalarType::kI32, lanes)));
    llvm::SmallVector<Value*, 3> slots;
    for (Value* argument : arguments) slots.push_back(spilled(argument));
    loop(int64(0), int64(lanes), 1, [&](Value* lane) {
      const auto load = [&](llvm::Type* type, Value* slot) { return CreateLoad(type, CreateGEP(type, slot, lane)); };
      branch(CreateIsNull(load(getInt32Ty(), chosen)), {}, [&] {
        llvm::SmallVector<Value*, 3> scalars;
        for (size_t i = 0; i < slots.size(); ++i) scalars.push_back(load(function->getArg(i)->getType(), slots[i]));
        CreateStore(CreateCall(function, scalars), CreateGEP(function->getReturnType(), results, lane));
      });
    });
    result = CreateAlignedLoad(otherwise->getType(), results, llvm::Align(8));
  }
  llvm::BasicBlock* end_of_rare = GetInsertBlock();
  CreateBr(after);
  SetInsertPoint(after);
  llvm::PHINode* merged = CreatePHI(otherwise->getType(), 2);
  merged->addIncoming(otherwise, usual);
  merged->addIncoming(result, end_of_rare);
  return merged;
}

void Emitter::loop(Value* first, Value* end, int64_t step, const std::function<void(Value*)>& body, bool may_be_empty) {
  if (llvm::isa<llvm::ConstantInt>(first) && llvm::isa<llvm::ConstantInt>(end)) {
    const int64_t length = llvm::cast<llvm::ConstantInt>(CreateSub(end, first))->getSExtValue();
    if (length <= 0) return;
    if (length <= step) return body(first);
    may_be_empty = false;
  }
  llvm::BasicBlock* before = GetInsertBlock();
  llvm::BasicBlock* head = new_block();
  llvm::BasicBlock* after = new_block();
  if (may_be_empty) {
    CreateCondBr(CreateICmpSLT(first, end), head, after);
  } else {
    CreateBr(head);
  }
  SetInsertPoint(head);
  llvm::PHINode* index = CreatePHI(getInt64Ty(), 2);
  index->addIncoming(first, before);
  body(index);
  Value* next = CreateNSWAdd(index, int64(step));
  index->addIncoming(next, GetInsertBlock());
  CreateCondBr(CreateICmpSLT(next, end), head, after);
  after->moveAfter(GetInsertBlock());
  SetInsertPoint(after);
}

void Emitter::branch(Value* condition, const std::function<void()>& if_true, const std::function<void()>& if_false) {
  const std::array sides = {std::pair(new_block(), &if_true), std::pair(new_block(), &if_false)};
  llvm::BasicBlock* after = new_block();
  CreateCondBr(condition, sides[0].first, sides[1].first, llvm::MDBuilder(getContext()).createBranchWeights(16, 1));
  for (const auto& [block, body] : sides) {
    SetInsertPoint(block);
    if (*body) (*body)();
    CreateBr(after);
  }
  SetInsertPoint(after);
}

}  // namespace stretto
