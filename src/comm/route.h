// What one process does for one group of a collective, as a graph of tasks. Every process works out its own from the
// same facts, so the two ends of each message agree without talking.
#pragma once

#include "base/flags.h"
#include "comm/piece.h"
#include "ir/graph.h"

namespace stretto::comm {

// The flags that shape messages.
struct Shaping {
  int64_t target_dma_bytes, sparse_reduction_bytes, max_reduction_shard_bytes, chunk_bytes;

  static Shaping of(const Flags& flags) {
    return {flags.target_dma_bytes, flags.sparse_reduction_bytes, flags.max_reduction_shard_bytes, flags.chunk_bytes};
  }
};

// A group as one process sees it. Buffers are numbered: for each local member its operands and then its results, a
// table for ragged-all-to-all, and then the staging buffers.
struct Party {
  const Instruction* collective = nullptr;
  Dims processes;  // by rank
  int64_t own_process = 0;
  Dims slots;                 // by rank: its place among the local members, or -1
  Dims local_ranks;           // by slot
  Dims hosts;                 // the distinct processes, in order of rank
  int64_t first_reducer = 0;  // among the hosts; it varies, so that small reductions do not all meet on one

  Party(const Instruction& instruction, Dims processes_by_rank, int64_t own);

  int64_t size() const { return std::ssize(processes); }
  bool crosses_processes() const { return hosts.size() > 1; }
  // Starting after this one, so that processes do not all send to the same one first.
  Dims other_hosts() const;
  Dims ranks_on(int64_t process) const;

  int operand_count() const { return static_cast<int>(collective->operands.size()); }
  int buffers_per_member() const { return operand_count() + collective->shape.result_count(); }
  // -1 for a member of another process.
  int operand(int64_t rank, int index) const {
    return slots[rank] < 0 ? -1 : static_cast<int>(slots[rank]) * buffers_per_member() + index;
  }
  int result(int64_t rank, int index) const { return operand(rank, operand_count() + index); }
  int table() const { return static_cast<int>(local_ranks.size()) * buffers_per_member(); }
};

struct Task {
  enum class Kind : uint8_t {
    kRead,    // from device memory into the arena, reducing local subtrees on the way
    kReduce,  // the root of the tree
    kWrite,   // into results
    kSend,
    kReceive,
  };
  Kind kind = Kind::kWrite;
  int64_t bytes = 0;  // of a message, or written

  // Threads share the pieces in this many equal grains.
  std::vector<Piece> pieces;
  int grains = 1;
  bool is_immediate = false;  // done by the thread that finds it ready

  int peer = -1;
  int64_t message = 0;  // unique among those from one process to another
  Region data;

  int prerequisites = 0;
  std::vector<int> successors;
  int fills = -1;            // the staging buffer that is allocated for it
  std::vector<int> staging;  // all that it touches

  bool is_message() const { return kind == Kind::kSend || kind == Kind::kReceive; }
};

struct Route {
  struct Staging {
    int64_t bytes = 0;
    int users = 0;
  };
  std::vector<Task> tasks;
  int first_staging_buffer = 0;
  std::vector<Staging> staging;
  int64_t table_bytes = 0;
  int64_t reducers = 0, shards = 0;  // of a reduction across processes, over all of them
};

// all-reduce and reduce-scatter.
Route route_reduction(const Party& party, const Shaping& shaping);
// The others. For ragged-all-to-all it only gathers the offsets and sizes into the table.
Route route_movement(const Party& party, const Shaping& shaping);
// The rest of a ragged-all-to-all. Throws INVALID_ARGUMENT if a slice is out of bounds.
Route route_ragged_slices(const Party& party, const Shaping& shaping, const std::byte* table);
// No data: an empty message from each process to each other.
Route route_roll_call(const Party& party);

}  // namespace stretto::comm
