// Notices when processes take different paths through a program's loops and branches, so that some would wait for
// ever. It only keeps the books: its caller locks it, and carries the news between processes.
#pragma once

#include <map>

#include "comm/wiring.h"

namespace stretto::comm {

// A collective's place among those of the same devices. All their processes must agree on it.
struct Milestone {
  uint64_t devices = 0;  // a hash
  uint64_t index = 0;
  uint64_t key = 0;  // of the group
};

// Each method gives the error, once a difference is certain.
class PathLog {
 public:
  explicit PathLog(std::string program) : program_(std::move(program)) {}

  // This process begins a collective across processes.
  Outcome begin(const Group& group, Milestone& milestone);
  Outcome peer_waits(int peer, const Milestone& milestone);
  Outcome peer_ended(int peer, int64_t collectives);

  int64_t collectives_with(int peer) { return peers_[peer].own; }

 private:
  struct Line {
    uint64_t count = 0;
    std::deque<uint64_t> latest_keys;
    std::multimap<uint64_t, std::pair<int, uint64_t>> awaited;  // by index, beyond the count: the peer and its key
  };
  struct Tally {
    int64_t own = 0;
    int64_t theirs = INT64_MAX;  // once the peer has ended
  };

  Error parted_from(int64_t peer) const;

  std::string program_;
  std::map<uint64_t, Line> lines_;  // by devices
  std::map<int64_t, Tally> peers_;
};

}  // namespace stretto::comm
