// Checks a call's arguments, takes the donated ones, and hands the program to its device.
#include "pjrt/api_table.h"
#include "pjrt/buffer.h"
#include "pjrt/program.h"
#include "pjrt/transfers.h"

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
  EventHandle** done;  // may be null
};

List<ChannelCallback> first_list(ChannelCallback** lists, size_t count) {
  return {count > 0 ? lists[0] : nullptr, count};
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

void consume_donated(const Program& program, std::span<Buffer* const> buffers, const LaunchRequest& launch,
                     List<int64_t> not_donated) {
  for (int64_t position : program.donated) {
    // The buffer and the launch are two holders; a third may be the same buffer again.
    if (!contains(not_donated, position) && launch.arguments[position].use_count() > 2 &&
        std::count(buffers.begin(), buffers.end(), buffers[position]) > 1) {
      fail(ErrorCode::kInvalidArgument, "argument {} is donated, and the same buffer is passed twice", position);
    }
  }
  for (int64_t position : program.donated) {
    if (!contains(not_donated, position)) buffers[position]->drop_storage();
  }
}

void execute(ExecuteArgs& args) {
  const Program& program = *args.handle->program;
  const size_t arity = program.parameters.types.size();
  if (args.handle->is_deleted) fail(ErrorCode::kInvalidArgument, "the executable has been deleted");
  if (args.device_count != 1 || args.argument_count != arity) {
    fail(ErrorCode::kInvalidArgument, "the program takes {} arguments on one device, not {} on {}", arity,
         args.argument_count, args.device_count);
  }
  const ExecuteOptions& options = *args.options;
  const std::span<Buffer* const> buffers(args.arguments[0], arity);
  Transfers transfers(first_list(options.sends, options.send_count),
                      first_list(options.receives, options.receive_count));
  LaunchRequest launch = {program.loaded, {}, &transfers};
  launch.arguments.reserve(arity);
  for (size_t i = 0; i < arity; ++i) {
    launch.arguments.push_back(checked_argument(*buffers[i], *program.parameters.types[i], i));
  }
  consume_donated(program, buffers, launch, options.not_donated);

  Launched launched = program.device->runner.launch(std::move(launch));
  for (size_t i = 0; i < launched.results.size(); ++i) {
    args.results[0][i] = new Buffer(program.results.types[i], program.device->memories[program.results.memory_kinds[i]],
                                    std::move(launched.results[i]));
  }
  if (args.done != nullptr) args.done[0] = handle_of(std::move(launched.done));
}

}  // namespace

void add_execution(ApiTable& api) { api[Slot::LoadedExecutable_Execute] = entry<execute>; }

}  // namespace stretto::pjrt
