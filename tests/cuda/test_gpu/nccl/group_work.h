// A group of sends and receives as one operation on a stream. As in NCCL, they advance together, and it holds up the
// stream until the peers have reached theirs: a send is never buffered.
#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "cuda/test_gpu/nccl/mailbox.h"
#include "cuda/test_gpu/work.h"

namespace stretto::test_gpu {

// What a communicator shares with its queued work.
struct Link {
  Mailbox mailbox;
  std::atomic<bool> is_aborted = false, is_broken = false;
};

struct PointToPoint {
  bool is_sent;
  void* data;
  int64_t bytes;
  int peer;
  int64_t number;  // among those between the two, in that direction
};

// A receive of another length than its send is a fault. Once the link is aborted, the work ends and leaves garbage,
// also with the peers that it has yet to send to. While the link is broken, it makes no progress.
Work group_work(std::shared_ptr<Link> link, std::vector<PointToPoint> calls);

}  // namespace stretto::test_gpu
