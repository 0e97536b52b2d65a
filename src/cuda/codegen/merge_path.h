#pragma once

#include "cuda/codegen/gpu_emitter.h"
#include "cuda/codegen/launch_list.h"

namespace stretto::cuda {

// How many of the first `outputs` of a stable merge come from the left run, by a binary search. All indices have one
// type. `right_is_less` is given a position in each run, and stays within them whatever it answers.
inline Value* left_share(GpuEmitter& e, Value* outputs, Value* left_count, Value* right_count,
                         const std::function<Value*(Value* left, Value* right)>& right_is_less) {
  llvm::Type* type = outputs->getType();
  Value *one = llvm::ConstantInt::get(type, 1), *low = e.stack_slot(type), *high = e.stack_slot(type);
  e.CreateStore(e.CreateSub(outputs, e.CreateBinaryIntrinsic(llvm::Intrinsic::umin, outputs, right_count)), low);
  e.CreateStore(e.CreateBinaryIntrinsic(llvm::Intrinsic::umin, outputs, left_count), high);
  const auto is_open = [&] {
    Value* least = e.CreateLoad(type, low);
    return e.CreateICmpULT(least, e.CreateLoad(type, high));
  };
  e.when(is_open(), [&] {
    repeat(e, [&] {
      Value *least = e.CreateLoad(type, low), *most = e.CreateLoad(type, high);
      Value* middle = e.CreateLShr(e.CreateAdd(least, most), 1);
      Value* next = e.CreateAdd(middle, one);
      Value* is_too_many = right_is_less(middle, e.CreateSub(outputs, next));
      e.CreateStore(e.CreateSelect(is_too_many, least, next), low);
      e.CreateStore(e.CreateSelect(is_too_many, middle, most), high);
      return is_open();
    });
  });
  return e.CreateLoad(type, low);
}

// The two neighbouring runs of a line that hold a position. The right one follows the left, and may be empty.
struct RunPair {
  Value *start, *left_count, *right_count;

  RunPair(GpuEmitter& e, Value* position, int64_t run, int64_t length) : start(e.CreateAnd(position, -2 * run)) {
    Value* rest = e.CreateSub(e.int64(length), start);
    left_count = e.CreateBinaryIntrinsic(llvm::Intrinsic::umin, rest, e.int64(run));
    right_count = e.CreateBinaryIntrinsic(llvm::Intrinsic::umin, e.CreateSub(rest, left_count), e.int64(run));
  }
};

}  // namespace stretto::cuda
