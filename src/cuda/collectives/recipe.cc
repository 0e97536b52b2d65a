// The collectives that do no arithmetic.
#include "cuda/collectives/recipe.h"

#include "comm/ragged_moves.h"
#include "cuda/codegen/kernel.h"
#include "cuda/collectives/recipe_builder.h"
#include "ir/collectives.h"
#include "runtime/communicator.h"

namespace stretto::cuda {
namespace {

// The length of the runs of equal hosts, if all have one length. Else 1.
int64_t common_run(const Dims& hosts) {
  const int64_t run = std::ranges::find_if(hosts, [&](int64_t host) { return host != hosts[0]; }) - hosts.begin();
  if (std::ssize(hosts) % run != 0) return 1;
  for (int64_t rank = 0; rank < std::ssize(hosts); ++rank) {
    if (hosts[rank] != hosts[rank - rank % run]) return 1;
  }
  return run;
}

int64_t relaying_neighbours(const RecipeBuilder& builder) {
  return is_latency_bound(builder.collective()) ? 1 : builder.occasion().neighbours;
}

void all_gather(RecipeBuilder& builder, int index, const Shape& shape, int64_t dim) {
  const int64_t members = builder.members();
  builder.join_parts(builder.result(index), shape, dim, [&](Place parts) {
    builder.gather(RecipeBuilder::operand(index), parts, shape.bytes() / members, members,
                   relaying_neighbours(builder));
  });
}

void all_to_all(RecipeBuilder& builder, int index, const Shape& shape, int64_t dim) {
  const int64_t rank = builder.rank(), bytes = shape.bytes() / builder.members();
  const Place from = builder.parts_of(RecipeBuilder::operand(index), shape, dim);
  builder.join_parts(builder.result(index), shape, dim, [&](Place to) {
    for (int64_t peer = 0; peer < builder.members(); ++peer) {
      builder.move(rank, from + peer * bytes, peer, to + rank * bytes, bytes);
      if (peer != rank) builder.move(peer, {}, rank, to + peer * bytes, bytes);
    }
    builder.end_round();
  });
}

// So that the first member sends its bytes about twice, and not once for each other, it deals them out to be gathered.
void broadcast(RecipeBuilder& builder, int index, int64_t bytes) {
  const Place from = RecipeBuilder::operand(index), to = builder.result(index);
  if (builder.rank() < 0) return builder.zero(to, bytes);
  const int64_t members = builder.members();
  const bool deals = members > 3 && !is_latency_bound(builder.collective());
  const int64_t part = deals ? bytes / members / kArrayAlignment * kArrayAlignment : 0, dealt = part * members;
  for (int64_t peer = 0; peer < members; ++peer) {
    builder.move(0, from + peer * part, peer, to + peer * part, part);
    builder.move(0, from + dealt, peer, to + dealt, bytes - dealt);
  }
  builder.end_round();
  if (part > 0) builder.gather(to + builder.rank() * part, to, part, members, relaying_neighbours(builder));
}

void permute(RecipeBuilder& builder, int index, int64_t bytes, int64_t device) {
  const Place from = RecipeBuilder::operand(index), to = builder.result(index);
  bool is_target = false;
  for (const Dims& pair : *builder.collective().get<Collective>().groups) {
    const bool sends = pair[0] == device, receives = pair[1] == device;
    is_target |= receives;
    if (sends && receives) builder.copy(from, to, bytes);
    if (sends && !receives) builder.send(pair[1], from, bytes);
    if (receives && !sends) builder.receive(pair[0], to, bytes);
  }
  if (!is_target) builder.zero(to, bytes);
}

void gather_ragged_lists(RecipeBuilder& builder) {
  const Instruction& collective = builder.collective();
  const Place table = builder.scratch(comm::ragged_table_bytes(collective));
  const int64_t rank = builder.rank(), part_bytes = comm::ragged_table_bytes(collective) / builder.members();
  for (int list : comm::kRaggedLists) {
    builder.copy(RecipeBuilder::operand(list), table + comm::ragged_list_offset(collective, rank, list),
                 collective.operands[list]->shape.bytes());
  }
  builder.gather(table + rank * part_bytes, table, part_bytes, builder.members(), 1);
}

void move_operand(RecipeBuilder& builder, int index, int64_t device) {
  const Instruction& collective = builder.collective();
  const Shape& shape = collective.shape.result(index);
  if (collective.is(Opcode::kCollectiveBroadcast)) return broadcast(builder, index, shape.bytes());
  if (collective.is(Opcode::kCollectivePermute)) return permute(builder, index, shape.bytes(), device);
  const int64_t dim = collective.get<Collective>().dims[index];
  collective.is(Opcode::kAllGather) ? all_gather(builder, index, shape, dim) : all_to_all(builder, index, shape, dim);
}

}  // namespace

Occasion::Occasion(const Instruction& collective, const Distribution& distribution, const comm::Shaping& shaping)
    : collective(collective), distribution(distribution), shaping(shaping) {
  if (distribution.hosts->empty()) return;
  Dims runs;
  for (const Dims& group : *collective.get<Collective>().groups) {
    crosses_processes |= runs.emplace_back(common_run(pick(*distribution.hosts, group))) < std::ssize(group);
  }
  if (crosses_processes && std::ranges::count(runs, runs[0]) == std::ssize(runs)) neighbours = runs[0];
}

Recipe recipe_of(const Occasion& occasion, int64_t device) {
  const Instruction& collective = occasion.collective;
  if (has_combiner(collective.opcode)) return reduction_recipe(occasion, device);
  RecipeBuilder builder(occasion, device);
  if (collective.is(Opcode::kRaggedAllToAll)) {
    gather_ragged_lists(builder);
    return std::move(builder).finish();
  }
  for (int index = 0; index < collective.shape.result_count(); ++index) {
    builder.rewind();
    if (collective.shape.result(index).bytes() > 0) move_operand(builder, index, device);
  }
  return std::move(builder).finish();
}

Recipe recipe_of_ragged_slices(const Occasion& occasion, int64_t device, const std::byte* table) {
  RecipeBuilder builder(occasion, device);
  comm::for_each_ragged_move(occasion.collective, table, [&](const comm::RaggedMove& move) {
    builder.move(move.source, RecipeBuilder::operand(move.operand) + move.from, move.target,
                 builder.result(0) + move.to, move.bytes);
  });
  return std::move(builder).finish();
}

}  // namespace stretto::cuda
