// From plans of fusions to work on a stream: equal kernels are generated once, and loaded on each GPU that runs them.
#pragma once

#include "cuda/codegen/kernel.h"
#include "cuda/driver/gpu.h"
#include "cuda/uploaded_literals.h"

namespace stretto::cuda {

// Needs no GPU. The fusions of its plans must outlive it.
class KernelSet {
 public:
  // Returns the plan's number. `name` is what profilers will call its kernels, if they are new.
  int add(FusionPlan plan, std::string_view name);

  // A line for each launch or call of the plan.
  std::vector<std::string> describe(int plan) const;
  // Differs, almost surely, between sets whose modules differ.
  uint64_t fingerprint() const;
  // Modules of PTX, made on that many threads. How kernels are shared among them depends on the kernels alone.
  std::vector<std::string> generate(const Target& target, int threads) const;

 private:
  friend class LoadedKernels;

  struct Kernel {
    std::string name;
    KernelCode code;
    int64_t dynamic_shared_bytes = 0;
  };
  struct Launch {
    int kernel = -1;  // or else it is the plan's library call
    LaunchShape shape;
    std::vector<ArrayReference> arrays;
    std::vector<Literal> tables;
  };
  struct Plan {
    std::vector<Launch> launches;
    std::optional<LibraryCall> call;
  };

  size_t module_count() const;

  std::vector<Kernel> kernels_;
  std::unordered_map<std::string, int> numbers_;  // by signature
  std::vector<Plan> plans_;
  std::vector<Literal> tables_;
};

// A set on one GPU. The set must outlive it, and all that it queued must have finished before it is destroyed.
class LoadedKernels {
 public:
  // Has the driver assemble the set's `modules` on that many threads, uploads its tables and binds its library calls.
  LoadedKernels(Gpu& gpu, const KernelSet& set, const std::vector<std::string>& modules, int threads);

  // `arrays` are the addresses of the fusion's operands, its results and the plan's temporaries.
  void queue(Stream& stream, int plan, std::span<std::byte* const> arrays) const;

 private:
  const KernelSet& set_;
  std::vector<std::optional<LoadedModule>> modules_;
  std::vector<CUfunc_st*> functions_;
  UploadedLiterals tables_;
  std::vector<LibraryCall::Queue> calls_;  // by plan
};

}  // namespace stretto::cuda
