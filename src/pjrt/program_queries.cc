// What JAX asks about a compiled program.
#include "ir/hlo_proto.h"
#include "ir/operation_counts.h"
#include "pjrt/api_table.h"
#include "pjrt/device_options.h"
#include "pjrt/program.h"

namespace stretto::pjrt {
namespace {

struct ResultDims {
  size_t count;
  const int64_t* dims;
  const size_t* ranks;
};

Texts memory_kinds(const Ports& ports) {
  return {ports.types.size(), ports.kind_names.data(), ports.kind_name_sizes.data()};
}

Texts shardings_of(const Ports& ports) {
  return {ports.types.size(), ports.sharding_starts.data(), ports.sharding_sizes.data()};
}

// The caller wants one even for a program without results. An empty OpSharding means replicated.
Texts result_shardings(const Ports& results) {
  static constexpr const char* kStart = "";
  static constexpr size_t kSize = 0;
  return results.types.empty() ? Texts{1, &kStart, &kSize} : shardings_of(results);
}

struct ShardingsExtension {
  Extension base = {sizeof(ShardingsExtension), Extension::kShardings};
  Entry of_parameters = entry_on([](ProgramHandle& handle) { return shardings_of(handle.program->parameters); });
  Entry of_results = entry_on([](ProgramHandle& handle) { return result_shardings(handle.program->results); });
};

int64_t total_bytes(const Ports& ports) {
  int64_t total = 0;
  for (const auto& type : ports.types) total += type->shape.bytes();
  return total;
}

struct MemoryAnalysis {
  int64_t code, arguments, results, aliased, temporaries;
  int64_t on_host[5];
  int64_t peak, total;
};

MemoryAnalysis analyse_memory(const Program& program) {
  const ExecutableStats stats = program.executable().stats();
  MemoryAnalysis analysis = {stats.code_bytes, total_bytes(program.parameters), total_bytes(program.results), 0,
                             stats.temporary_bytes};
  for (int64_t donor : program.executable().module().donated_parameters) {
    if (donor >= 0) analysis.aliased += program.parameters.types[donor]->shape.bytes();
  }
  analysis.peak = analysis.total = analysis.arguments + analysis.results - analysis.aliased + analysis.temporaries;
  return analysis;
}

struct Costs {
  size_t count;
  const NamedValue* costs;
};

Costs analyse_costs(ProgramHandle& handle) {
  std::call_once(handle.costs_counted, [&] {
    auto add = [&](std::string_view name, double value) {
      handle.costs.push_back(
          {.name = text_of(name), .kind = NamedValue::kFloat, .value = {.number = static_cast<float>(value)}});
    };
    const OperationCounts counts = count_operations(handle.program->executable().module());
    add("flops", counts.flops);
    add("transcendentals", counts.transcendentals);
    add("bytes accessed", counts.bytes_accessed);
  });
  return {handle.costs.size(), handle.costs.data()};
}

struct ProgramText : Header {
  char* code;  // null to ask for the size
  size_t size;
  Text format;
};

struct ProgramTextArgs : Header {
  ProgramHandle* handle;
  ProgramText* text;
};

void optimised_program(ProgramTextArgs& args) {
  const std::string proto = hlo_proto_with_config(args.handle->program->executable().module());
  ProgramText& text = *args.text;
  text.format = text_of("hlo_with_config");
  if (text.code != nullptr && proto.copy(text.code, text.size) < proto.size())
    fail(ErrorCode::kInvalidArgument, "a program of {} bytes does not fit in {} bytes", proto.size(), text.size);
  text.size = proto.size();
}

}  // namespace

void add_program_queries(ApiTable& api) {
  const Entry fingerprint = entry_on([](ProgramHandle& handle) { return text_of(handle.program->fingerprint); });
  api[Slot::Executable_Name] =
      entry_on([](ProgramHandle& handle) { return text_of(handle.program->executable().module().name); });
  api[Slot::Executable_NumReplicas] = entry_on([](ProgramHandle& handle) { return handle.program->grid.replicas; });
  api[Slot::Executable_NumPartitions] = entry_on([](ProgramHandle& handle) { return handle.program->grid.partitions; });
  api[Slot::Executable_Fingerprint] = fingerprint;
  api[Slot::LoadedExecutable_Fingerprint] = fingerprint;
  api[Slot::Executable_GetCompileOptions] =
      entry_on([](ProgramHandle& handle) { return OwnedText(handle.program->options); });

  api[Slot::LoadedExecutable_AddressableDevices] =
      entry_on([](ProgramHandle& handle) { return list_of(handle.program->devices); });
  api[Slot::LoadedExecutable_AddressableDeviceLogicalIds] =
      entry_on([](ProgramHandle& handle) { return list_of(handle.program->logical_ids); });
  api[Slot::LoadedExecutable_GetDeviceAssignment] = entry_on([](ProgramHandle& handle) {
    return OwnedText(assignment_proto(handle.program->grid, handle.program->device_ids));
  });

  api[Slot::Executable_NumOutputs] =
      entry_on([](ProgramHandle& handle) { return handle.program->results.types.size(); });
  api[Slot::Executable_OutputElementTypes] =
      entry_on([](ProgramHandle& handle) { return list_of(handle.program->results.type_numbers); });
  api[Slot::Executable_OutputDimensions] = entry_on([](ProgramHandle& handle) {
    const Ports& results = handle.program->results;
    return ResultDims{results.types.size(), results.all_dims.data(), results.ranks.data()};
  });
  api[Slot::Executable_ParameterMemoryKinds] =
      entry_on([](ProgramHandle& handle) { return memory_kinds(handle.program->parameters); });
  api[Slot::Executable_OutputMemoryKinds] =
      entry_on([](ProgramHandle& handle) { return memory_kinds(handle.program->results); });

  api[Slot::Executable_SizeOfGeneratedCodeInBytes] =
      entry_on([](ProgramHandle& handle) { return handle.program->executable().stats().code_bytes; });
  api[Slot::Executable_GetCompiledMemoryStats] =
      entry_on([](ProgramHandle& handle) { return analyse_memory(*handle.program); });

  api[Slot::Executable_GetCostAnalysis] = entry_on([](ProgramHandle& handle) { return analyse_costs(handle); });
  api[Slot::Executable_OptimizedProgram] = entry<optimised_program>;

  static ShardingsExtension shardings;
  api.add(shardings.base);
}

}  // namespace stretto::pjrt
