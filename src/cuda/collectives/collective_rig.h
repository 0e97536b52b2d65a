// Times one collective on live GPUs, for `stretto calibrate`.
#pragma once

#include "cuda/collectives/collective_set.h"

namespace stretto::cuda {

class CollectiveRig {
 public:
  // The program's result is a collective of its one parameter. It must outlive this.
  CollectiveRig(const Module& program, const Flags& flags, const GpuDescription& gpu);

  // The seconds of each of `runs` runs by the GPU's clock, after one that connects it. Each member calls it at once.
  std::vector<double> time(Communicator& member, Gpu& gpu, int runs) const;

 private:
  const Instruction& collective_;
  const Target target_;
  KernelSet kernels_;
  const CollectiveSet collectives_;
  const std::vector<std::string> modules_;
};

}  // namespace stretto::cuda
