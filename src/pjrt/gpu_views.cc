#include "pjrt/gpu_views.h"

#include "pjrt/api_table.h"
#include "pjrt/buffer.h"

namespace stretto::pjrt {
namespace {

thread_local std::weak_ptr<Storage> last_addressed;

// The other library makes it wait for the work that writes the array.
cuda::Stream& import_stream(DeviceHandle& device) {
  if (device.gpu == nullptr) fail(ErrorCode::kUnimplemented, "only a GPU of this process has streams");
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  if (device.import_stream == nullptr) device.import_stream = std::make_unique<cuda::Stream>(*device.gpu);
  return *device.import_stream;
}

struct ViewArgs : Header {
  Client* client;
  std::byte* data;
  List<int64_t> dims;
  int type;
  const Layout* layout;
  DeviceHandle* device;
  void (*on_delete)(void* data, void* user);
  void* user;
  intptr_t stream;
  Buffer* buffer;
  Memory* memory;
};

void create_view(ViewArgs& args) {
  Memory& memory = *args.memory;
  const Shape shape = {element_type_of(args.type), Dims(args.dims.begin(), args.dims.end())};
  auto type = std::make_shared<const ArrayType>(array_type(shape, args.layout));
  import_stream(*memory.device).finish();
  // Kernels count on the alignment of Stretto's own arrays. The caller keeps the array if this fails.
  Storage::Ref storage;
  const auto release = [on_delete = args.on_delete, data = args.data, user = args.user] {
    if (on_delete != nullptr) on_delete(data, user);
  };
  if (shape.bytes() > 0 && reinterpret_cast<uintptr_t>(args.data) % Block::kAlignment == 0) {
    storage = std::make_shared<Storage>(shape.bytes(), args.data, release, memory.residence);
  } else {
    storage = std::make_shared<Storage>(shape.bytes(), memory.residence);
    if (shape.bytes() > 0) storage->fill_from(Storage(shape.bytes(), args.data, nullptr, memory.residence));
    release();
  }
  args.buffer = new Buffer(std::move(type), memory, std::move(storage));
}

// This extension's arguments have no chain of extensions.
struct StreamArgs {
  size_t struct_size;
  DeviceHandle* device;
  CUstream_st* stream;
};

void get_stream(StreamArgs& args) { args.stream = import_stream(*args.device).handle(); }

struct WaitArgs {
  size_t struct_size;
  intptr_t stream;
  Buffer* buffer;
};

// What is written is there for every stream.
void wait_until_written(WaitArgs& args) { args.buffer->storage()->wait(); }

struct Streams {
  Extension base = {sizeof(Streams), Extension::kStreams};
  Entry get = entry<get_stream>;
  Entry wait = entry<wait_until_written>;
};

}  // namespace

void note_addressed(const Storage::Ref& storage) { last_addressed = storage; }

Storage::Ref* hold_addressed() { return new Storage::Ref(last_addressed.lock()); }

void let_go(Storage::Ref* held) { delete held; }

void add_gpu_views(ApiTable& api) {
  api[Slot::Client_CreateViewOfDeviceBuffer] = entry<create_view>;
  static Streams extension;
  api.add(extension.base);
}

}  // namespace stretto::pjrt
