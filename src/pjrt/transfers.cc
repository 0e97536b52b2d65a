#include "pjrt/transfers.h"

#include <cstring>

#include "pjrt/api_table.h"
#include "runtime/memory.h"

namespace stretto::pjrt {
namespace {

struct Chunk {
  void* data;
  size_t size;
  void (*deleter)(void* data, void* owner);
  void* owner;
};

// Where the host writes what a receive gives.
struct Stream {
  std::byte* target;
  int64_t total_bytes;
  int64_t written_bytes = 0;
  std::shared_ptr<Event> closed = std::make_shared<Event>();
};

using MakeFailure = Failure* (*)(ErrorCode code, const char* message, size_t size);
using SendFunction = Failure* (*)(Chunk* chunk, MakeFailure* make_failure, size_t total_bytes, bool is_last,
                                  void* user);
using ReceiveFunction = void (*)(Stream* stream, void* user);

const ChannelCallback& callback_for(const Instruction& instruction, List<ChannelCallback> callbacks) {
  for (const ChannelCallback& callback : callbacks) {
    if (callback.channel == instruction.get<Channel>().id) return callback;
  }
  fail(ErrorCode::kInvalidArgument, "{}: the call has no callback for channel {}", describe(instruction),
       instruction.get<Channel>().id);
}

void send(const ChannelCallback& callback, const void* data, int64_t bytes) {
  // The host keeps each operand until the last has come, and by then the program may have reused its memory.
  auto* copy = new Block(bytes);
  if (bytes > 0) std::memcpy(copy->data(), data, bytes);
  Chunk chunk = {copy->data(), static_cast<size_t>(bytes),
                 [](void*, void* owner) { delete static_cast<Block*>(owner); }, copy};
  MakeFailure make_failure = [](ErrorCode code, const char* message, size_t size) {
    return new Failure({code, std::string(message, size)});
  };
  const std::unique_ptr<Failure> failure(
      reinterpret_cast<SendFunction>(callback.function)(&chunk, &make_failure, bytes, true, callback.user));
  if (failure != nullptr) throw Error(failure->error);
}

void receive(const ChannelCallback& callback, void* data, int64_t bytes) {
  auto* stream = new Stream{static_cast<std::byte*>(data), bytes};
  const std::shared_ptr<Event> closed = stream->closed;
  reinterpret_cast<ReceiveFunction>(callback.function)(stream, callback.user);
  if (const Outcome& failure = closed->wait()) throw Error(*failure);
}

struct AddChunkArgs : Header {
  Stream* stream;
  Chunk* chunk;
  EventHandle* done;
};

// A wrong size is reported when the stream closes, since the caller would abort if this failed.
void add_chunk(AddChunkArgs& args) {
  Stream& stream = *args.stream;
  const Chunk& chunk = *args.chunk;
  const auto size = static_cast<int64_t>(chunk.size);
  if (size > 0 && stream.written_bytes + size <= stream.total_bytes) {
    std::memcpy(stream.target + stream.written_bytes, chunk.data, size);
  }
  stream.written_bytes += size;
  chunk.deleter(chunk.data, chunk.owner);
  args.done = handle_of(nullptr);
}

void close(std::unique_ptr<Stream> stream) {
  Outcome outcome;
  if (stream->written_bytes != stream->total_bytes) {
    outcome = Error(ErrorCode::kInvalidArgument, fmt::format("a callback gave {} bytes where the program takes {}",
                                                             stream->written_bytes, stream->total_bytes));
  }
  stream->closed->finish(std::move(outcome));
}

}  // namespace

void Transfers::call(const Instruction& instruction, std::span<void* const> operands, std::span<void* const> results) {
  const FloatModeScope mode(callers_mode_);
  const bool is_send = instruction.is(Opcode::kSend);
  if ((is_send ? operands : results).size() != 2) {
    fail(ErrorCode::kUnimplemented, "{}: a transfer to or from the host carries one array", describe(instruction));
  }
  if (is_send) {
    send(callback_for(instruction, sends_), operands[0], instruction.operands[0]->shape.bytes());
  } else {
    receive(callback_for(instruction, receives_), results[0], instruction.shape.result(0).bytes());
  }
}

void add_transfers(ApiTable& api) {
  api[Slot::CopyToDeviceStream_Destroy] = entry_on([](Stream& stream) { close(std::unique_ptr<Stream>(&stream)); });
  api[Slot::CopyToDeviceStream_AddChunk] = entry<add_chunk>;
  api[Slot::CopyToDeviceStream_TotalBytes] = entry_on([](Stream& stream) { return stream.total_bytes; });
  api[Slot::CopyToDeviceStream_GranuleSize] = entry_on([](Stream&) { return int64_t{1}; });
  api[Slot::CopyToDeviceStream_CurrentBytes] = entry_on([](Stream& stream) { return stream.written_bytes; });
}

}  // namespace stretto::pjrt
