// The test NCCL's functions. It plays only non-blocking communicators, as slowly as they may be: a group reaches its
// stream some polls after it has ended. What NCCL's documentation forbids is refused, and reported on standard error.
//
// STRETTO_TEST_GPU_NCCL_VERSION is its version. While STRETTO_TEST_GPU_NCCL_BREAK is 1, the link of a communicator's
// rank 0 breaks at its next group.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <utility>

#include "base/error.h"
#include "cuda/collectives/nccl_api.h"
#include "cuda/test_gpu/nccl/group_work.h"

// It is never freed, so that a use after its end is found.
struct ncclComm {
  std::shared_ptr<stretto::test_gpu::Link> link;
  int rank, ranks, gpu;
  std::vector<int64_t> sends, receives;  // by peer
  bool is_connected = false;
  std::atomic<bool> is_in_use = false;

  // The group that is being made, or has ended and is not yet on its stream.
  std::vector<stretto::test_gpu::PointToPoint> calls;
  CUstream_st* stream = nullptr;
  int polls_left = 0;
};

namespace stretto::test_gpu {
namespace {

using namespace cuda::nccl;

constexpr int kPollsBeforeLaunch = 2;

// Thread-local state has no destructor, as those of the product's may call NCCL.
thread_local int group_depth = 0;
thread_local ncclComm* group_communicator = nullptr;
thread_local Status group_failure = Status::kSuccess;
thread_local char last_warning[1024] = "";

int64_t setting(const char* name, int64_t otherwise) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::stoll(text) : otherwise;
}

void require(bool condition, const char* complaint) {
  if (!condition) fail(ErrorCode::kFailedPrecondition, "{}", complaint);
}

template <typename Body>
Status call(const char* function, const Body& body) {
  try {
    return body();
  } catch (const std::exception& error) {
    std::snprintf(last_warning, sizeof last_warning, "%s: %s", function, error.what());
    std::fprintf(stderr, "test NCCL: %s\n", last_warning);
    if (group_depth > 0) group_failure = Status::kInvalidUsage;
    return Status::kInvalidUsage;
  }
}

// Where a leak checker sees that it is still wanted.
void keep_for_ever(ncclComm* communicator) {
  static std::mutex mutex;
  static auto& kept = *new std::vector<ncclComm*>;
  const std::lock_guard lock(mutex);
  kept.push_back(communicator);
}

// For the length of a call, or of a group.
class Use {
 public:
  explicit Use(ncclComm* communicator) : communicator_(communicator) { begin(communicator); }
  Use(const Use&) = delete;
  ~Use() { communicator_->is_in_use = false; }

  static void begin(ncclComm* communicator) {
    require(communicator != nullptr, "the communicator is null");
    require(!communicator->link->is_aborted, "the communicator has been aborted, and so freed");
    require(!communicator->is_in_use.exchange(true), "another thread or an open group is using the communicator");
  }

 private:
  ncclComm* communicator_;
};

Status add_call(ncclComm* communicator, CUstream_st* stream, DataType type, PointToPoint message) {
  require(group_depth > 0, "outside a group, it could wait for ever for a peer that also sends first");
  if (communicator != group_communicator || communicator == nullptr) {
    require(group_communicator == nullptr, "the double takes one communicator in a group");
    Use::begin(communicator);
    if (!communicator->is_connected || communicator->polls_left > 0) {
      communicator->is_in_use = false;
      require(false, "the communicator's last operation is still in progress");
    }
    group_communicator = communicator;
    communicator->stream = stream;
  }
  require(type == DataType::kUint8, "the double moves only bytes");
  require(message.peer >= 0 && message.peer < communicator->ranks, "there is no such peer");
  require(stream == communicator->stream, "the double takes one stream in a group");
  require(gpu_of_stream(stream) == communicator->gpu, "the stream is another GPU's");
  require(!is_capturing(stream), "a non-blocking communicator launches from another thread, outside the capture");
  require(message.bytes == 0 || gpu_of_address(message.data) == communicator->gpu, "the buffer is not on its GPU");
  message.number = (message.is_sent ? communicator->sends : communicator->receives)[message.peer]++;
  communicator->calls.push_back(message);
  return Status::kSuccess;
}

Status poll(ncclComm& communicator) {
  Link& link = *communicator.link;
  communicator.is_connected = communicator.is_connected || link.mailbox.have_all_come();
  if (!communicator.is_connected) return Status::kInProgress;
  if (communicator.polls_left > 0) {
    if (--communicator.polls_left > 0) return Status::kInProgress;
    queue(communicator.stream, "an NCCL group", group_work(communicator.link, std::exchange(communicator.calls, {})));
    if (communicator.rank == 0 && setting("STRETTO_TEST_GPU_NCCL_BREAK", 0) == 1) {
      link.is_broken = true;
      return Status::kSuccess;
    }
  }
  return link.is_broken ? Status::kRemoteError : Status::kSuccess;
}

}  // namespace

#define STRETTO_DECLARE(symbol, ...) extern "C" STRETTO_TEST_GPU_EXPORT std::type_identity_t<__VA_ARGS__> symbol;
STRETTO_NCCL_FUNCTIONS(STRETTO_DECLARE)

Status ncclGetVersion(int* version) {
  *version = static_cast<int>(setting("STRETTO_TEST_GPU_NCCL_VERSION", 22809));
  return Status::kSuccess;
}

const char* ncclGetErrorString(Status status) {
  return status == Status::kRemoteError ? "remote process exited or there was a network error" : "invalid usage";
}

const char* ncclGetLastError(ncclComm* /*communicator*/) { return last_warning; }

Status ncclGetUniqueId(UniqueId* id) {
  return call(__func__, [&] {
    const std::string directory = Mailbox::make_directory();
    require(directory.size() < sizeof id->bytes, "the temporary directory's path is too long");
    *id = {};
    directory.copy(id->bytes, directory.size());
    return Status::kSuccess;
  });
}

Status ncclCommInitRankConfig(ncclComm** communicator, int ranks, UniqueId id, int rank, Config* config) {
  return call(__func__, [&] {
    require(group_depth == 0, "the double takes it only outside a group");
    require(config != nullptr && config->size == sizeof *config && config->magic == Config().magic,
            "the configuration is not initialised");
    require(config->blocking == 0, "a blocking communicator cannot safely be aborted");
    require(rank >= 0 && rank < ranks, "there is no such rank");
    require(current_gpu() >= 0, "no context is current");
    const std::string directory(id.bytes, strnlen(id.bytes, sizeof id.bytes));
    *communicator = new ncclComm{std::make_shared<Link>(Mailbox(directory, rank, ranks, current_gpu())),
                                 rank,
                                 ranks,
                                 current_gpu(),
                                 std::vector<int64_t>(ranks),
                                 std::vector<int64_t>(ranks)};
    return Status::kInProgress;
  });
}

Status ncclCommGetAsyncError(ncclComm* communicator, Status* status) {
  return call(__func__, [&] {
    const Use use(communicator);
    *status = poll(*communicator);
    return Status::kSuccess;
  });
}

Status ncclCommAbort(ncclComm* communicator) {
  return call(__func__, [&] {
    const Use use(communicator);
    communicator->link->is_aborted = true;
    keep_for_ever(communicator);
    return Status::kSuccess;
  });
}

Status ncclGroupStart() {
  ++group_depth;
  return Status::kSuccess;
}

Status ncclGroupEnd() {
  return call(__func__, [&] {
    require(group_depth > 0, "no group has been started");
    if (--group_depth > 0) return Status::kSuccess;
    const Status failure = std::exchange(group_failure, Status::kSuccess);
    ncclComm* communicator = std::exchange(group_communicator, nullptr);
    if (communicator == nullptr) return failure;
    if (failure != Status::kSuccess) communicator->calls.clear();
    communicator->polls_left = failure == Status::kSuccess ? kPollsBeforeLaunch : 0;
    communicator->is_in_use = false;
    return failure == Status::kSuccess ? Status::kInProgress : failure;
  });
}

Status ncclSend(const void* from, size_t count, DataType type, int peer, ncclComm* communicator, CUstream_st* stream) {
  return call(__func__, [&] {
    return add_call(communicator, stream, type, {true, const_cast<void*>(from), static_cast<int64_t>(count), peer});
  });
}

Status ncclRecv(void* to, size_t count, DataType type, int peer, ncclComm* communicator, CUstream_st* stream) {
  return call(__func__,
              [&] { return add_call(communicator, stream, type, {false, to, static_cast<int64_t>(count), peer}); });
}

}  // namespace stretto::test_gpu
