// Compiles, stores and loads programs.
#include "pjrt/program.h"

#include "compiler/pipeline.h"
#include "compiler/serialise.h"
#include "import/import.h"
#include "ir/builder.h"
#include "pjrt/api_table.h"
#include "pjrt/compile_options.h"
#include "runtime/thread_pool.h"

namespace stretto::pjrt {
namespace {

void add_ports(Ports& ports, const std::vector<Instruction*>& values, const std::vector<Annotations>& annotations) {
  for (size_t i = 0; i < values.size(); ++i) {
    ports.add(ArrayType::with_layout(values[i]->shape, annotations[i].layout_mode), annotations[i].memory_kind);
  }
}

bool are_row_major(const Ports& ports) {
  return std::all_of(ports.types.begin(), ports.types.end(), [](const auto& type) {
    return std::is_sorted(type->major_to_minor.begin(), type->major_to_minor.end());
  });
}

// Makes the program take and give its arrays as they lie in memory.
void transpose_ports(Module& module, const Program& program) {
  if (are_row_major(program.parameters) && are_row_major(program.results)) return;
  auto entry = std::make_unique<Computation>();
  entry->name = module.entry->name;
  Builder builder(*entry);
  Builder::Values arguments;
  for (const auto& type : program.parameters.types) {
    arguments.push_back(
        builder.transpose(entry->add_parameter(type->shape_in_memory()), inverse_permutation(type->major_to_minor)));
  }
  entry->results = entry->inline_copy(*module.entry, arguments);
  for (size_t i = 0; i < entry->results.size(); ++i) {
    entry->results[i] = builder.transpose(entry->results[i], program.results.types[i]->major_to_minor);
  }
  for (size_t i = 0; i < module.donated_parameters.size(); ++i) {
    int64_t& donor = module.donated_parameters[i];
    if (donor >= 0 && entry->parameters[donor]->shape != entry->results[i]->shape) donor = -1;
  }
  module.entry = std::move(entry);
}

ProgramHandle* load(Client& client, const StoredProgram& stored) {
  auto program = std::make_shared<Program>();
  program->source = stored.source;
  program->options = stored.options;
  program->flags = apply_compile_options(client.flags, stored.options);
  program->fingerprint = fmt::format("{:016x}", hash_combine(checksum(stored.source), checksum(stored.options)));
  program->device = client.device_list[0];

  Signature signature;
  Module module = import_bytecode(stored.source, &signature);
  add_ports(program->parameters, module.entry->parameters, signature.parameters);
  add_ports(program->results, module.entry->results, signature.results);
  for (int64_t i = 0; i < std::ssize(signature.parameters); ++i) {
    if (signature.parameters[i].is_donated) program->donated.push_back(i);
  }
  transpose_ports(module, *program);

  const Flags& flags = program->flags;
  const bool has_code = !stored.code.empty() && stored.target == describe_target(flags);
  program->loaded = std::make_shared<LoadedProgram>(compile(std::move(module), flags, has_code ? stored.code : ""),
                                                    flags.threads > 0 ? flags.threads : available_cores());
  return new ProgramHandle{std::move(program)};
}

struct Source : Header {
  Text code, format;
};

struct CompileArgs : Header {
  Client* client;
  const Source* source;
  Text options;
  ProgramHandle* handle;
};

void compile_source(CompileArgs& args) {
  if (view_of(args.source->format) != "mlir") {
    fail(ErrorCode::kUnimplemented, "Stretto compiles programs of format 'mlir', not '{}'",
         view_of(args.source->format));
  }
  args.handle = load(*args.client, {.source = view_of(args.source->code), .options = view_of(args.options)});
}

OwnedText store(const Program& program) {
  return OwnedText(
      serialise({program.source, program.options, describe_target(program.flags), program.executable().stored_code()}));
}

struct LoadArgs : Header {
  Client* client;
  Text bytes;
  ProgramHandle* handle;
  Text options;  // if any, they replace the stored ones
};

void load_stored(LoadArgs& args) {
  StoredProgram stored = deserialise(view_of(args.bytes));
  if (args.options.size > 0) stored.options = view_of(args.options);
  args.handle = load(*args.client, stored);
}

}  // namespace

void Ports::add(ArrayType type, std::string_view memory_kind) {
  const int64_t kind = memory_kind.empty() ? 0 : position_of(kMemoryKinds, memory_kind);
  if (kind < 0) fail(ErrorCode::kInvalidArgument, "Stretto has no memory of kind '{}'", memory_kind);
  memory_kinds.push_back(static_cast<int>(kind));
  kind_names.push_back(kMemoryKinds[kind].data());
  kind_name_sizes.push_back(kMemoryKinds[kind].size());
  type_numbers.push_back(pjrt_number_of(type.shape.type));
  all_dims.insert(all_dims.end(), type.shape.dims.begin(), type.shape.dims.end());
  ranks.push_back(type.shape.dims.size());
  layouts.push_back(types.emplace_back(std::make_shared<const ArrayType>(std::move(type))).get());
}

void add_program(ApiTable& api) {
  api[Slot::Client_Compile] = entry<compile_source>;
  api[Slot::Executable_Serialize] = entry_on([](ProgramHandle& handle) { return store(*handle.program); });
  api[Slot::Executable_DeserializeAndLoad] = entry<load_stored>;
  api[Slot::Executable_Destroy] = destroyer<ProgramHandle>();
  api[Slot::LoadedExecutable_Destroy] = destroyer<ProgramHandle>();
  api[Slot::LoadedExecutable_GetExecutable] =
      entry_on([](ProgramHandle& handle) { return new ProgramHandle{handle.program}; });
  api[Slot::LoadedExecutable_Delete] = entry_on([](ProgramHandle& handle) { handle.is_deleted = true; });
  api[Slot::LoadedExecutable_IsDeleted] = entry_on([](ProgramHandle& handle) { return handle.is_deleted.load(); });
}

}  // namespace stretto::pjrt
