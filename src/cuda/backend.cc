#include "cuda/backend.h"

#include <map>

#include "cuda/gpu_processor.h"
#include "cuda/local_cluster.h"
#include "cuda/planner.h"
#include "runtime/available_cores.h"
#include "runtime/planned_executable.h"

namespace stretto::cuda {
namespace {

class GpuExecutable final : public PlannedExecutable {
 public:
  GpuExecutable(FusedProgram program, const GpuDescription& gpu, const Flags& flags, Subnormals subnormals,
                std::string_view stored_code, Tuner* tuner, Gpu* live)
      : PlannedExecutable(program),
        target_{gpu.architecture, subnormals, gpu.multiprocessors, gpu.shared_bytes},
        threads_(flags.threads > 0 ? flags.threads : available_cores()),
        collectives_(module(), program.notes, flags, target_, kernels_) {
    const std::unique_ptr<CostModel> costs = cost_model_for(gpu, module(), flags);
    const Context context{{flags, target_, live, tuner}, program.notes, *costs, kernels_, collectives_};
    plan(planning_target(context), flags);
    plan_command_buffers(steps(), flags, can_record);
    find_objects(fmt::format("{}sm_{} {:x}\n", tuner != nullptr ? tuner->stored_picks() : "", target_.architecture,
                             kernels_.fingerprint()),
                 stored_code, [&] { return kernels_.generate(target_, threads_); });
  }

  ExecutableStats stats() const override {
    int64_t code_bytes = 0;
    for (const std::string& ptx : objects()) code_bytes += std::ssize(ptx);
    return {steps().arena_bytes, code_bytes, steps().seconds};
  }

  std::string describe_plan() const override { return PlannedExecutable::describe_plan() + collectives_.describe(); }

  void run(std::span<void* const> arguments, std::span<void* const> results, const RunOptions& options) const override {
    const Resident& resident = resident_on(gpu_of(options), options);
    GpuProcessor processor(resident.steps, options);
    std::unique_ptr<Communicator> communicator;
    if (options.communicator != nullptr && !collectives_.empty()) {
      communicator = collectives_.serve(*options.communicator, resident.steps.gpu, resident.kernels);
      processor.communicator = communicator.get();
    }
    processor.run(joined<void*>({arguments.begin(), arguments.end()}, resident.prologue_addresses), results);
  }

 private:
  // The program on one GPU.
  struct Resident {
    Resident(Gpu& gpu, const GpuExecutable& program)
        : kernels(gpu, program.kernels_, program.objects(), program.threads_),
          steps(gpu, program.steps(), kernels, program.target_.subnormals, program.module().name) {}

    LoadedKernels kernels;
    ResidentSteps steps;
    std::vector<DeviceBlock> prologue_results;
    std::vector<void*> prologue_addresses;
  };
  // GPUs load side by side.
  struct Place {
    std::mutex loading;
    std::unique_ptr<Resident> resident;
  };

  Gpu& gpu_of(const RunOptions& options) const {
    auto* gpu = dynamic_cast<Gpu*>(options.accelerator);
    if (gpu == nullptr || gpu->description().architecture < target_.architecture) {
      fail(ErrorCode::kFailedPrecondition, "{} was compiled for sm_{}, and cannot run on the {}", module().name,
           target_.architecture, gpu != nullptr ? gpu->description().name : "host");
    }
    return *gpu;
  }

  const Resident& resident_on(Gpu& gpu, const RunOptions& options) const {
    std::unique_lock lookup(places_mutex_);
    Place& place = places_[&gpu];
    lookup.unlock();
    const std::lock_guard lock(place.loading);
    if (place.resident != nullptr) return *place.resident;
    auto resident = std::make_unique<Resident>(gpu, *this);
    if (prologue_steps() != nullptr) run_prologue(gpu, *resident, options);
    return *(place.resident = std::move(resident));
  }

  // Its own constants leave the GPU afterwards.
  void run_prologue(Gpu& gpu, Resident& resident, RunOptions options) const {
    for (const Literal& result : prologue_results())
      resident.prologue_addresses.push_back(resident.prologue_results.emplace_back(gpu, result.shape().bytes()).data());
    options.communicator = nullptr;
    const ResidentSteps prologue(gpu, *prologue_steps(), resident.kernels, target_.subnormals, module().name);
    GpuProcessor(prologue, options).run({}, resident.prologue_addresses);
  }

  const Target target_;
  const int threads_;
  KernelSet kernels_;
  const CollectiveSet collectives_;
  mutable std::mutex places_mutex_;
  mutable std::map<Gpu*, Place> places_;
};

}  // namespace

std::unique_ptr<Executable> make_executable(FusedProgram program, const GpuDescription& gpu, const Flags& flags,
                                            Subnormals subnormals, std::string_view stored_code, Tuner* tuner,
                                            Gpu* live) {
  return std::make_unique<GpuExecutable>(std::move(program), gpu, flags, subnormals, stored_code, tuner, live);
}

}  // namespace stretto::cuda
