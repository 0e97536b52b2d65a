#include "cuda/codegen/gpu_emitter.h"

#include <llvm/Config/llvm-config.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/IntrinsicsNVPTX.h>

namespace stretto::cuda {
namespace {

namespace Intrinsic = llvm::Intrinsic;

constexpr unsigned kSharedSpace = 3;

// LLVM 21 made attributes of these annotations.
void annotate(llvm::Function& kernel, [[maybe_unused]] const char* attribute, [[maybe_unused]] const char* key,
              int value) {
#if LLVM_VERSION_MAJOR >= 21
  kernel.addFnAttr(attribute, std::to_string(value));
#else
  llvm::LLVMContext& context = kernel.getContext();
  llvm::Metadata* const annotation[] = {
      llvm::ValueAsMetadata::get(&kernel), llvm::MDString::get(context, key),
      llvm::ValueAsMetadata::get(llvm::ConstantInt::get(llvm::Type::getInt32Ty(context), value))};
  kernel.getParent()->getOrInsertNamedMetadata("nvvm.annotations")->addOperand(llvm::MDNode::get(context, annotation));
#endif
}

Value* shared_variable(llvm::Module& module, llvm::Type* type, llvm::Constant* initial, const char* name) {
  const auto linkage = initial != nullptr ? llvm::GlobalValue::InternalLinkage : llvm::GlobalValue::ExternalLinkage;
  auto* variable = new llvm::GlobalVariable(module, type, false, linkage, initial, name, nullptr,
                                            llvm::GlobalValue::NotThreadLocal, kSharedSpace);
  variable->setAlignment(llvm::Align(16));
  return variable;
}

}  // namespace

llvm::Function* GpuEmitter::emit_kernel(const std::string& name, const KernelCode& code) {
  llvm::Function* kernel = begin_function(name, getVoidTy(), std::vector<llvm::Type*>(code.arrays, getPtrTy()));
  kernel->setCallingConv(llvm::CallingConv::PTX_Kernel);
  annotate(*kernel, "nvvm.maxntid", "maxntidx", threads_ = code.threads);
  arrays_.clear();
  for (llvm::Argument& argument : kernel->args()) arrays_.push_back(&argument);
  code.emit(*this);
  CreateRetVoid();
  return kernel;
}

void GpuEmitter::take_registers_freely() { annotate(*GetInsertBlock()->getParent(), "nvvm.minctasm", "minctasm", 1); }

// Its range lets LLVM do index arithmetic in 32 bits.
Value* GpuEmitter::special_register(Intrinsic::ID which, int64_t limit) {
  llvm::CallInst* read = CreateIntrinsic(which, {}, {});
  read->addRangeRetAttr(llvm::ConstantRange(llvm::APInt(32, 0), llvm::APInt(32, limit)));
  return CreateZExt(read, getInt64Ty());
}

Value* GpuEmitter::thread() { return special_register(Intrinsic::nvvm_read_ptx_sreg_tid_x, threads_); }

Value* GpuEmitter::block(int axis) {
  constexpr Intrinsic::ID kAxes[] = {Intrinsic::nvvm_read_ptx_sreg_ctaid_x, Intrinsic::nvvm_read_ptx_sreg_ctaid_y,
                                     Intrinsic::nvvm_read_ptx_sreg_ctaid_z};
  return special_register(kAxes[axis], axis == 0 ? INT32_MAX : 65535);
}

Value* GpuEmitter::assembly(llvm::Type* result, const std::string& text, const std::string& constraints,
                            llvm::ArrayRef<Value*> operands) {
  llvm::SmallVector<llvm::Type*> types;
  for (const Value* operand : operands) types.push_back(operand->getType());
  llvm::CallInst* call = CreateCall(
      llvm::InlineAsm::get(llvm::FunctionType::get(result, types, false), text, constraints, true), operands);
  call->setConvergent();
  return call;
}

void GpuEmitter::barrier() { assembly(getVoidTy(), "bar.sync 0;", "~{memory}"); }

Value* GpuEmitter::shuffle_down(Value* value, int distance) {
  return shuffle(Intrinsic::nvvm_shfl_sync_down_i32, value, getInt32(distance));
}

Value* GpuEmitter::shuffle_from(Value* value, Value* lane) {
  return shuffle(Intrinsic::nvvm_shfl_sync_idx_i32, value, CreateTrunc(lane, getInt32Ty()));
}

Value* GpuEmitter::shuffle(Intrinsic::ID which, Value* value, Value* lane) {
  const auto shuffled = [&](Value* word) {
    Value* moved =
        CreateIntrinsic(which, {}, {getInt32(~0U), CreateZExtOrTrunc(word, getInt32Ty()), lane, getInt32(31)});
    return CreateZExtOrTrunc(moved, word->getType());
  };
  const unsigned width = value->getType()->getScalarSizeInBits();
  Value* bits = CreateBitCast(value, getIntNTy(width));
  Value* result = shuffled(bits);
  if (width == 64) result = CreateOr(result, CreateShl(shuffled(CreateLShr(bits, 32)), 32));
  return CreateBitCast(result, value->getType());
}

Value* GpuEmitter::shared_array(llvm::Type* element, int64_t count) {
  llvm::Type* type = llvm::ArrayType::get(element, count);
  return shared_variable(module(), type, llvm::UndefValue::get(type), "shared");
}

Value* GpuEmitter::dynamic_shared() {
  constexpr const char* kName = "dynamic_shared";
  if (Value* known = module().getNamedGlobal(kName)) return known;
  return shared_variable(module(), llvm::ArrayType::get(getInt8Ty(), 0), nullptr, kName);
}

Value* GpuEmitter::load_element(llvm::Type* type, Value* array, Value* index) {
  return CreateLoad(type, CreateGEP(type, array, index));
}

void GpuEmitter::store_element(Value* value, Value* array, Value* index) {
  CreateStore(value, CreateGEP(value->getType(), array, index));
}

Value* GpuEmitter::offset_of(std::span<Value* const> digits, const Dims& strides) {
  Value* offset = int64(0);
  for (size_t i = 0; i < digits.size(); ++i) offset = times_plus(digits[i], strides[i], offset);
  return offset;
}

void GpuEmitter::for_each_thread(int64_t count, const std::function<void(Value*)>& body) {
  Value* number = times_plus(block(), threads_, thread());
  when(is_below(number, count), [&] { body(number); });
}

std::vector<Value*> GpuEmitter::unflatten(Value* index, const Dims& extents) {
  // A GPU divides 64 bits in software.
  index = CreateZExtOrTrunc(index, getIntNTy(product(extents) <= UINT32_MAX ? 32 : 64));
  std::vector<Value*> digits(extents.size());
  for (size_t i = extents.size(); i-- > 0;) {
    Value* extent = llvm::ConstantInt::get(index->getType(), extents[i]);
    digits[i] = CreateZExt(i == 0 ? index : CreateURem(index, extent), getInt64Ty());
    if (i > 0) index = CreateUDiv(index, extent);
  }
  return digits;
}

}  // namespace stretto::cuda
