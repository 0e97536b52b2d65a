// What the pipeline needs of a back end, for one compilation.
#pragma once

#include "compiler/pipeline.h"

namespace stretto {

struct BackEnd {
  std::string name;                                                          // in the names of dumps
  bool dumps_code = false;                                                   // as PTX
  std::function<std::unique_ptr<CostModel>(const Module&)> structure_costs;  // as PassTarget wants them
  std::function<PassTarget(const CostModel&)> pass_target;
  std::function<std::unique_ptr<Executable>(FusedProgram, Subnormals, std::string_view stored_code, Tuner*)> finish;
};

// It refers to its arguments. Throws in a build that has no code generator.
BackEnd cuda_back_end(const cuda::GpuDescription& gpu, cuda::Gpu* live, const Flags& flags);

struct TargetGpu {
  cuda::Gpu& gpu;
  const cuda::GpuDescription& description;
};

// The first of this process's, which are all alike. Throws one sentence if there is none.
TargetGpu target_gpu();

}  // namespace stretto
