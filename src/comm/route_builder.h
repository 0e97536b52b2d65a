#pragma once

#include <deque>

#include "comm/route.h"
#include "comm/stretch.h"

namespace stretto::comm {

// Bytes that go from one place to several. A region in another process has no buffer.
struct Flow {
  Region from;
  std::vector<Region> to;
  int64_t bytes = 0;
};

// Every method that adds a task returns its number. A task that touches a staging buffer follows the one that fills it.
class RouteBuilder {
 public:
  explicit RouteBuilder(const Party& party);

  // A staging buffer, which the first task to touch it fills.
  Region stage(int64_t bytes);

  int work(Task::Kind kind, std::vector<Piece> pieces);
  int send(int64_t peer, int64_t message, Region data, int64_t bytes);
  int receive(int64_t peer, int64_t message, Region data, int64_t bytes);
  void order(int earlier, int later);

  // A read, and the sends of what it read. Reads wait for earlier sends, so that little of the arena is in use at once.
  int read(std::vector<Piece> pieces, int64_t bytes);
  void note_send_of_read(int send) { reads_.back().sends.push_back(send); }

  // Receives one message that holds the flows end to end, and writes them to their targets. Returns the receive.
  int receive_flows(int64_t peer, int64_t message, const std::vector<Flow>& flows);

  Route& route() { return route_; }

 private:
  struct Read {
    int64_t bytes;
    std::vector<int> sends;
  };

  int add(Task task);

  Route route_;
  const bool is_latency_bound_;
  std::vector<int> fillers_;  // by staging buffer
  std::deque<Read> reads_;    // those that no later one waits for yet
  int64_t read_bytes_ = 0;
};

}  // namespace stretto::comm
