// Compiles, stores and loads programs.
#include "pjrt/program.h"

#include <unordered_set>

#include "base/cancellation.h"
#include "compiler/pipeline.h"
#include "compiler/serialise.h"
#include "import/import.h"
#include "pjrt/api_table.h"
#include "pjrt/compile_options.h"
#include "pjrt/custom_partitioning.h"
#include "pjrt/device_options.h"
#include "runtime/interrupts.h"
#include "runtime/thread_pool.h"

namespace stretto::pjrt {
namespace {

// Gives the process of each device, or nothing if this one has them all.
Dims assign_devices(Program& program, const Client& client, const DeviceOptions& options) {
  program.grid = options.grid;
  program.device_ids = options.ids.empty() ? count_to(options.grid.count()) : options.ids;
  if (options.ids.empty() && options.grid.count() == 1) program.device_ids = {client.addressable_devices[0]->id};
  Dims processes;
  std::vector<bool> is_taken(client.devices.size());
  for (int64_t id : program.device_ids) {
    DeviceHandle& device = client.device(id);
    if (is_taken[id]) fail(ErrorCode::kInvalidArgument, "the device assignment names device {} twice", id);
    is_taken[id] = true;
    if (device.is_addressable()) {
      const auto [replica, partition] = std::div(std::ssize(processes), options.grid.partitions);
      program.devices.push_back(&device);
      program.logical_ids.push_back({static_cast<int>(replica), static_cast<int>(partition)});
    }
    processes.push_back(device.process);
  }
  return program.devices.size() == processes.size() ? Dims{} : processes;
}

// JAX offers arguments before it knows the size of the results' shards. One that fits no result stays the caller's.
Dims consumed_parameters(const Computation& entry, const Signature& signature) {
  std::unordered_set<int64_t> result_sizes;
  for (const Instruction* result : entry.results) result_sizes.insert(result->shape.bytes());
  Dims consumed;
  for (int64_t i = 0; i < std::ssize(signature.parameters); ++i) {
    if (signature.parameters[i].is_donated && result_sizes.contains(entry.parameters[i]->shape.bytes()))
      consumed.push_back(i);
  }
  return consumed;
}

std::shared_ptr<Program> make_program(Client& client, const StoredProgram& stored) {
  auto program = std::make_shared<Program>();
  program->options = canonical_options(stored.options);
  const Flags& flags = program->flags = apply_compile_options(client.flags, program->options);
  if (flags.uses_gpus() && !client.has_gpus()) {
    fail(
        ErrorCode::kInvalidArgument,
        "a program for CUDA needs devices that are GPUs: put --stretto_device=cuda in STRETTO_FLAGS before JAX starts");
  }
  program->fingerprint = fmt::format("{:016x}", hash_combine(checksum(stored.source), checksum(program->options)));

  const DeviceOptions options = read_device_options(stored.options);
  Signature signature;
  AnsweredSource source(stored.source);
  Module module = import_bytecode(source.bytecode, &signature, options.grid);
  const Dims processes = assign_devices(*program, client, options);
  const int64_t device_count = options.grid.count();
  if (device_count > 1) module.distribution.hosts = processes;
  fix_port_shardings(module, options);
  if (options.grid.needs_partitioning()) apply_custom_partitioning(module, flags, source);
  program->source = source.bytes();
  choose_layouts(module, signature);
  transpose_ports(module, signature);
  const uint64_t shared_fingerprint = device_count > 1 ? program_fingerprint(module) : 0;

  const std::string_view code = stored.target == describe_target(flags) ? stored.code : "";
  program->loaded =
      std::make_shared<LoadedProgram>(compile(std::move(module), flags, code),
                                      flags.threads > 0 ? flags.threads : available_cores(), flags.uses_gpus());
  const Module& compiled = program->executable().module();
  if (device_count > 1 && !program->devices.empty()) {
    program->ensemble = client.fabric->connect(compiled, {program->device_ids, processes}, shared_fingerprint, flags);
  }
  program->parameters = {compiled.entry->parameters, compiled.distribution.parameters, device_count,
                         signature.parameters};
  program->results = {compiled.entry->results, compiled.distribution.results, device_count, signature.results};
  program->donated = consumed_parameters(*compiled.entry, signature);
  return program;
}

// A pass may have passed over the cancellation's error, or reworded it.
ProgramHandle* load(Client& client, const StoredProgram& stored) {
  const Cancellable compiling;
  const InterruptibleCompile interruptible;
  std::shared_ptr<Program> program;
  try {
    program = make_program(client, stored);
  } catch (const Error&) {
    compiling.check();
    throw;
  }
  compiling.check();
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
