#include "cuda/collectives/collective_rig.h"

#include "cuda/driver/recovery.h"
#include "runtime/event.h"

namespace stretto::cuda {

CollectiveRig::CollectiveRig(const Module& program, const Flags& flags, const GpuDescription& gpu)
    : collective_(*program.entry->results[0]),
      target_{gpu.architecture, Subnormals::kFlush, gpu.multiprocessors, gpu.shared_bytes},
      collectives_(program, {}, flags, target_, kernels_),
      modules_(kernels_.generate(target_, 1)) {}

std::vector<double> CollectiveRig::time(Communicator& member, Gpu& gpu, int runs) const {
  const LoadedKernels kernels(gpu, kernels_, modules_, 1);
  const int64_t operand_bytes = collective_.operands[0]->shape.bytes();
  const DeviceBlock operand(gpu, operand_bytes), result(gpu, collective_.shape.bytes());
  const DeviceBlock scratch(gpu, std::max<int64_t>(collectives_.scratch_bytes(collective_), 1));
  Stream& compute = gpu.compute();
  std::vector<Marker> ends;
  try {
    const std::unique_ptr<Communicator> communicator = collectives_.serve(member, gpu, kernels);
    compute.fill(operand.data(), 0, operand_bytes / 4);
    for (int run = 0; run <= runs; ++run) {
      communicator
          ->start(collective_, std::array<void*, 1>{operand.data()},
                  std::array<void*, 2>{result.data(), scratch.data()})
          ->wait();
      compute.mark(ends.emplace_back(gpu, true));
    }
    communicator->finish();
    compute.finish();
  } catch (const std::exception&) {
    member.abort(current_error());
    quietly(gpu, [&] { compute.finish(); });
    throw;
  }
  std::vector<double> seconds;
  for (int run = 1; run <= runs; ++run) seconds.push_back(ends[run].seconds_since(ends[run - 1]));
  return seconds;
}

}  // namespace stretto::cuda
