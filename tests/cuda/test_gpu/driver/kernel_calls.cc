// Modules and launches.
#include <cstdio>

#include "base/integers.h"
#include "cuda/test_gpu/driver/machine.h"

namespace stretto::test_gpu {
namespace {

constexpr int64_t kSharedBytesWithoutOptIn = 48 << 10;
constexpr uint32_t kMostParameterBytes = 4096;

// Times only need to tell more work from less, so they are those of a slow GPU.
double seconds_of(const ptx::Counts& counts) {
  return 2e-6 + 1e-9 * static_cast<double>(counts.instructions + counts.global_sectors);
}

void write_log(const char* text, std::span<const JitOption> options, void** values) {
  const int64_t log = position_of(options, JitOption::kErrorLog),
                size = position_of(options, JitOption::kErrorLogBytes);
  if (log < 0 || size < 0) return;
  std::snprintf(static_cast<char*>(values[log]), reinterpret_cast<size_t>(values[size]), "%s", text);
}

const ptx::Signature& signature_of(const CUfunc_st& function) {
  return *function.code->module.signature(function.name);
}

void require_within_limits(const CUfunc_st& function, const ptx::Launch& launch) {
  const auto& [x, y, z] = launch.block;
  const uint64_t threads = uint64_t{x} * y * z;
  require(threads > 0 && threads <= signature_of(function).most_threads && z <= 64, Status::kInvalidValue,
          "the kernel cannot have blocks of that size");
  require(!contains(launch.grid, 0U) && launch.grid[0] <= INT32_MAX && launch.grid[1] <= UINT16_MAX &&
              launch.grid[2] <= UINT16_MAX,
          Status::kInvalidValue, "a grid cannot have that size");
  require(launch.dynamic_shared_bytes <= function.most_dynamic_shared_bytes, Status::kInvalidValue,
          "the function has not opted in to that much dynamic shared memory");
}

void run_kernel(const CUfunc_st& function, ptx::Launch launch, bool finds_races, Operation& operation) {
  if (function.code->is_unloaded) fail(ErrorCode::kInternal, "its module has been unloaded");
  launch.memory = [&](uint64_t address) {
    operation.memory.reach(operation.gpu(), address, 1);
    ptx::Region region = operation.memory.find(address)->region;
    region.finds_races = finds_races;
    return region;
  };
  launch.on_access = [&](uint64_t address, uint64_t bytes, bool writes) {
    operation.footprint.add(address, bytes, writes);
  };
  operation.seconds += seconds_of(function.code->module.run(function.name, launch));
}

}  // namespace

Status cuModuleLoadDataEx(CUmod_st** module, const void* image, unsigned count, JitOption* options, void** values) {
  return call(__func__, [&](Machine& machine) {
    const int gpu = machine.gpu();
    machine.refuse_in_own_capture();
    try {
      auto code = std::make_shared<LoadedCode>(static_cast<const char*>(image));
      if (code->module.architecture() > machine.settings.architecture)
        fail(ErrorCode::kInvalidArgument, "the PTX is for sm_{}, which is newer", code->module.architecture());
      *module = machine.modules.add({gpu, std::move(code)});
    } catch (const Error& error) {
      write_log(error.what(), {options, count}, values);
      throw Refusal(Status::kInvalidPtx, error.what());
    }
  });
}

Status cuModuleUnload(CUmod_st* module) {
  return call(__func__, [&](Machine& machine) {
    require(machine.modules[module].gpu == machine.gpu(), kInvalidContext, "the module is of another context");
    module->code->is_unloaded = true;
    for (const auto& [name, function] : module->functions) machine.functions.remove(function);
    machine.modules.remove(module);
  });
}

Status cuModuleGetFunction(CUfunc_st** function, CUmod_st* module, const char* name) {
  return call(__func__, [&](Machine& machine) {
    require(machine.modules[module].gpu == machine.gpu(), kInvalidContext, "the module is of another context");
    const ptx::Signature* signature = module->code->module.signature(name);
    require(signature != nullptr, Status::kNotFound, "named symbol not found");
    const int64_t spare_bytes = kSharedBytesWithoutOptIn - signature->static_shared_bytes;
    require(spare_bytes >= 0 && signature->parameter_bytes <= kMostParameterBytes, Status::kInvalidPtx,
            "the kernel has too much static shared memory, or too many parameters");
    CUfunc_st*& handle = module->functions[name];
    if (handle == nullptr) handle = machine.functions.add({module->gpu, module->code, name, spare_bytes});
    *function = handle;
  });
}

Status cuFuncSetAttribute(CUfunc_st* function, FunctionAttribute attribute, int value) {
  return call(__func__, [&](Machine& machine) {
    const int64_t static_bytes = signature_of(machine.functions[function]).static_shared_bytes;
    require(attribute == FunctionAttribute::kMaxDynamicSharedBytes, Status::kInvalidValue, "unknown attribute");
    require(value >= 0 && static_bytes + value <= machine.shared_bytes(), Status::kInvalidValue,
            "the GPU has not that much shared memory");
    function->most_dynamic_shared_bytes = value;
  });
}

Status cuLaunchKernel(CUfunc_st* function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                      unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream_st* stream, void** parameters,
                      void** extra) {
  return call(__func__, [&](Machine& machine) {
    require(machine.functions[function].gpu == machine.gpu(), kInvalidContext, "the kernel is of another context");
    require(extra == nullptr, Status::kInvalidValue, "the test driver takes no extra options");
    const ptx::Launch launch{.grid = {grid_x, grid_y, grid_z},
                             .block = {block_x, block_y, block_z},
                             .dynamic_shared_bytes = shared_bytes,
                             .parameters = ptx::pack_parameters(signature_of(*function), parameters),
                             .seed = hash_combine(machine.settings.seed, ++machine.launches)};
    require_within_limits(*function, launch);
    Work work = [kernel = *function, launch, races = machine.settings.races != 0](Turn& turn) {
      run_kernel(kernel, launch, races, static_cast<Operation&>(turn));
      return true;
    };
    machine.submit(stream, {"kernel " + function->name, std::move(work), "a kernel"});
  });
}

}  // namespace stretto::test_gpu
