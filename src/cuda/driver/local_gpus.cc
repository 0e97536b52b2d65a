// Which of the driver's GPUs this process uses.
#include <algorithm>

#include "base/flags.h"
#include "base/integers.h"
#include "base/log.h"
#include "cuda/driver/driver.h"
#include "cuda/driver/gpu.h"
#include "cuda/driver/pinned_memory.h"

namespace stretto::cuda {
namespace {

constexpr int kOldestArchitecture = 80;

std::vector<std::unique_ptr<Gpu>> open_gpus(const std::vector<int>& ordinals) {
  int count = 0;
  STRETTO_CALL_DRIVER(cuDeviceGetCount, &count);
  std::vector<std::unique_ptr<Gpu>> gpus;
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    if (ordinals.empty() || contains(ordinals, ordinal)) gpus.push_back(std::make_unique<Gpu>(ordinal));
  }
  for (int ordinal : ordinals) {
    if (ordinal < 0 || ordinal >= count)
      refuse_cuda(fmt::format("GPU {} is asked for, and the driver has {}", ordinal, count));
  }
  if (gpus.empty()) refuse_cuda("NVIDIA's driver finds no GPU");
  return gpus;
}

// A program is compiled once for all devices, so those of the newest architecture are kept.
std::vector<Gpu*> choose_gpus(const std::vector<int>& ordinals) {
  std::vector<std::unique_ptr<Gpu>> gpus = open_gpus(ordinals);
  const auto architecture = [](const std::unique_ptr<Gpu>& gpu) { return gpu->description().architecture; };
  const GpuDescription newest = (*std::ranges::max_element(gpus, {}, architecture))->description();
  if (newest.architecture < kOldestArchitecture) {
    refuse_cuda(fmt::format("the {} is sm_{}, and it needs sm_{} or newer", newest.name, newest.architecture,
                            kOldestArchitecture));
  }
  std::vector<Gpu*> chosen;
  for (std::unique_ptr<Gpu>& gpu : gpus) {
    if (architecture(gpu) == newest.architecture) {
      chosen.push_back(gpu.release());
    } else {
      warn("GPU {} ({}) is left out, since it is older than the {}", gpu->ordinal(), gpu->description().name,
           newest.name);
    }
  }
  return chosen;
}

const std::vector<Gpu*>& chosen_once(const std::vector<int>& ordinals) {
  refuse_in_forked_child();
  static const auto* gpus = new std::vector<Gpu*>(choose_gpus(ordinals));
  return *gpus;
}

}  // namespace

const std::vector<Gpu*>& local_gpus() { return chosen_once({}); }

void configure_gpus(const Flags& flags, const std::vector<int>& ordinals) {
  for (Gpu* gpu : chosen_once(ordinals)) gpu->limit_memory(flags.memory_limit_bytes);
  if (flags.arena_bytes) staging_arena(*flags.arena_bytes);
}

}  // namespace stretto::cuda
