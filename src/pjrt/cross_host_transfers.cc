// The extension by which jax.device_put moves an array to another process. A GPU's goes through the hosts.
#include "comm/obligation.h"
#include "pjrt/api_table.h"
#include "pjrt/buffer.h"
#include "runtime/strided_copy.h"

namespace stretto::pjrt {
namespace {

// It goes ahead of the array, or in its place if the array could not be computed.
struct Status {
  int32_t code = 0;
  char message[508] = {};
};

// One array on its way. Its operations' completions hold it.
struct Passage {
  Passage(const Client& client, const DeviceHandle& remote, int64_t key)
      : transport(client.fabric->transport()), peer(remote.process), tag(hash_combine(0x6465766963655f70, key)) {
    if (remote.is_addressable()) fail(ErrorCode::kInvalidArgument, "device {} is this process's own", remote.id);
  }

  std::shared_ptr<Transport> transport;
  int peer;
  uint64_t tag;
  Status status;
  Storage::Ref storage;
  std::shared_ptr<Event> done = std::make_shared<Event>();
  Obligation obligation;
};

Transport::Completion finishing(const std::shared_ptr<Passage>& passage) {
  return [passage](const std::exception_ptr& failure) {
    Outcome outcome;
    try {
      if (failure) std::rethrow_exception(failure);
    } catch (const std::exception&) {
      outcome = current_error();
    }
    passage->done->finish(std::move(outcome));
  };
}

// The receiver is not told the layout.
Storage::Ref row_major(const Storage::Ref& storage, const ArrayType& type) {
  const ArrayType wanted = ArrayType::row_major(type.shape);
  if (type == wanted) return storage;
  auto copy = std::make_shared<Storage>(storage->size());
  copy_strided(type.shape.dims, byte_width(type.shape.type), storage->data(), type.byte_strides(), copy->data(),
               wanted.byte_strides());
  return copy;
}

void send_written(const std::shared_ptr<Passage>& passage, const ArrayType& type, Outcome outcome) {
  try {
    if (!outcome) passage->storage = row_major(held_by(nullptr, passage->storage), type);
  } catch (const std::exception&) {
    outcome = current_error();
  }
  if (outcome) {
    passage->status.code = static_cast<int32_t>(outcome->code());
    std::string_view(outcome->what()).copy(passage->status.message, sizeof passage->status.message - 1);
  }
  Transport& transport = *passage->transport;
  transport.send(passage->peer, passage->tag, std::as_bytes(std::span(&passage->status, 1)),
                 [passage](const std::exception_ptr&) {});
  if (outcome) return passage->done->finish(outcome);
  transport.send(passage->peer, passage->tag, std::span(passage->storage->data(), passage->storage->size()),
                 finishing(passage));
}

struct SendArgs : Header {
  Client* client;
  size_t count;
  Buffer* const* buffers;
  const int32_t* devices;
  const int64_t* keys;
  EventHandle** sent;
};

void send_buffers(SendArgs& args) {
  for (size_t i = 0; i < args.count; ++i) {
    auto passage = std::make_shared<Passage>(*args.client, args.client->device(args.devices[i]), args.keys[i]);
    const Storage::Ref storage = passage->storage = args.buffers[i]->storage();
    args.sent[i] = handle_of(passage->done);
    storage->on_written_for_copy({}, [passage, type = args.buffers[i]->type()](const Outcome& outcome) {
      send_written(passage, *type, outcome);
    });
  }
}

void receive_after_status(const std::shared_ptr<Passage>& passage, const std::exception_ptr& failure) {
  if (failure) return finishing(passage)(failure);
  Status& status = passage->status;
  if (status.code != 0) {
    status.message[sizeof status.message - 1] = '\0';
    return passage->done->finish(
        Error(ErrorCode::kAborted, fmt::format("in process {}: {}", passage->peer, +status.message)));
  }
  passage->transport->receive(passage->peer, passage->tag,
                              std::span(passage->storage->data(), passage->storage->size()), finishing(passage));
}

struct ReceiveArgs : Header {
  Client* client;
  size_t count;
  const size_t* ranks;
  const int64_t* const* dims;
  const int* types;
  void* layouts;
  DeviceHandle* device;
  const int32_t* sources;
  const int64_t* keys;
  Buffer** buffers;
};

void receive_buffers(ReceiveArgs& args) {
  for (size_t i = 0; i < args.count; ++i) {
    const Shape shape = {element_type_of(args.types[i]), Dims(args.dims[i], args.dims[i] + args.ranks[i])};
    auto passage = std::make_shared<Passage>(*args.client, args.client->device(args.sources[i]), args.keys[i]);
    passage->storage = std::make_shared<Storage>(shape.bytes(), passage->done);
    passage->storage->place();
    Memory& memory = args.device->memories[0];
    args.buffers[i] =
        new Buffer(std::make_shared<const ArrayType>(ArrayType::row_major(shape)), memory,
                   memory.residence == Residence() ? passage->storage : copy_of(passage->storage, memory.residence));
    passage->transport->receive(
        passage->peer, passage->tag, std::as_writable_bytes(std::span(&passage->status, 1)),
        [passage](const std::exception_ptr& failure) { receive_after_status(passage, failure); });
  }
}

// JAX turns to these only if the two above are not implemented.
void by_descriptor(Header& /*args*/) { fail(ErrorCode::kUnimplemented, "Stretto's transfers go by key"); }

struct CrossHostTransfers {
  Extension base = {sizeof(CrossHostTransfers), Extension::kCrossHostTransfers};
  Entry make_receive_buffers = entry<by_descriptor>;
  Entry copy_to_remote_device = entry<by_descriptor>;
  Entry receive = entry<receive_buffers>;
  Entry send = entry<send_buffers>;
};

}  // namespace

void add_cross_host_transfers(ApiTable& api) {
  static CrossHostTransfers extension;
  api.add(extension.base);
}

}  // namespace stretto::pjrt
