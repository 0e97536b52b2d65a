// One GPU's end of an NCCL communicator. The communicator is non-blocking, which is the only kind that can be aborted
// at any moment: no thread ever waits inside NCCL for a peer.
#pragma once

#include <array>
#include <mutex>
#include <span>

#include "cuda/driver/gpu.h"

struct ncclComm;

namespace stretto::cuda {

// One thread opens it and exchanges. Any other may check and abort it meanwhile.
class NcclRank {
 public:
  using Id = std::array<char, 128>;

  struct Message {
    int peer;
    bool is_sent;
    std::byte* data;
    int64_t bytes;
  };

  // For all the ranks of a new communicator. It loads NCCL, and throws one sentence if that is missing or too old.
  static Id new_id(const Gpu& gpu);

  NcclRank() = default;
  NcclRank(const NcclRank&) = delete;
  ~NcclRank() { abort(); }

  // What it was opened with, or zeros unless it is open on this GPU.
  Id id_on(const Gpu& gpu) const;
  // Returns when all ranks have called it.
  void open(const Gpu& gpu, const Id& id, int rank, int ranks);
  // Queues them as one operation, in which all advance together. Those between two ranks meet in their order, and must
  // agree in length.
  void exchange(Stream& stream, std::span<const Message> messages);

  // Throws if NCCL has failed, as it does when a link breaks.
  void check();
  // Closes it. Its work on the GPU stops waiting for peers, and leaves garbage both here and with them.
  void abort() noexcept;

 private:
  bool is_busy();
  void wait_until_idle();

  mutable std::mutex mutex_;  // NCCL lets one thread at a time use a communicator
  ncclComm* communicator_ = nullptr;
  const Gpu* gpu_ = nullptr;
  Id id_ = {};
};

}  // namespace stretto::cuda
