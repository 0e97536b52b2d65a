#include "cuda/driver/gpu.h"

#include <atomic>
#include <set>

#include "base/error.h"
#include "cuda/driver/driver.h"
#include "cuda/driver/pinned_memory.h"
#include "cuda/driver/recovery.h"
#include "runtime/memory_pool.h"

namespace stretto::cuda {
namespace {

using api::DeviceAttribute;

int device_numbered(int ordinal) {
  int device = 0;
  STRETTO_CALL_DRIVER(cuDeviceGet, &device, ordinal);
  return device;
}

GpuDescription describe(int device) {
  const auto attribute = [&](DeviceAttribute which) {
    int value = 0;
    STRETTO_CALL_DRIVER(cuDeviceGetAttribute, &value, which, device);
    return value;
  };
  char name[256] = {};
  STRETTO_CALL_DRIVER(cuDeviceGetName, name, sizeof name - 1, device);
  size_t memory_bytes = 0;
  STRETTO_CALL_DRIVER(cuDeviceTotalMem_v2, &memory_bytes, device);
  // Memory moves data on both edges of its clock.
  const double transfers_per_second = 2e3 * attribute(DeviceAttribute::kMemoryClockKilohertz);
  const double bytes_per_second = transfers_per_second * attribute(DeviceAttribute::kMemoryBusBits) / 8;
  // A GPU that shares the host's memory may report no clock or bus for it.
  constexpr double kSharedMemoryBytesPerSecond = 200e9;
  return {
      .name = name,
      .architecture = 10 * attribute(DeviceAttribute::kCapabilityMajor) + attribute(DeviceAttribute::kCapabilityMinor),
      .multiprocessors = attribute(DeviceAttribute::kMultiprocessors),
      .shared_bytes = attribute(DeviceAttribute::kSharedBytesOptIn),
      .l2_bytes = attribute(DeviceAttribute::kL2Bytes),
      .memory_bytes = static_cast<int64_t>(memory_bytes),
      .clock_hertz = 1e3 * attribute(DeviceAttribute::kClockKilohertz),
      .memory_bytes_per_second = bytes_per_second > 0 ? bytes_per_second : kSharedMemoryBytesPerSecond};
}

MemoryPool::Source memory_of(const Gpu& gpu) {
  const auto get = [&gpu](int64_t bytes) -> std::byte* {
    const Gpu::Scope scope(gpu);
    api::Address address = 0;
    const api::Status status = driver().cuMemAlloc_v2(&address, bytes);
    if (status == api::Status::kOutOfMemory) return nullptr;
    check_status(status, "cuMemAlloc");
    return reinterpret_cast<std::byte*>(address);  // NOLINT(performance-no-int-to-ptr)
  };
  return {get, [&gpu](std::byte* segment) { quietly(gpu, [&] { driver().cuMemFree_v2(address_of(segment)); }); }};
}

double in_gib(int64_t bytes) { return static_cast<double>(bytes) / (1 << 30); }

[[noreturn]] void fail_to_allocate(const Gpu& gpu, int64_t bytes) {
  const MemoryStats stats = gpu.memory_stats();
  std::string room = fmt::format("--stretto_memory_limit_bytes is {}", stats.capacity);
  if (stats.capacity == gpu.description().memory_bytes) {
    const Gpu::Scope scope(gpu);
    size_t free_bytes = 0, total_bytes = 0;
    STRETTO_CALL_DRIVER(cuMemGetInfo_v2, &free_bytes, &total_bytes);
    room =
        fmt::format("{:.1f} of {:.1f} GiB are free", in_gib(static_cast<int64_t>(free_bytes)), in_gib(stats.capacity));
  }
  fail(ErrorCode::kResourceExhausted,
       "Out of memory allocating {} bytes ({:.1f} GiB) on GPU {}: arrays hold {} bytes, and {}", bytes, in_gib(bytes),
       gpu.ordinal(), stats.bytes_in_use, room);
}

}  // namespace

struct Gpu::State {
  State(Gpu& gpu, int ordinal)
      : gpu(gpu),
        ordinal(ordinal),
        device(device_numbered(ordinal)),
        description(describe(device)),
        pool(memory_of(gpu), description.memory_bytes) {}

  // Threads that race here retain it twice, which does no harm since it is never released.
  CUctx_st* context() {
    CUctx_st* context = retained;
    if (context != nullptr) return context;
    STRETTO_CALL_DRIVER(cuDevicePrimaryCtxRetain, &context, device);
    return retained = context;
  }

  Stream& made(std::unique_ptr<Stream>& stream, bool is_urgent) {
    const Scope scope(gpu);
    const std::lock_guard lock(mutex);
    if (stream == nullptr) stream = std::make_unique<Stream>(gpu, is_urgent);
    return *stream;
  }

  // Until this succeeds, copies pass through the host. It may wait for either GPU, so it holds no lock.
  void reach(State& peer) {
    const Scope scope(gpu);
    if (const std::lock_guard lock(mutex); !tried_peers.insert(peer.device).second) return;
    int can_access = 0;
    STRETTO_CALL_DRIVER(cuDeviceCanAccessPeer, &can_access, device, peer.device);
    if (can_access != 0) driver().cuCtxEnablePeerAccess(peer.context(), 0);
  }

  Gpu& gpu;
  const int ordinal, device;
  const GpuDescription description;
  std::atomic<CUctx_st*> retained = nullptr;
  MemoryPool pool;

  // It is taken within a Scope, which the child of a fork cannot enter.
  std::mutex mutex;
  std::set<int> tried_peers;
  std::vector<CUmod_st*> retired_modules;
  std::vector<std::unique_ptr<Stream>> spare_streams;
  std::unique_ptr<Stream> compute, communication;
};

Gpu::Scope::Scope(const Gpu& gpu) {
  enter_driver();
  try {
    STRETTO_CALL_DRIVER(cuCtxPushCurrent_v2, gpu.state_->context());
  } catch (...) {
    leave_driver();
    throw;
  }
}

Gpu::Scope::~Scope() {
  CUctx_st* popped = nullptr;
  driver().cuCtxPopCurrent_v2(&popped);
  leave_driver();
}

Gpu::SpareStream::SpareStream(Gpu& gpu) {
  const Scope scope(gpu);
  const std::lock_guard lock(gpu.state_->mutex);
  auto& spares = gpu.state_->spare_streams;
  if (spares.empty()) spares.push_back(std::make_unique<Stream>(gpu));
  stream_ = std::move(spares.back());
  spares.pop_back();
}

Gpu::SpareStream::~SpareStream() {
  State& state = *stream_->gpu().state_;
  const std::lock_guard lock(state.mutex);
  state.spare_streams.push_back(std::move(stream_));
}

Gpu::Gpu(int ordinal) : state_(std::make_unique<State>(*this, ordinal)) {}

// The streams' destructors still need the state.
Gpu::~Gpu() {
  state_->compute = nullptr;
  state_->communication = nullptr;
  state_->spare_streams.clear();
  trim_memory();
}

int Gpu::ordinal() const { return state_->ordinal; }

const GpuDescription& Gpu::description() const { return state_->description; }

Stream& Gpu::compute() { return state_->made(state_->compute, false); }

// A collective's few blocks must not queue behind a long kernel's many.
Stream& Gpu::communication() { return state_->made(state_->communication, true); }

std::byte* Gpu::allocate(int64_t bytes) {
  refuse_in_forked_child();
  std::byte* memory = state_->pool.allocate(bytes);
  if (memory == nullptr) fail_to_allocate(*this, bytes);
  return memory;
}

void Gpu::release(std::byte* memory) noexcept {
  if (!is_in_forked_child()) state_->pool.release(memory);
}

MemoryStats Gpu::memory_stats() const {
  refuse_in_forked_child();
  return state_->pool.stats();
}

bool Gpu::trim_memory() { return !is_in_forked_child() && state_->pool.trim(); }

void Gpu::limit_memory(int64_t bytes) {
  const int64_t all = description().memory_bytes;
  state_->pool.set_capacity(bytes > 0 ? std::min(bytes, all) : all);
}

std::shared_ptr<std::byte> Gpu::allocate_pinned(int64_t bytes) { return allocate_pinned_memory(*this, bytes); }

void Gpu::upload(std::byte* to, const std::byte* host, int64_t bytes) {
  if (bytes == 0) return;
  const SpareStream stream(*this);
  stream->upload(to, host, bytes);
  stream->finish();
}

void Gpu::download(std::byte* host, const std::byte* from, int64_t bytes) {
  if (bytes > 0) SpareStream(*this)->download(host, from, bytes);
}

void Gpu::copy(std::byte* to, Accelerator& source, const std::byte* from, int64_t bytes) {
  if (bytes == 0) return;
  const SpareStream stream(*this);
  if (&source == this) {
    stream->copy(to, from, bytes);
  } else {
    State& peer = *static_cast<Gpu&>(source).state_;
    state_->reach(peer);
    peer.reach(*state_);
    const Scope scope(*this);
    STRETTO_CALL_DRIVER(cuMemcpyPeerAsync, address_of(to), state_->context(), address_of(from), peer.context(), bytes,
                        stream->handle());
  }
  stream->finish();
}

void Gpu::retire(CUmod_st* module) noexcept {
  quietly(*this, [&] {
    const std::lock_guard lock(state_->mutex);
    state_->retired_modules.push_back(module);
  });
}

std::vector<CUmod_st*> Gpu::take_retired_modules() {
  const std::lock_guard lock(state_->mutex);
  return std::exchange(state_->retired_modules, {});
}

}  // namespace stretto::cuda
