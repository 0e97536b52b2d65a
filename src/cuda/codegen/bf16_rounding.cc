#include "cuda/codegen/bf16_rounding.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/PatternMatch.h>

namespace stretto::cuda {
namespace {

using llvm::Value;
namespace pattern = llvm::PatternMatch;

constexpr uint64_t kDroppedBits = 16, kKeptMask = 0xffff0000;

// The f32, if this is its bits plus what rounds their upper half to nearest, with ties to even.
Value* rounded_by(Value* sum) {
  Value *bits = nullptr, *number = nullptr;
  const auto below_half = pattern::m_c_Add(pattern::m_Value(bits), pattern::m_SpecificInt(0x7fff));
  const auto last_kept = pattern::m_c_And(
      pattern::m_LShr(pattern::m_Deferred(bits), pattern::m_SpecificInt(kDroppedBits)), pattern::m_One());
  const bool rounds = pattern::match(sum, pattern::m_c_Add(below_half, last_kept)) &&
                      pattern::match(bits, pattern::m_BitCast(pattern::m_Value(number)));
  return rounds && number->getType()->isFloatTy() ? number : nullptr;
}

// The same, perhaps with a NaN in its place where the f32 is one.
Value* rounded_with_nan_by(Value* bits) {
  auto* choice = llvm::dyn_cast<llvm::SelectInst>(bits);
  if (choice == nullptr) return rounded_by(bits);
  Value* number = rounded_by(choice->getFalseValue());
  const auto* test = llvm::dyn_cast<llvm::FCmpInst>(choice->getCondition());
  const bool keeps_nan = test != nullptr && test->getPredicate() == llvm::CmpInst::FCMP_UNE &&
                         test->getOperand(0) == number && test->getOperand(1) == number &&
                         pattern::match(choice->getTrueValue(), pattern::m_SpecificInt(0x7fc00000));
  return keeps_nan ? number : nullptr;
}

}  // namespace

void use_bf16_conversions(llvm::Function& function) {
  llvm::IRBuilder<> builder(function.getContext());
  // The second number of the pair goes to the lower half.
  llvm::InlineAsm* convert = llvm::InlineAsm::get(
      llvm::FunctionType::get(builder.getInt32Ty(), {builder.getFloatTy(), builder.getFloatTy()}, false),
      "cvt.rn.bf16x2.f32 $0, $1, $2;", "=r,f,f", false);
  for (llvm::Instruction& instruction : llvm::instructions(function)) {
    Value* bits = nullptr;
    const bool masks =
        pattern::match(&instruction, pattern::m_c_And(pattern::m_Value(bits), pattern::m_SpecificInt(kKeptMask)));
    if (!masks &&
        !pattern::match(&instruction, pattern::m_LShr(pattern::m_Value(bits), pattern::m_SpecificInt(kDroppedBits))))
      continue;
    Value* number = rounded_with_nan_by(bits);
    if (number == nullptr) continue;
    builder.SetInsertPoint(&instruction);
    llvm::CallInst* upper = builder.CreateCall(convert, {number, llvm::ConstantFP::getZero(builder.getFloatTy())});
    upper->setDoesNotAccessMemory();
    upper->setDoesNotThrow();
    upper->addFnAttr(llvm::Attribute::WillReturn);
    instruction.replaceAllUsesWith(masks ? upper : builder.CreateLShr(upper, kDroppedBits));
  }
}

}  // namespace stretto::cuda
