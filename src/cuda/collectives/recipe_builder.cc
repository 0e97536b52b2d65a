#include "cuda/collectives/recipe_builder.h"

#include "comm/stretch.h"
#include "cuda/codegen/kernel.h"
#include "runtime/communicator.h"

namespace stretto::cuda {
namespace {

constexpr int64_t kWordBytes = 4;

}  // namespace

RecipeBuilder::RecipeBuilder(const Occasion& occasion, int64_t device) : occasion_(occasion), device_(device) {
  const bool is_permute = collective().is(Opcode::kCollectivePermute);
  if (is_permute || collective().is(Opcode::kCollectiveBroadcast)) zero_word_ = scratch(kWordBytes);
  if (is_permute) return;
  for (const Dims& group : *collective().get<Collective>().groups) {
    if (!contains(group, device)) continue;
    group_ = &group;
    rank_ = position_of(group, device);
  }
}

Place RecipeBuilder::scratch(int64_t bytes) {
  const Place place = result(collective().shape.result_count()) + scratch_bytes_;
  scratch_bytes_ += round_up(bytes, kArrayAlignment);
  return place;
}

RecipeBuilder::Round& RecipeBuilder::round() {
  if (rounds_.size() <= round_) rounds_.resize(round_ + 1);
  return rounds_[round_];
}

void RecipeBuilder::launch(CollectiveKernel kernel, Place from, Place to) {
  round().work.emplace_back(Recipe::Launch{std::move(kernel), from, to});
}

void RecipeBuilder::copy(Place from, Place to, int64_t bytes) {
  if (bytes > 0 && from != to) round().work.emplace_back(Recipe::Copy{from, to, bytes});
}

void RecipeBuilder::zero(Place to, int64_t bytes) {
  const int64_t words = bytes / kWordBytes, rest = bytes % kWordBytes;
  if (words > 0) round().work.emplace_back(Recipe::Zero{to, words});
  if (rest == 0) return;
  round().work.emplace_back(Recipe::Zero{zero_word_, 1});
  copy(zero_word_, to + words * kWordBytes, rest);
}

int64_t RecipeBuilder::piece_bytes(const Recipe::Message& message) const {
  const Distribution& distribution = occasion_.distribution;
  if (is_latency_bound(collective()) || distribution.host_of(message.peer) == distribution.host_of(device_))
    return message.bytes;
  if (collective().is(Opcode::kCollectivePermute)) {
    const int64_t chunk = occasion_.shaping.chunk_bytes;
    if (chunk == 0) return message.bytes;
    comm::check_message_count(message.bytes, message.bytes / chunk, "megascale_chunk_size");
    return std::min(chunk, message.bytes);
  }
  const int64_t count = comm::nearest_count(message.bytes, occasion_.shaping.target_dma_bytes);
  comm::check_message_count(message.bytes, count, "megascale_target_dma_size");
  // NCCL copies aligned bytes faster.
  return round_up(ceil_div(message.bytes, count), kArrayAlignment);
}

// The nth piece of every message goes in the nth exchange.
void RecipeBuilder::add(const Recipe::Message& message) {
  if (message.bytes == 0) return;
  std::vector<Recipe::Exchange>& exchanges = round().exchanges;
  const int64_t piece = piece_bytes(message);
  for (int64_t i = 0; i * piece < message.bytes; ++i) {
    if (std::ssize(exchanges) == i) exchanges.emplace_back();
    exchanges[i].push_back(
        {message.peer, message.is_sent, message.place + i * piece, std::min(piece, message.bytes - i * piece)});
  }
}

void RecipeBuilder::move(int64_t source, Place from, int64_t target, Place to, int64_t bytes) {
  if (source == rank_ && target == rank_) return copy(from, to, bytes);
  if (source == rank_) send((*group_)[target], from, bytes);
  if (target == rank_) receive((*group_)[source], to, bytes);
}

// It moves the widest words that fit, whatever the elements are.
void RecipeBuilder::transpose(Place from, Place to, int64_t rows, int64_t columns, int64_t bytes) {
  const int64_t run_bytes = bytes / rows / columns;
  for (ElementType word : {ElementType::kU64, ElementType::kU32, ElementType::kU16, ElementType::kU8}) {
    if (run_bytes % byte_width(word) != 0) continue;
    return launch({CollectiveKernel::Kind::kTranspose, {rows, columns, run_bytes / byte_width(word)}, word, word}, from,
                  to);
  }
}

Place RecipeBuilder::parts_of(Place array, const Shape& shape, int64_t dim) {
  const int64_t rows = product(std::span(shape.dims).first(dim));
  if (rows == 1 || members() == 1) return array;
  const Place parts = scratch(shape.bytes());
  transpose(array, parts, rows, members(), shape.bytes());
  return parts;
}

void RecipeBuilder::gather(Place own, Place parts, int64_t part_bytes, int64_t owners, int64_t neighbours) {
  const int64_t seat = rank_ % neighbours, first_neighbour = rank_ - seat;
  for (int64_t peer = seat; peer < members(); peer += neighbours) {
    if (rank_ < owners) move(rank_, own, peer, parts + rank_ * part_bytes, part_bytes);
    if (peer < owners && peer != rank_) move(peer, {}, rank_, parts + peer * part_bytes, part_bytes);
  }
  end_round();
  if (neighbours == 1) return;
  for (int64_t owner = 0; owner < owners; ++owner) {
    const Place part = parts + owner * part_bytes;
    for (int64_t peer = first_neighbour; peer < first_neighbour + neighbours; ++peer)
      move(first_neighbour + owner % neighbours, part, peer, part, part_bytes);
  }
  end_round();
}

Recipe RecipeBuilder::finish() && {
  Recipe recipe = {.scratch_bytes = scratch_bytes_};
  for (Round& each : rounds_) {
    std::ranges::move(each.work, std::back_inserter(recipe.steps));
    std::ranges::move(each.exchanges, std::back_inserter(recipe.steps));
  }
  return recipe;
}

}  // namespace stretto::cuda
