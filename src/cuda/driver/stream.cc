#include "cuda/driver/stream.h"

#include "base/error.h"
#include "cuda/driver/driver.h"
#include "cuda/driver/recovery.h"

namespace stretto::cuda {

Marker::Marker(Gpu& gpu, bool is_timed) : gpu_(&gpu) {
  const Gpu::Scope scope(gpu);
  STRETTO_CALL_DRIVER(cuEventCreate, &handle_, is_timed ? 0 : api::kEventDisableTiming);
}

Marker::Marker(Marker&& other) noexcept : gpu_(other.gpu_), handle_(std::exchange(other.handle_, nullptr)) {}

Marker::~Marker() {
  if (handle_ != nullptr) quietly(*gpu_, [&] { driver().cuEventDestroy_v2(handle_); });
}

bool Marker::is_reached() const {
  const Gpu::Scope scope(*gpu_);
  const api::Status status = driver().cuEventQuery(handle_);
  if (status == api::Status::kNotReady) return false;
  check_status(status, "cuEventQuery");
  return true;
}

void Marker::wait() const {
  const Gpu::Scope scope(*gpu_);
  STRETTO_CALL_DRIVER(cuEventSynchronize, handle_);
}

double Marker::seconds_since(const Marker& earlier) const {
  const Gpu::Scope scope(*gpu_);
  float milliseconds = 0;
  STRETTO_CALL_DRIVER(cuEventElapsedTime, &milliseconds, earlier.handle_, handle_);
  return 1e-3 * milliseconds;
}

// Non-blocking, so that another library's work on the default stream neither waits for it nor holds it up.
Stream::Stream(Gpu& gpu, bool is_urgent) : gpu_(gpu) {
  const Gpu::Scope scope(gpu);
  int least = 0, greatest = 0;
  if (is_urgent) STRETTO_CALL_DRIVER(cuCtxGetStreamPriorityRange, &least, &greatest);
  STRETTO_CALL_DRIVER(cuStreamCreateWithPriority, &handle_, api::kStreamNonBlocking, greatest);
}

Stream::~Stream() {
  quietly(gpu_, [&] { retire_uploads(0); });
  quietly(gpu_, [&] { driver().cuStreamDestroy_v2(handle_); });
}

void Stream::launch(CUfunc_st* function, const LaunchShape& shape, std::span<std::byte* const> arrays) {
  const auto [x, y, z] = shape.grid;
  if (x == 0 || y == 0 || z == 0) return;
  constexpr int64_t kMostBlocksAcross = 65535;
  STRETTO_CHECK(x <= INT32_MAX && y <= kMostBlocksAcross && z <= kMostBlocksAcross);
  // The driver copies the parameters before it returns.
  thread_local std::vector<void*> parameters;
  parameters.clear();
  for (std::byte* const& array : arrays) parameters.push_back(const_cast<std::byte**>(&array));
  const Gpu::Scope scope(gpu_);
  // The driver finds room for the threads' stacks as it launches.
  const api::Status status = retry_with_room(gpu_, [&] {
    return driver().cuLaunchKernel(function, x, y, z, shape.threads, 1, 1, shape.dynamic_shared_bytes, handle_,
                                   arrays.empty() ? nullptr : parameters.data(), nullptr);
  });
  check_status(status, "cuLaunchKernel");
}

void Stream::launch(const Graph& graph) {
  const Gpu::Scope scope(gpu_);
  check_status(retry_with_room(gpu_, [&] { return driver().cuGraphLaunch(graph.handle_, handle_); }), "cuGraphLaunch");
}

void Stream::copy(std::byte* to, const std::byte* from, int64_t bytes) {
  if (bytes == 0 || to == from) return;
  const Gpu::Scope scope(gpu_);
  STRETTO_CALL_DRIVER(cuMemcpyDtoDAsync_v2, address_of(to), address_of(from), bytes, handle_);
}

void Stream::fill(std::byte* to, uint32_t word, int64_t words) {
  if (words == 0) return;
  const Gpu::Scope scope(gpu_);
  STRETTO_CALL_DRIVER(cuMemsetD32Async, address_of(to), word, words, handle_);
}

void Stream::mark(Marker& marker) {
  const Gpu::Scope scope(gpu_);
  STRETTO_CALL_DRIVER(cuEventRecord, marker.handle_, handle_);
}

void Stream::mark_in_graph(Marker& marker) {
  const Gpu::Scope scope(gpu_);
  STRETTO_CALL_DRIVER(cuEventRecordWithFlags, marker.handle_, handle_, api::kEventRecordExternal);
}

void Stream::wait_for(const Marker& marker) {
  const Gpu::Scope scope(gpu_);
  STRETTO_CALL_DRIVER(cuStreamWaitEvent, handle_, marker.handle_, 0);
}

void Stream::finish() {
  const Gpu::Scope scope(gpu_);
  STRETTO_CALL_DRIVER(cuStreamSynchronize, handle_);
  retire_uploads(SIZE_MAX);
}

}  // namespace stretto::cuda
