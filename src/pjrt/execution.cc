// Checks a call's arguments, takes the donated ones, and hands the program to its devices.
#include "pjrt/api_table.h"
#include "pjrt/buffer.h"
#include "pjrt/program.h"
#include "pjrt/transfers.h"
#include "runtime/interrupts.h"

namespace stretto::pjrt {
namespace {

struct ExecuteOptions : Header {
  ChannelCallback** sends;  // by device
  ChannelCallback** receives;
  size_t send_count, receive_count;
  int launch_id;
  List<int64_t> not_donated;
};

struct ExecuteArgs : Header {
  ProgramHandle* handle;
  const ExecuteOptions* options;
  Buffer* const* const* arguments;  // by device, as the outputs are
  size_t device_count, argument_count;
  Buffer** const* results;
  EventHandle** done;    // may be null
  DeviceHandle* device;  // if not null, the one on which a program for one device is to run
};

List<ChannelCallback> callbacks_of(ChannelCallback** lists, size_t count, size_t device) {
  return {count > 0 ? lists[device] : nullptr, count};
}

Storage::Ref checked_argument(const Buffer& buffer, const ArrayType& expected, size_t position) {
  const ArrayType& given = *buffer.type();
  // A token may come as an empty array.
  if (!expected.shape.is_token() && given != expected) {
    fail(ErrorCode::kInvalidArgument, "argument {} is {}{}, but the program takes {}{}", position,
         to_string(given.shape), given.layout_text(), to_string(expected.shape), expected.layout_text());
  }
  Storage::Ref storage = buffer.storage_if_any();
  if (storage == nullptr) {
    fail(ErrorCode::kInvalidArgument, "Invalid buffer passed as argument {}: it has been deleted or donated", position);
  }
  return storage;
}

// The request of the call's device with that index.
LaunchRequest request_for(const Program& program, const ExecuteArgs& args, size_t device, Transfers& transfers) {
  const std::span<Buffer* const> buffers(args.arguments[device], args.argument_count);
  LaunchRequest launch = {program.loaded, {}, &transfers};
  launch.arguments.reserve(buffers.size());
  for (size_t i = 0; i < buffers.size(); ++i) {
    launch.arguments.push_back(checked_argument(*buffers[i], *program.parameters.types[i], i));
  }
  for (int64_t position : program.donated) {
    // The buffer and the launch are two holders; a third may be the same buffer again.
    if (!contains(args.options->not_donated, position) && launch.arguments[position].use_count() > 2 &&
        std::count(buffers.begin(), buffers.end(), buffers[position]) > 1) {
      fail(ErrorCode::kInvalidArgument, "argument {} is donated, and the same buffer is passed twice", position);
    }
  }
  return launch;
}

Transfers transfers_for(const ExecuteOptions& options, size_t device) {
  return {callbacks_of(options.sends, options.send_count, device),
          callbacks_of(options.receives, options.receive_count, device)};
}

void consume_donated(const Program& program, const ExecuteArgs& args) {
  for (int64_t position : program.donated) {
    if (contains(args.options->not_donated, position)) continue;
    for (size_t device = 0; device < args.device_count; ++device) args.arguments[device][position]->drop_storage();
  }
}

void hand_back(const Program& program, ExecuteArgs& args, size_t index, DeviceHandle& device, Launched launched) {
  for (size_t i = 0; i < launched.results.size(); ++i) {
    Memory& memory = device.memories[program.results.memory_kinds[i]];
    Storage::Ref& result = launched.results[i];
    if (result->residence() != memory.residence) result = copy_of(result, memory.residence);
    args.results[index][i] = new Buffer(program.results.types[i], memory, std::move(result));
  }
  if (args.done != nullptr) args.done[index] = handle_of(std::move(launched.done));
}

int64_t next_run() {
  static std::atomic<int64_t> runs = 0;
  return runs.fetch_add(1, std::memory_order_relaxed) + 1;
}

void execute_alone(const Program& program, ExecuteArgs& args) {
  DeviceHandle& device = args.device != nullptr ? *args.device : *program.devices[0];
  if (!device.is_addressable())
    fail(ErrorCode::kInvalidArgument, "device {} belongs to process {}", device.id, device.process);
  Transfers transfers = transfers_for(*args.options, 0);
  LaunchRequest launch = request_for(program, args, 0, transfers);
  launch.caller = {next_run(), device.local_id};
  consume_donated(program, args);
  hand_back(program, args, 0, device, device.runner->launch(std::move(launch)));
}

void execute_together(const Program& program, ExecuteArgs& args) {
  std::vector<Transfers> transfers;
  std::vector<LaunchRequest> launches;
  std::vector<Device*> runners;
  transfers.reserve(args.device_count);
  const int64_t run = next_run();
  for (size_t i = 0; i < args.device_count; ++i) {
    launches.push_back(request_for(program, args, i, transfers.emplace_back(transfers_for(*args.options, i))));
    launches.back().caller = {run, program.devices[i]->local_id};
    runners.push_back(program.devices[i]->runner.get());
  }
  consume_donated(program, args);
  std::vector<Launched> launched = Device::launch_together(*program.ensemble, runners, std::move(launches));
  for (size_t i = 0; i < launched.size(); ++i) hand_back(program, args, i, *program.devices[i], std::move(launched[i]));
}

// The call succeeds, so that Python raises KeyboardInterrupt where it returns. JAX keeps tokens for later calls.
void hand_back_failure(const Program& program, ExecuteArgs& args, const Error& error) {
  const auto failed = std::make_shared<Event>();
  failed->finish(error);
  for (size_t device = 0; device < args.device_count; ++device) {
    Launched launched;
    for (const auto& type : program.results.types) {
      const int64_t bytes = type->shape.bytes();
      launched.results.push_back(bytes == 0 ? std::make_shared<Storage>(0) : std::make_shared<Storage>(bytes, failed));
    }
    hand_back(program, args, device, *program.devices[device], std::move(launched));
  }
}

void execute(ExecuteArgs& args) {
  const Program& program = *args.handle->program;
  const size_t arity = program.parameters.types.size();
  if (args.handle->is_deleted) fail(ErrorCode::kInvalidArgument, "the executable has been deleted");
  if (args.device_count == 0 && program.devices.empty()) return;
  if (args.device_count != program.devices.size() || args.argument_count != arity) {
    fail(ErrorCode::kInvalidArgument, "the program takes {} arguments on each of {} devices, not {} on {}", arity,
         program.devices.size(), args.argument_count, args.device_count);
  }
  const uint64_t interrupts = interrupt_count();
  try {
    return program.ensemble == nullptr ? execute_alone(program, args) : execute_together(program, args);
  } catch (const Error& error) {
    if (!repeat_interrupt(interrupts)) throw;
    hand_back_failure(program, args, error);
  }
}

}  // namespace

void add_execution(ApiTable& api) { api[Slot::LoadedExecutable_Execute] = entry<execute>; }

}  // namespace stretto::pjrt
