// The pipeline's only calls into cuda/, which a build without LLVM leaves out.
#include "base/error.h"
#include "compiler/back_end.h"
#include "cuda/backend.h"
#include "cuda/codegen/kernel.h"
#include "cuda/local_cluster.h"
#include "passes/expand.h"

namespace stretto {

#ifdef STRETTO_HAS_CUDA

namespace {

PassTarget cuda_target(const CostModel& costs) {
  return {.costs = costs,
          .expand = expand_for_tensor_cores,
          .has_routine = cuda::has_routine,
          .overlap = {.has_tensor_cores = true},
          .has_epilogues = true};
}

}  // namespace

BackEnd cuda_back_end(const cuda::GpuDescription& gpu, cuda::Gpu* live, const Flags& flags) {
  const auto structure_costs = [&](const Module& module) {
    // A profile's names are those of the finished structure.
    Flags without_profile = flags;
    without_profile.profile_path = {};
    return cuda::cost_model_for(gpu, module, without_profile);
  };
  const auto finish = [&, live](FusedProgram program, Subnormals subnormals, std::string_view code, Tuner* tuner) {
    return cuda::make_executable(std::move(program), gpu, flags, subnormals, code, tuner, live);
  };
  return {fmt::format("sm_{}.{}_gpu", gpu.architecture / 10, gpu.architecture % 10), true, structure_costs, cuda_target,
          finish};
}

TargetGpu target_gpu() {
  cuda::Gpu& gpu = *cuda::local_gpus()[0];
  return {gpu, gpu.description()};
}

#else

namespace {

[[noreturn]] void refuse() {
  fail(ErrorCode::kUnimplemented, "this build of Stretto has no code generator, and so cannot use CUDA");
}

}  // namespace

BackEnd cuda_back_end(const cuda::GpuDescription& /*gpu*/, cuda::Gpu* /*live*/, const Flags& /*flags*/) { refuse(); }
TargetGpu target_gpu() { refuse(); }

#endif

}  // namespace stretto
