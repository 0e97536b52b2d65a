// The collectives of a program for GPUs. NCCL moves their data, and generated kernels do their arithmetic.
#pragma once

#include "base/flags.h"
#include "cuda/kernel_set.h"
#include "passes/fuse.h"
#include "runtime/communicator.h"

namespace stretto::cuda {

// Needs no GPU. The module must outlive it. It holds the fusions of the plans that it adds.
class CollectiveSet {
 public:
  // Adds what they launch to `kernels`.
  CollectiveSet(const Module& module, const FusionNotes& notes, const Flags& flags, const Target& target,
                KernelSet& kernels);
  ~CollectiveSet();

  // Of the memory that a collective needs from its start to its done. `start` takes that as one more result, the last.
  int64_t scratch_bytes(const Instruction& collective) const;
  // What the first member of each one's first group queues.
  std::string describe() const;

  bool empty() const;

  // What one run on `gpu` uses in place of `member`, which comes from a GpuFabric. It returns when all devices have
  // called it. Load the kernels and allocate first: either may wait for other GPUs, which must not by then be waiting
  // for this one.
  std::unique_ptr<Communicator> serve(Communicator& member, Gpu& gpu, const LoadedKernels& kernels) const;

  struct State;

 private:
  std::unique_ptr<State> state_;
};

}  // namespace stretto::cuda
