#include "comm/route_builder.h"

#include "runtime/communicator.h"

namespace stretto::comm {
namespace {

// Work on less memory than this is over before another thread could wake to do it.
constexpr int64_t kImmediateBytes = 192 << 10;
constexpr int64_t kGrainBytes = 512 << 10;
// Enough to keep a fast link busy while the next read waits for a core.
constexpr int64_t kReadAheadBytes = 32 << 20;

}  // namespace

RouteBuilder::RouteBuilder(const Party& party) : is_latency_bound_(is_latency_bound(*party.collective)) {
  route_.first_staging_buffer = party.table() + 1;
}

Region RouteBuilder::stage(int64_t bytes) {
  route_.staging.push_back({bytes});
  fillers_.push_back(-1);
  return {route_.first_staging_buffer + static_cast<int>(fillers_.size()) - 1};
}

int RouteBuilder::add(Task task) {
  const auto touch = [&](const Region& region) {
    const int staging = region.buffer - route_.first_staging_buffer;
    if (staging >= 0 && !contains(task.staging, staging)) task.staging.push_back(staging);
  };
  touch(task.data);
  for (const Piece& piece : task.pieces) {
    for (const Term& term : piece.terms) touch(term.region);
    for (const Region& target : piece.targets) touch(target);
  }
  const int number = static_cast<int>(route_.tasks.size());
  Task& added = route_.tasks.emplace_back(std::move(task));
  for (int staging : added.staging) {
    ++route_.staging[staging].users;
    if (fillers_[staging] >= 0) {
      order(fillers_[staging], number);
    } else {
      fillers_[staging] = number;
      added.fills = staging;
    }
  }
  return number;
}

void RouteBuilder::order(int earlier, int later) {
  route_.tasks[earlier].successors.push_back(later);
  ++route_.tasks[later].prerequisites;
}

int RouteBuilder::work(Task::Kind kind, std::vector<Piece> pieces) {
  std::erase_if(pieces, [](const Piece& piece) { return piece.elements == 0; });
  Task task{.kind = kind, .pieces = std::move(pieces)};
  int64_t traffic = 0;
  for (const Piece& piece : task.pieces) {
    traffic += piece.traffic_bytes();
    task.bytes += piece.elements * byte_width(piece.type);
  }
  task.is_immediate = traffic <= kImmediateBytes || (is_latency_bound_ && kind == Task::Kind::kRead);
  if (!task.is_immediate && !is_latency_bound_) task.grains = static_cast<int>(ceil_div(traffic, kGrainBytes));
  return add(std::move(task));
}

int RouteBuilder::send(int64_t peer, int64_t message, Region data, int64_t bytes) {
  return add(
      {.kind = Task::Kind::kSend, .bytes = bytes, .peer = static_cast<int>(peer), .message = message, .data = data});
}

int RouteBuilder::receive(int64_t peer, int64_t message, Region data, int64_t bytes) {
  return add(
      {.kind = Task::Kind::kReceive, .bytes = bytes, .peer = static_cast<int>(peer), .message = message, .data = data});
}

int RouteBuilder::read(std::vector<Piece> pieces, int64_t bytes) {
  const int task = work(Task::Kind::kRead, std::move(pieces));
  route_.tasks[task].bytes = bytes;
  for (; !is_latency_bound_ && reads_.size() > 1 && read_bytes_ >= kReadAheadBytes; reads_.pop_front()) {
    for (int send : reads_.front().sends) order(send, task);
    read_bytes_ -= reads_.front().bytes;
  }
  reads_.push_back({bytes});
  read_bytes_ += bytes;
  return task;
}

int RouteBuilder::receive_flows(int64_t peer, int64_t message, const std::vector<Flow>& flows) {
  int64_t bytes = 0;
  for (const Flow& flow : flows) bytes += flow.bytes;
  const bool is_direct = flows.size() == 1 && flows[0].to[0].is_contiguous(bytes);
  const Region landing = is_direct ? flows[0].to[0] : stage(bytes);
  const int receiving = receive(peer, message, landing, bytes);
  if (is_direct && flows[0].to.size() == 1) return receiving;

  std::vector<Piece> pieces;
  for (int64_t offset = 0; const Flow& flow : flows) {
    pieces.push_back(
        copy_piece(landing.advanced(offset), {flow.to.begin() + (is_direct ? 1 : 0), flow.to.end()}, flow.bytes));
    offset += flow.bytes;
  }
  const int writing = work(Task::Kind::kWrite, std::move(pieces));
  if (is_direct) order(receiving, writing);
  return receiving;
}

}  // namespace stretto::comm
