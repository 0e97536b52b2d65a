// Runs whole programs on a GPU, from arrays of the host.
#pragma once

#include "base/flags.h"
#include "cuda/driver/gpu.h"
#include "random/program.h"
#include "runtime/executable.h"

namespace stretto::cuda {

// For the GPUs, with subnormals kept and no tuning, and then `more`.
Flags gpu_flags(std::string_view more = {});

// The arguments and results of a program, in a GPU's memory. The results start as garbage.
class GpuArrays {
 public:
  GpuArrays(const Executable& executable, const std::vector<Literal>& arguments, Gpu& gpu = *local_gpus()[0]);

  void run(RunOptions options = {}) const;
  std::vector<Literal> results() const;
  // How they differ from `expected`, any NaN standing for any other, or whether an argument that was not donated has
  // changed. Empty if all is well.
  std::string fault(const std::vector<Literal>& expected) const;

 private:
  Literal fetch(const Shape& shape, void* address) const;

  const Executable& executable_;
  const std::vector<Literal> arguments_;
  Gpu& gpu_;
  std::vector<DeviceBlock> blocks_;
  std::vector<void*> argument_addresses_, result_addresses_;
};

// Of a module, or of its entry's instructions alone. It has arguments of small whole numbers that differ from element
// to element, and with the seed.
random::Program program_of(std::string_view hlo, int seed = 0);

// How two runs on the first GPU differ from the interpreter, or nothing.
std::string fault_on_gpu(const random::Program& program, const Flags& flags = gpu_flags());

}  // namespace stretto::cuda
