#include "pjrt/buffer.h"

#include "pjrt/api_table.h"
#include "pjrt/gpu_views.h"
#include "runtime/strided_copy.h"

namespace stretto::pjrt {
namespace {

// The host may leave anything in the spare bits of a type narrower than a byte.
bool has_spare_bits(ElementType type) { return type != ElementType::kPred && bit_width(type) % 8 != 0; }

void clear_spare_bits(ElementType type, const Storage& storage) {
  const auto mask = static_cast<std::byte>((1 << bit_width(type)) - 1);
  for (std::byte& element : std::span(storage.data(), storage.size())) element &= mask;
}

bool same_strides(const Dims& dims, const Dims& a, const Dims& b) {
  for (size_t i = 0; i < dims.size(); ++i) {
    if (dims[i] > 1 && a[i] != b[i]) return false;
  }
  return true;
}

Memory& addressable(Memory& memory) {
  if (!memory.device->is_addressable()) {
    fail(ErrorCode::kInvalidArgument, "device {} belongs to process {}", memory.device->id, memory.device->process);
  }
  return memory;
}

struct FromHostArgs : Header {
  enum Promise : int { kOnlyDuringCall, kUntilTransferred, kNeverChanges };

  Client* client;
  const std::byte* data;
  int type;
  List<int64_t> dims, byte_strides;
  Promise promise;
  DeviceHandle* device;
  Memory* memory;
  const Layout* layout;
  EventHandle* done_with_host;
  Buffer* buffer;
};

void from_host(FromHostArgs& args) {
  Memory& memory = addressable(args.memory != nullptr ? *args.memory : args.device->memories[0]);
  const Shape shape = {element_type_of(args.type), Dims(args.dims.begin(), args.dims.end())};
  if (args.byte_strides.size != 0 && args.byte_strides.size != args.dims.size)
    fail(ErrorCode::kInvalidArgument, "there are {} strides for {}", args.byte_strides.size, to_string(shape));
  auto type = std::make_shared<const ArrayType>(array_type(shape, args.layout));
  const Dims strides = type->byte_strides();
  const Dims host_strides = args.byte_strides.size > 0 ? Dims(args.byte_strides.begin(), args.byte_strides.end())
                                                       : ArrayType::row_major(shape).byte_strides();
  const bool is_as_stored = same_strides(shape.dims, strides, host_strides) && !has_spare_bits(shape.type);
  const bool borrows = args.promise == FromHostArgs::kNeverChanges && shape.bytes() > 0 && is_as_stored &&
                       reinterpret_cast<uintptr_t>(args.data) % Block::kAlignment == 0 &&
                       memory.residence == Residence();
  Accelerator* holder = memory.residence.holder();
  Storage::Ref storage;
  std::shared_ptr<Event> released;
  if (borrows) {
    released = std::make_shared<Event>();
    storage = std::make_shared<Storage>(shape.bytes(), args.data, [released] { released->finish({}); });
  } else if (holder != nullptr && is_as_stored) {
    storage = std::make_shared<Storage>(shape.bytes(), memory.residence);
    holder->upload(storage->data(), args.data, shape.bytes());
  } else {
    storage = std::make_shared<Storage>(shape.bytes(), holder == nullptr ? memory.residence : Residence());
    copy_strided(shape.dims, byte_width(shape.type), args.data, host_strides, storage->data(), strides);
    if (has_spare_bits(shape.type)) clear_spare_bits(shape.type, *storage);
    storage = held_by(holder, std::move(storage));
  }
  args.buffer = new Buffer(std::move(type), memory, std::move(storage));
  args.done_with_host = handle_of(std::move(released));
}

struct ToHostArgs : Header {
  Buffer* buffer;
  const Layout* layout;
  std::byte* target;  // null to ask for the size
  size_t size;
  EventHandle* done;
};

void copy_to_host(const Storage::Ref& storage, const ArrayType& type, std::byte* target, const Dims& host_strides) {
  const Shape& shape = type.shape;
  const Dims strides = type.byte_strides();
  Accelerator* holder = storage->residence().holder();
  if (holder != nullptr && same_strides(shape.dims, strides, host_strides)) {
    return holder->download(target, storage->data(), shape.bytes());
  }
  copy_strided(shape.dims, byte_width(shape.type), held_by(nullptr, storage)->data(), strides, target, host_strides);
}

void to_host(ToHostArgs& args) {
  const std::shared_ptr<const ArrayType> type = args.buffer->type();
  const auto bytes = static_cast<size_t>(type->shape.bytes());
  if (args.target == nullptr) {
    args.size = bytes;
    args.done = nullptr;
    return;
  }
  if (args.size < bytes)
    fail(ErrorCode::kInvalidArgument, "{} does not fit in {} bytes", to_string(type->shape), args.size);
  const Dims host_strides = (args.layout != nullptr ? array_type(type->shape, args.layout) : *type).byte_strides();
  const Storage::Ref storage = args.buffer->storage();
  auto done = std::make_shared<Event>();
  storage->on_written_for_copy({}, [=, target = args.target](Outcome outcome) {
    try {
      if (!outcome) copy_to_host(storage, *type, target, host_strides);
    } catch (const std::exception&) {
      outcome = current_error();
    }
    done->finish(std::move(outcome));
  });
  args.done = handle_of(done);
}

struct CopyArgs : Header {
  Buffer* buffer;
  Memory* memory;
  Buffer* copy;
};

void copy_to_memory(CopyArgs& args) {
  Memory& memory = addressable(*args.memory);
  args.copy = new Buffer(args.buffer->type(), memory, copy_of(args.buffer->storage(), memory.residence));
}

std::byte* address_of(const Buffer& buffer) {
  const Storage::Ref storage = buffer.storage();
  // Whoever takes an address for a GPU to use cannot order that work after Stretto's.
  if (storage->data() == nullptr || storage->residence().accelerator != nullptr) storage->wait();
  note_addressed(storage);
  return storage->data();
}

EventHandle* ready_event(const Buffer& buffer) {
  try {
    return handle_of(buffer.storage()->written());
  } catch (const Error& error) {
    // The caller would abort if this function itself failed.
    auto failed = std::make_shared<Event>();
    failed->finish(error);
    return handle_of(failed);
  }
}

}  // namespace

ArrayType array_type(const Shape& shape, const Layout* layout) {
  if (layout == nullptr) return ArrayType::row_major(shape);
  if (layout->is_strided || layout->tiles > 0) {
    fail(ErrorCode::kUnimplemented, "Stretto's layouts only order dimensions; they have no tiles or strides");
  }
  return ArrayType::with_layout(shape, Dims(layout->minor_to_major.begin(), layout->minor_to_major.end()));
}

Storage::Ref Buffer::storage_if_any() const {
  std::lock_guard lock(mutex_);
  return storage_;
}

Storage::Ref Buffer::storage() const {
  Storage::Ref storage = storage_if_any();
  if (storage == nullptr) fail(ErrorCode::kInvalidArgument, "Buffer has been deleted or donated.");
  return storage;
}

void Buffer::drop_storage() {
  Storage::Ref last;  // freed outside the lock
  std::lock_guard lock(mutex_);
  last.swap(storage_);
}

void Buffer::add_view() {
  Storage::Ref viewed = storage();
  std::lock_guard lock(mutex_);
  views_.push_back(std::move(viewed));
}

void Buffer::remove_view() {
  Storage::Ref last;  // freed outside the lock
  std::lock_guard lock(mutex_);
  if (views_.empty()) fail(ErrorCode::kInvalidArgument, "the buffer has no external reference to drop");
  last.swap(views_.back());
  views_.pop_back();
}

void add_buffer(ApiTable& api) {
  const Entry dims = entry_on([](Buffer& buffer) { return list_of(buffer.type()->shape.dims); });
  const Entry address = entry_on([](Buffer& buffer) { return address_of(buffer); });
  api[Slot::Client_BufferFromHostBuffer] = entry<from_host>;
  api[Slot::Buffer_Destroy] = destroyer<Buffer>();
  api[Slot::Buffer_ElementType] = entry_on([](Buffer& buffer) { return pjrt_number_of(buffer.type()->shape.type); });
  api[Slot::Buffer_Dimensions] = dims;
  api[Slot::Buffer_UnpaddedDimensions] = dims;
  api[Slot::Buffer_DynamicDimensionIndices] = entry_on([](Buffer&) { return List<size_t>(); });
  api[Slot::Buffer_OnDeviceSizeInBytes] = entry_on([](Buffer& buffer) { return buffer.type()->shape.bytes(); });
  api[Slot::Buffer_Device] = entry_on([](Buffer& buffer) { return buffer.memory().device; });
  api[Slot::Buffer_Memory] = entry_on([](Buffer& buffer) { return &buffer.memory(); });
  api[Slot::Buffer_Delete] = entry_on([](Buffer& buffer) { buffer.drop_storage(); });
  api[Slot::Buffer_IsDeleted] = entry_on([](Buffer& buffer) { return buffer.storage_if_any() == nullptr; });
  // NumPy copies a pinned array, since the child of a fork does not have the arena.
  api[Slot::Buffer_IsOnCpu] = entry_on([](Buffer& buffer) { return buffer.memory().residence == Residence(); });
  api[Slot::Buffer_ReadyEvent] = entry_on([](Buffer& buffer) { return ready_event(buffer); });
  api[Slot::Buffer_ToHostBuffer] = entry<to_host>;
  api[Slot::Buffer_CopyToMemory] = entry<copy_to_memory>;
  api[Slot::Buffer_UnsafePointer] = address;
  api[Slot::Buffer_OpaqueDeviceMemoryDataPointer] = address;
  api[Slot::Buffer_IncreaseExternalReferenceCount] = entry_on([](Buffer& buffer) { buffer.add_view(); });
  api[Slot::Buffer_DecreaseExternalReferenceCount] = entry_on([](Buffer& buffer) { buffer.remove_view(); });
}

}  // namespace stretto::pjrt
