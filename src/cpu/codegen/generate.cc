#include "cpu/generate.h"

#include <mutex>

#include <llvm-c/Target.h>
#include <llvm/Analysis/TargetTransformInfo.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/Transforms/InstCombine/InstCombine.h>
#include <llvm/Transforms/Scalar.h>

#include "base/cancellation.h"
#include "base/error.h"
#include "cpu/codegen/loop_emitter.h"
#include "cpu/codegen/nest_emitter.h"

namespace stretto::cpu {
namespace {

// A module costs a few milliseconds to set up, which is about what this much code takes.
constexpr int64_t kLeastBatchSize = 200;
// LLVM cannot be stopped within a batch, and takes a few tenths of a second on this much.
constexpr int64_t kUsualMostBatchSize = 8000;

void initialise_llvm(Isa isa) {
  static std::once_flag arm, x86;
  if (isa == Isa::kNeon) {
    return std::call_once(arm, [] {
      LLVMInitializeAArch64TargetInfo();
      LLVMInitializeAArch64Target();
      LLVMInitializeAArch64TargetMC();
      LLVMInitializeAArch64AsmPrinter();
    });
  }
  std::call_once(x86, [] {
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86Target();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86AsmPrinter();
  });
}

// The code depends on the instruction set alone, never on the model of processor.
std::unique_ptr<llvm::TargetMachine> target_machine(Isa isa) {
  initialise_llvm(isa);
  const char* name = isa == Isa::kNeon ? "aarch64-unknown-linux-gnu" : "x86_64-unknown-linux-gnu";
#if LLVM_VERSION_MAJOR >= 21
  const llvm::Triple triple(name);
#else
  const std::string triple(name);
#endif
  std::string error;
  const llvm::Target* target = llvm::TargetRegistry::lookupTarget(triple, error);
  if (target == nullptr) fail(ErrorCode::kInternal, "LLVM has no back end for {}: {}", name, error);
  llvm::TargetOptions options;
  options.AllowFPOpFusion = llvm::FPOpFusion::Strict;
  const char* processor = isa == Isa::kNeon ? "generic" : isa == Isa::kAvx512 ? "x86-64-v4" : "x86-64-v3";
  return std::unique_ptr<llvm::TargetMachine>(target->createTargetMachine(
      triple, processor, "", options, llvm::Reloc::PIC_, llvm::CodeModel::Small, llvm::CodeGenOptLevel::Less));
}

void emit_nest_function(Emitter& emitter, const std::string& name, const Function& function) {
  llvm::Type* pointer = emitter.getPtrTy();
  llvm::Function* code = emitter.begin_function(name, emitter.getVoidTy(), {pointer, pointer});
  std::vector<llvm::Value*> arrays;
  for (const Access& access : accesses_of(*function.nest)) {
    while (arrays.size() <= access.array) {
      arrays.push_back(
          emitter.CreateLoad(pointer, emitter.CreateConstGEP1_64(pointer, code->getArg(0), arrays.size())));
    }
  }
  emit_nest(emitter, *function.nest, function.plan, std::move(arrays), code->getArg(1));
  emitter.CreateRetVoid();
}

// Nests come out in their final form. Only the glue between those of a loop needs cleaning up.
void tidy_loops(llvm::Module& module, const std::vector<llvm::Function*>& loops, llvm::TargetMachine& machine) {
  llvm::legacy::FunctionPassManager passes(&module);
  passes.add(llvm::createTargetTransformInfoWrapperPass(machine.getTargetIRAnalysis()));
  passes.add(llvm::createSROAPass());
  passes.add(llvm::createEarlyCSEPass());
  passes.add(llvm::createInstructionCombiningPass());
  passes.add(llvm::createCFGSimplificationPass());
  passes.doInitialization();
  for (llvm::Function* loop : loops) passes.run(*loop);
  passes.doFinalization();
}

// The code of some functions, which refers to nothing outside itself.
class Batch {
 public:
  Batch(const Functions& functions, const std::vector<size_t>& numbers, Isa isa, Subnormals subnormals)
      : machine_(target_machine(isa)), module_("stretto", context_) {
    context_.setDiscardValueNames(true);
    module_.setDataLayout(machine_->createDataLayout());
    Emitter emitter(module_, isa == Isa::kAvx512 ? 1 : isa == Isa::kAvx2 ? 4 : INT_MAX);
    for (size_t number : numbers) {
      const Function& function = functions.all()[number];
      size_ += function.size;
      if (function.loop != nullptr) {
        loops_.push_back(emit_loop_function(emitter, function_name(number), *function.loop, functions));
      } else {
        emit_nest_function(emitter, function_name(number), function);
      }
    }
    for (llvm::Function& function : module_) {
      if (function.isDeclaration()) continue;
      if (subnormals == Subnormals::kFlush) function.addFnAttr("denormal-fp-math", "preserve-sign,preserve-sign");
      if (isa == Isa::kAvx512) function.addFnAttr("prefer-vector-width", "512");
    }
  }

  int64_t size() const { return size_; }

  std::string to_object() {
    if (!loops_.empty()) tidy_loops(module_, loops_, *machine_);
    llvm::SmallVector<char, 0> object;
    llvm::raw_svector_ostream stream(object);
    llvm::legacy::PassManager passes;
    passes.add(llvm::createTargetTransformInfoWrapperPass(machine_->getTargetIRAnalysis()));
    passes.add(llvm::createSROAPass());
    STRETTO_CHECK(!machine_->addPassesToEmitFile(passes, stream, nullptr, llvm::CodeGenFileType::ObjectFile));
    passes.run(module_);
    return {object.begin(), object.end()};
  }

 private:
  const std::unique_ptr<llvm::TargetMachine> machine_;
  llvm::LLVMContext context_;
  llvm::Module module_;
  std::vector<llvm::Function*> loops_;
  int64_t size_ = 0;
};

// The largest first, each to the batch that has least.
std::vector<std::vector<size_t>> share_out(const std::vector<Function>& functions, size_t first, int threads) {
  std::vector<size_t> numbers;
  int64_t total = 0;
  for (size_t number = first; number < functions.size(); ++number) {
    if (functions[number].callers == 0) continue;
    numbers.push_back(number);
    total += functions[number].size;
  }
  std::ranges::sort(numbers, {}, [&](size_t number) { return std::pair(-functions[number].size, number); });
  const int64_t wanted = round_up(ceil_div(total, kUsualMostBatchSize), threads);
  const auto count = std::min<int64_t>({wanted, std::ssize(numbers), ceil_div(total, kLeastBatchSize)});
  std::vector<std::vector<size_t>> batches(count);
  Dims sizes(count);
  for (size_t number : numbers) {
    const auto least = std::ranges::min_element(sizes);
    *least += functions[number].size;
    batches[least - sizes.begin()].push_back(number);
  }
  return batches;
}

}  // namespace

std::vector<std::string> generate_objects(const Functions& functions, Isa isa, Subnormals subnormals, ThreadPool& pool,
                                          size_t first) {
  const std::vector<std::vector<size_t>> batches = share_out(functions.all(), first, pool.size());
  std::vector<std::string> objects(batches.size());
  const Cancellable* compile = Cancellable::current();
  pool.parallel_for(std::ssize(batches), [&](int64_t number, int /*worker*/) {
    stop_if_cancelled(compile);
    // LLVM folds some constants with the host's own arithmetic. A new thread inherits the mode.
    const FloatModeScope mode(Subnormals::kKeep);
    const auto batch = std::make_shared<Batch>(functions, batches[number], isa, subnormals);
    objects[number] = batch->size() <= kUsualMostBatchSize
                          ? batch->to_object()
                          : run_abandonably(compile, [batch] { return batch->to_object(); });
  });
  return objects;
}

}  // namespace stretto::cpu
