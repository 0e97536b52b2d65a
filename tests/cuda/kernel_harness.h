// Runs the kernels of single fusions on the emulator, with each array in an allocation of its own.
#pragma once

#include "cuda/codegen/kernel.h"
#include "cuda/emulator/emulator.h"

namespace stretto::cuda {

constexpr Target kExactTarget{80, Subnormals::kKeep};

struct KernelRun {
  std::vector<Literal> results;
  std::string ptx;
  ptx::Counts counts;
};

// Throws on any fault that the emulator finds, and if an operand is changed. Where tests use a real GPU, the kernels
// run there too if they fit, and the results are the GPU's.
KernelRun run_kernels(const Instruction& fusion, const FusionPlan& plan, const std::vector<Literal>& operands,
                      const Target& target = kExactTarget);

// Returns what ptxas reports, and throws if it refuses. With STRETTO_TEST_ALL_PTX set, `run_kernels` calls it.
std::string assemble(const std::string& ptx, int architecture);

void fuse_for_gpu(Module& module);

using FusionVisitor = std::function<void(const Instruction& fusion, const std::vector<Literal>& operands,
                                         const std::vector<Literal>& results)>;
// Interprets the computation, and returns its results. Each fusion is visited once, those of loops and branches too.
std::vector<Literal> for_each_fusion(const Computation& computation, const std::vector<Literal>& arguments,
                                     const FusionVisitor& visit);

// Where the kernels of some fusion differ from the interpreter, or nothing.
// `counts` is added to, and `on_host` gets the operations that have no kernels.
std::string fault_of_kernels(Module module, const std::vector<Literal>& arguments, ptx::Counts* counts = nullptr,
                             std::vector<std::string>* on_host = nullptr);

}  // namespace stretto::cuda
