// Kernels to PTX, through LLVM's NVPTX target.
#include <mutex>

#include <llvm-c/Target.h>
#include <llvm/Analysis/TargetTransformInfo.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Verifier.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/Transforms/Scalar.h>

#include "base/error.h"
#include "cuda/codegen/bf16_rounding.h"
#include "cuda/codegen/gpu_emitter.h"

namespace stretto::cuda {
namespace {

// The driver compiles PTX for any newer GPU, and no kernel uses what those add.
const char* processor_for(int architecture) { return architecture >= 90 ? "sm_90" : "sm_80"; }

std::unique_ptr<llvm::TargetMachine> target_machine(const Target& target) {
  static std::once_flag once;
  std::call_once(once, [] {
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
  });
#if LLVM_VERSION_MAJOR >= 21
  const llvm::Triple triple("nvptx64-nvidia-cuda");
#else
  const std::string triple("nvptx64-nvidia-cuda");
#endif
  std::string error;
  const llvm::Target* back_end = llvm::TargetRegistry::lookupTarget(triple, error);
  if (back_end == nullptr) fail(ErrorCode::kInternal, "LLVM has no back end for PTX: {}", error);
  llvm::TargetOptions options;
  // Also makes each add and multiply name its rounding, without which the driver would contract them.
  options.AllowFPOpFusion = llvm::FPOpFusion::Strict;
  return std::unique_ptr<llvm::TargetMachine>(
      back_end->createTargetMachine(triple, processor_for(target.architecture), "+ptx78", options, std::nullopt,
                                    std::nullopt, llvm::CodeGenOptLevel::Default));
}

// NVIDIA's assembler gets an integer's negation wrong, as CUDA 13.0's shows. In 16 bits, -(-32768) is widened and
// compared as 32768. On sm_90 and sm_100, max(max(x, -x), y) becomes max(x, y). It takes ~x + 1 as written. LLVM makes
// negations up to its last pass, so they are replaced in the text.
std::string without_integer_negations(llvm::StringRef ptx) {
  constexpr llvm::StringRef kNegation = "\tneg.s";
  std::string text;
  for (size_t at = 0; (at = ptx.find(kNegation)) != llvm::StringRef::npos;) {
    const auto [instruction, rest] = ptx.substr(at + kNegation.size()).split(';');
    const std::string bits = instruction.take_front(2).str(), operands = instruction.drop_front(2).trim().str();
    text += ptx.take_front(at);
    text += fmt::format("\tnot.b{0} \t{1};\n\tadd.s{0} \t{2}, {2}, 1;", bits, operands,
                        operands.substr(0, operands.find(',')));
    ptx = rest;
  }
  return text += ptx;
}

// LLVM numbers calls in comments, from one counter for the whole process, so the text would not repeat.
std::string without_call_numbers(llvm::StringRef ptx) {
  std::string text;
  for (size_t at = 0; (at = ptx.find(" // callseq ")) != llvm::StringRef::npos;) {
    text += ptx.take_front(at);
    ptx = ptx.substr(ptx.find('\n', at));
  }
  return text += ptx;
}

// The code of some kernels, which refers to nothing outside itself.
class Batch {
 public:
  Batch(std::span<const NamedKernel> kernels, const Target& target, const Cancellable* compile)
      : machine_(target_machine(target)), module_("stretto", context_) {
    context_.setDiscardValueNames(true);
    module_.setDataLayout(machine_->createDataLayout());
    GpuEmitter emitter(module_, target);
    for (const NamedKernel& kernel : kernels) {
      stop_if_cancelled(compile);
      emitter.emit_kernel(kernel.name, *kernel.code);
    }
    for (llvm::Function& function : module_) {
      use_bf16_conversions(function);
      if (function.isDeclaration() || target.subnormals == Subnormals::kKeep) continue;
      function.addFnAttr("denormal-fp-math-f32", "preserve-sign,preserve-sign");
    }
  }

  std::string to_ptx() {
    // LLVM would end the process on faulty code.
    std::string faults;
    llvm::raw_string_ostream fault_stream(faults);
    if (llvm::verifyModule(module_, &fault_stream)) fail(ErrorCode::kInternal, "a kernel is malformed: {}", faults);

    llvm::SmallString<0> text;
    {
      llvm::raw_svector_ostream stream(text);
      llvm::legacy::PassManager passes;
      passes.add(llvm::createTargetTransformInfoWrapperPass(machine_->getTargetIRAnalysis()));
      passes.add(llvm::createSROAPass());
      passes.add(llvm::createEarlyCSEPass());
      passes.add(llvm::createCFGSimplificationPass());
      STRETTO_CHECK(!machine_->addPassesToEmitFile(passes, stream, nullptr, llvm::CodeGenFileType::AssemblyFile));
      passes.run(module_);
    }
    return without_call_numbers(without_integer_negations(text));
  }

 private:
  const std::unique_ptr<llvm::TargetMachine> machine_;
  llvm::LLVMContext context_;
  llvm::Module module_;
};

}  // namespace

std::string generate_ptx(std::span<const NamedKernel> kernels, const Target& target, const Cancellable* compile) {
  // LLVM folds some constants with the host's own arithmetic. A new thread inherits the mode.
  const FloatModeScope mode(Subnormals::kKeep);
  return run_abandonably(compile,
                         [batch = std::make_shared<Batch>(kernels, target, compile)] { return batch->to_ptx(); });
}

}  // namespace stretto::cuda
