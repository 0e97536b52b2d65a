// Pretend processes whose devices are GPUs, one each.
#pragma once

#include <cstdlib>

#include <gtest/gtest.h>

#include "comm/job.h"
#include "cuda/backend.h"
#include "cuda/codegen/kernel.h"
#include "cuda/collectives/gpu_fabric.h"
#include "ir/unique_names.h"
#include "reference/devices.h"

namespace stretto::pretend {

inline bool has_gpus(size_t count) {
  [[maybe_unused]] static const int asked = setenv("STRETTO_TEST_GPU_COUNT", "8", 0);
  return cuda::local_gpus().size() >= count;
}

#define STRETTO_NEEDS_GPUS(count) \
  if (!has_gpus(count)) GTEST_SKIP() << "it needs " << (count) << " GPUs"

class GpuJob : public Job {
 public:
  explicit GpuJob(const Dims& processes) : Job(processes, 1, INT64_MAX, hardware()), processes_(processes) {}

  // It runs no pass but fusion, so collectives stay as they are written.
  std::unique_ptr<Executable> compile(const Module& module, Flags flags = {}) const {
    FusedProgram program{module.clone()};
    if (program.module.distribution.device_count == std::ssize(processes_))
      program.module.distribution.hosts = processes_;
    fuse(*program.module.entry, cuda::has_routine, program.notes);
    name_uniquely(*program.module.entry);
    flags.threads = 1;
    auto executable = cuda::make_executable(std::move(program), cuda::local_gpus()[0]->description(), flags,
                                            Subnormals::kKeep, code_, nullptr, nullptr);
    code_ = executable->stored_code();
    return executable;
  }

  std::vector<Started> start_all(const Module& module, const std::vector<Arrays>& arguments, const Flags& flags = {}) {
    std::vector<Started> parts;
    parts.reserve(process_count());
    for (int process = 0; process < process_count(); ++process)
      parts.push_back(start(load(process, compile(module, flags), flags), arguments));
    return parts;
  }

  // Empty if all devices get the oracle's bits.
  std::string fault_of(const Module& module, const std::vector<Arrays>& arguments, const Flags& flags = {}) {
    std::vector<Arrays> results(arguments.size());
    for (const Started& part : start_all(module, arguments, flags)) part.collect(results);
    return first_difference(results, interpret_on_devices(*module.entry, arguments));
  }

 private:
  static Hardware hardware() {
    return {{cuda::local_gpus().begin(), cuda::local_gpus().end()}, [](std::shared_ptr<Transport> transport) {
              return std::make_unique<cuda::GpuFabric>(std::move(transport));
            }};
  }

  const Dims processes_;
  mutable std::string code_;  // of the last program, which the next process need not generate again
};

inline std::vector<Arrays> arguments_for(const Module& module, uint64_t seed = 0) {
  random::Random random(seed);
  return random_arguments(random, module, module.distribution.device_count);
}

}  // namespace stretto::pretend
