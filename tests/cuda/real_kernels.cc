#include "cuda/real_kernels.h"

#include "cuda/kernel_set.h"
#include "cuda/test_gpu/choice.h"

namespace stretto::cuda {

bool exceeds_real_gpu(const FusionPlan& plan) {
  return test_gpu::is_real() && std::ranges::any_of(plan.launches, [](const KernelLaunch& launch) {
           return launch.dynamic_shared_bytes > local_gpus()[0]->description().shared_bytes;
         });
}

std::vector<Literal> results_on_gpu(const Instruction& fusion, const FusionPlan& plan,
                                    const std::vector<Literal>& operands, Target target) {
  Gpu& gpu = *local_gpus()[0];
  target.architecture = std::min(target.architecture, gpu.description().architecture);
  KernelSet set;
  const int number = set.add(plan, "test");
  const LoadedKernels kernels(gpu, set, set.generate(target, 1), 1);

  std::vector<DeviceBlock> blocks;
  std::vector<std::byte*> arrays;
  const auto add_array = [&](const std::byte* contents, int64_t bytes) {
    arrays.push_back(blocks.emplace_back(gpu, bytes).data());
    gpu.upload(arrays.back(), contents, bytes);
  };
  const auto add_garbage = [&](int64_t bytes) { add_array(std::vector(bytes, std::byte{0xfb}).data(), bytes); };
  for (const Literal& operand : operands) add_array(operand.data(), operand.shape().bytes());
  for (int i = 0; i < plan.updated_operands; ++i) arrays.push_back(arrays[i]);
  for (auto i = static_cast<int64_t>(plan.updated_operands); i < fusion.shape.result_count(); ++i)
    add_garbage(fusion.shape.result(i).bytes());
  for (int64_t bytes : plan.temporary_bytes) add_garbage(bytes);
  kernels.queue(gpu.compute(), number, arrays);
  gpu.compute().finish();

  std::vector<Literal> results;
  for (int i = 0; i < fusion.shape.result_count(); ++i) {
    const Literal& result = results.emplace_back(fusion.shape.result(i));
    gpu.download(result.data(), arrays[operands.size() + i], result.shape().bytes());
  }
  return results;
}

}  // namespace stretto::cuda
