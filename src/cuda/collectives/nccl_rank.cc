#include "cuda/collectives/nccl_rank.h"

#include <bit>
#include <chrono>
#include <thread>

#include "base/error.h"
#include "base/text.h"
#include "cuda/collectives/nccl_api.h"
#include "cuda/driver/driver.h"
#include "cuda/driver/recovery.h"

namespace stretto::cuda {
namespace {

using nccl::Status;

// Queueing an exchange takes microseconds. Connecting, which the first one between two ranks does, takes far longer.
constexpr auto kSpinTime = std::chrono::milliseconds(1);
constexpr auto kNapTime = std::chrono::microseconds(200);

nccl::Library load() {
  using namespace nccl;  // for the types in the table
  const SharedLibrary library = open_nvidia_library({"libnccl.so.2"});
  if (!library) {
    fail(ErrorCode::kFailedPrecondition, "collectives between GPUs need NCCL, which is not installed ({})",
         library.failure());
  }
  const char* release = "NCCL 2.18";
  int version = 0;
  library.function<Status(int*)>("ncclGetVersion", release)(&version);
  if (version < kOldestVersion) {
    // Up to 2.8, the minor version had one digit.
    const int scale = version < 10000 ? 1000 : 10000;
    fail(ErrorCode::kFailedPrecondition, "collectives between GPUs need {} or newer, and this is {}.{}", release,
         version / scale, version % scale / 100);
  }
  return {STRETTO_NCCL_FUNCTIONS(STRETTO_TABLE_VALUE)};
}

const nccl::Library& library() {
  static const nccl::Library functions = load();
  return functions;
}

bool is_failure(Status status) { return status != Status::kSuccess && status != Status::kInProgress; }

void check_nccl(Status status, const char* what) {
  if (!is_failure(status)) return;
  const std::string_view detail = trim(library().ncclGetLastError(nullptr));
  fail(status == Status::kRemoteError ? ErrorCode::kUnavailable : ErrorCode::kInternal, "NCCL failed {}: {}{}{}", what,
       library().ncclGetErrorString(status), detail.empty() ? "" : "; its last warning was: ", detail);
}

[[noreturn]] void throw_aborted() { fail(ErrorCode::kAborted, "NCCL's communicator was aborted"); }

}  // namespace

NcclRank::Id NcclRank::new_id(const Gpu& gpu) {
  const Gpu::Scope scope(gpu);
  nccl::UniqueId id = {};
  check_nccl(library().ncclGetUniqueId(&id), "to start");
  return std::bit_cast<Id>(id);
}

NcclRank::Id NcclRank::id_on(const Gpu& gpu) const {
  const std::lock_guard lock(mutex_);
  return communicator_ != nullptr && gpu_ == &gpu ? id_ : Id{};
}

void NcclRank::open(const Gpu& gpu, const Id& id, int rank, int ranks) {
  {
    // NCCL takes the GPU whose primary context is current.
    const Gpu::Scope scope(gpu);
    const std::lock_guard lock(mutex_);
    STRETTO_CHECK(communicator_ == nullptr);
    gpu_ = &gpu;
    id_ = id;
    nccl::Config config = {.blocking = 0};
    check_nccl(
        library().ncclCommInitRankConfig(&communicator_, ranks, std::bit_cast<nccl::UniqueId>(id), rank, &config),
        "to connect the GPUs");
  }
  wait_until_idle();
}

void NcclRank::exchange(Stream& stream, std::span<const Message> messages) {
  {
    const Gpu::Scope scope(stream.gpu());
    const std::lock_guard lock(mutex_);
    if (communicator_ == nullptr) throw_aborted();
    const nccl::Library& functions = library();
    check_nccl(functions.ncclGroupStart(), "to begin an exchange");
    Status status = Status::kSuccess;
    for (const auto& [peer, is_sent, data, bytes] : messages) {
      status = is_sent ? functions.ncclSend(data, bytes, nccl::DataType::kUint8, peer, communicator_, stream.handle())
                       : functions.ncclRecv(data, bytes, nccl::DataType::kUint8, peer, communicator_, stream.handle());
      if (is_failure(status)) break;
    }
    // The group belongs to the thread, so it is ended after a failure too.
    const Status ended = functions.ncclGroupEnd();
    check_nccl(is_failure(status) ? status : ended, "to queue an exchange");
  }
  // Only then is the work on the stream, so that more may be queued behind it.
  wait_until_idle();
}

void NcclRank::check() {
  const std::lock_guard lock(mutex_);
  if (communicator_ != nullptr) is_busy();
}

// With the lock held.
bool NcclRank::is_busy() {
  const Gpu::Scope scope(*gpu_);
  Status status = Status::kSuccess;
  check_nccl(library().ncclCommGetAsyncError(communicator_, &status), "to report its state");
  check_nccl(status, "between the GPUs");
  return status == Status::kInProgress;
}

void NcclRank::wait_until_idle() {
  const auto nap_from = std::chrono::steady_clock::now() + kSpinTime;
  while (true) {
    {
      const std::lock_guard lock(mutex_);
      if (communicator_ == nullptr) throw_aborted();
      if (!is_busy()) return;
    }
    std::chrono::steady_clock::now() < nap_from ? std::this_thread::yield() : std::this_thread::sleep_for(kNapTime);
  }
}

// Also the way to close an idle one, since ncclCommDestroy may wait for peers that are gone.
void NcclRank::abort() noexcept {
  if (is_in_forked_child()) return;
  const std::lock_guard lock(mutex_);
  if (communicator_ != nullptr) quietly(*gpu_, [&] { library().ncclCommAbort(communicator_); });
  communicator_ = nullptr;
}

}  // namespace stretto::cuda
