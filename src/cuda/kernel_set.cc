#include "cuda/kernel_set.h"

#include <cctype>

#include "base/cancellation.h"
#include "base/error.h"
#include "base/small_array.h"
#include "runtime/thread_pool.h"

namespace stretto::cuda {
namespace {

// Modules are generated and assembled side by side, and each has a fixed cost in LLVM and in the driver.
constexpr size_t kLeastModuleKernels = 4;
constexpr size_t kMostModules = 32;
constexpr size_t kLongestName = 48;

std::string symbol_for(std::string_view name, size_t number) {
  std::string symbol = fmt::format("k{}_", number);
  for (const unsigned char c : name.substr(0, kLongestName))
    symbol += c < 128 && std::isalnum(c) != 0 ? static_cast<char>(c) : '_';
  return symbol;
}

}  // namespace

int KernelSet::add(FusionPlan plan, std::string_view name) {
  std::vector<Launch> launches;
  for (KernelLaunch& launch : plan.launches) {
    const LaunchShape shape{launch.grid, launch.code.threads, launch.dynamic_shared_bytes};
    const auto [entry, is_new] = numbers_.try_emplace(launch.code.signature, static_cast<int>(kernels_.size()));
    if (is_new) kernels_.push_back({symbol_for(name, kernels_.size()), std::move(launch.code)});
    int64_t& most_shared_bytes = kernels_[entry->second].dynamic_shared_bytes;
    most_shared_bytes = std::max(most_shared_bytes, shape.dynamic_shared_bytes);
    tables_.insert(tables_.end(), launch.tables.begin(), launch.tables.end());
    launches.push_back({entry->second, shape, std::move(launch.arrays), std::move(launch.tables)});
  }
  if (plan.library_call) launches.emplace(launches.end() - static_cast<int64_t>(plan.library_call->later_launches));
  plans_.push_back({std::move(launches), std::move(plan.library_call)});
  return static_cast<int>(plans_.size()) - 1;
}

std::vector<std::string> KernelSet::describe(int plan) const {
  std::vector<std::string> lines;
  for (const auto& [kernel, shape, arrays, tables] : plans_[plan].launches) {
    if (kernel < 0) {
      lines.push_back("call " + plans_[plan].call->text);
      continue;
    }
    std::string& line =
        lines.emplace_back(fmt::format("launch {} of kernels.{}.ptx, grid {}x{}x{}, {} threads, {} shared bytes, on",
                                       kernels_[kernel].name, kernel % module_count(), shape.grid[0], shape.grid[1],
                                       shape.grid[2], shape.threads, shape.dynamic_shared_bytes));
    for (const auto& [array, first_byte] : arrays)
      line += first_byte == 0 ? fmt::format(" #{}", array) : fmt::format(" #{}{:+}", array, first_byte);
    for (const Literal& table : tables) line += " table:" + to_string(table.shape());
  }
  return lines;
}

uint64_t KernelSet::fingerprint() const {
  uint64_t sum = kernels_.size();
  for (const Kernel& kernel : kernels_) {
    for (const std::string* text : {&kernel.name, &kernel.code.signature})
      sum = hash_combine(sum, std::hash<std::string>()(*text));
  }
  return sum;
}

size_t KernelSet::module_count() const {
  return kernels_.empty() ? 0 : std::clamp<size_t>(kernels_.size() / kLeastModuleKernels, 1, kMostModules);
}

// Kernels are dealt out in turn, since neighbours tend to be alike in size.
std::vector<std::string> KernelSet::generate(const Target& target, int threads) const {
  std::vector<std::string> modules(module_count());
  const Cancellable* compile = Cancellable::current();
  ThreadPool::shared(threads).parallel_for(std::ssize(modules), [&](int64_t module, int /*worker*/) {
    std::vector<NamedKernel> share;
    for (size_t i = module; i < kernels_.size(); i += modules.size())
      share.push_back({kernels_[i].name, &kernels_[i].code});
    modules[module] = generate_ptx(share, target, compile);
  });
  return modules;
}

LoadedKernels::LoadedKernels(Gpu& gpu, const KernelSet& set, const std::vector<std::string>& modules, int threads)
    : set_(set), modules_(modules.size()), functions_(set.kernels_.size()), tables_(gpu, set.tables_) {
  if (modules.size() != set.module_count()) fail(ErrorCode::kInvalidArgument, "the stored PTX is damaged");
  const Cancellable* compile = Cancellable::current();
  ThreadPool::shared(threads).parallel_for(std::ssize(modules), [&](int64_t module, int /*worker*/) {
    stop_if_cancelled(compile);
    const LoadedModule& loaded = modules_[module].emplace(gpu, modules[module]);
    for (size_t i = module; i < functions_.size(); i += modules.size())
      functions_[i] = loaded.function(set.kernels_[i].name, set.kernels_[i].dynamic_shared_bytes);
  });
  for (const KernelSet::Plan& plan : set.plans_) calls_.push_back(plan.call ? plan.call->bind(gpu) : nullptr);
}

void LoadedKernels::queue(Stream& stream, int plan, std::span<std::byte* const> arrays) const {
  for (const KernelSet::Launch& launch : set_.plans_[plan].launches) {
    if (launch.kernel < 0) {
      calls_[plan](stream, arrays);
      continue;
    }
    const SmallArray<std::byte*, 64> addresses(launch.arrays.size() + launch.tables.size());
    size_t count = 0;
    for (const ArrayReference& array : launch.arrays) addresses[count++] = arrays[array.array] + array.first_byte;
    for (const Literal& table : launch.tables) addresses[count++] = tables_.address_of(table);
    stream.launch(functions_[launch.kernel], launch.shape, {addresses.data(), count});
  }
}

}  // namespace stretto::cuda
