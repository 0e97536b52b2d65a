#include "cuda/codegen/address_lists.h"

#include "cuda/codegen/gpu_emitter.h"

namespace stretto::cuda {
namespace {

constexpr size_t kMostParameters = 512;
constexpr int64_t kAddressBytes = 8;
// With the list itself they fit in a launch, and they keep its parts aligned.
constexpr size_t kAddressesPerLaunch = kMostParameters - kArrayAlignment / kAddressBytes;
constexpr unsigned kGlobalSpace = 1;

KernelLaunch filling_launch(ArrayReference part, std::span<const ArrayReference> arrays) {
  const auto emit = [](GpuEmitter& e) {
    for (size_t i = 1; i < e.arrays().size(); ++i) {
      e.store_element(e.CreateAddrSpaceCast(e.arrays()[i], e.getPtrTy(kGlobalSpace)), e.arrays()[0],
                      e.int64(static_cast<int64_t>(i) - 1));
    }
  };
  return {.code = {"list of " + std::to_string(arrays.size()), static_cast<int>(arrays.size()) + 1, 1, emit},
          .arrays = joined<ArrayReference>({part}, {arrays.begin(), arrays.end()})};
}

// Its tables stay parameters.
void read_from_list(KernelLaunch& launch, int list) {
  const int64_t count = std::ssize(launch.arrays);
  launch.arrays = {{list}};
  launch.code.signature += " from a list";
  launch.code.arrays = 1 + static_cast<int>(launch.tables.size());
  launch.code.emit = [count, emit = std::move(launch.code.emit)](GpuEmitter& e) {
    std::vector<Value*> arrays;
    for (int64_t i = 0; i < count; ++i) {
      Value* address = e.load_element(e.getPtrTy(kGlobalSpace), e.arrays()[0], e.int64(i));
      arrays.push_back(e.CreateAddrSpaceCast(address, e.getPtrTy()));
    }
    arrays.insert(arrays.end(), e.arrays().begin() + 1, e.arrays().end());
    e.replace_arrays(std::move(arrays));
    emit(e);
  };
}

}  // namespace

void list_surplus_addresses(FusionPlan& plan, size_t fusion_arrays) {
  for (size_t i = 0; i < plan.launches.size(); ++i) {
    if (plan.launches[i].arrays.size() + plan.launches[i].tables.size() <= kMostParameters) continue;
    const std::vector<ArrayReference> arrays = plan.launches[i].arrays;
    const auto list = static_cast<int>(fusion_arrays + plan.temporary_bytes.size());
    plan.temporary_bytes.push_back(std::ssize(arrays) * kAddressBytes);
    read_from_list(plan.launches[i], list);
    for (size_t first = 0; first < arrays.size(); first += kAddressesPerLaunch) {
      const auto part = std::span(arrays).subspan(first, std::min(kAddressesPerLaunch, arrays.size() - first));
      plan.launches.insert(plan.launches.begin() + static_cast<int64_t>(i++),
                           filling_launch({list, static_cast<int64_t>(first) * kAddressBytes}, part));
    }
  }
}

}  // namespace stretto::cuda
