// Writes a recipe as rounds, each some work on the GPU and then an exchange. Every operand starts again at the first
// round, so those of a combined collective travel together. All members must count their rounds alike.
#pragma once

#include "cuda/collectives/recipe.h"

namespace stretto::cuda {

class RecipeBuilder {
 public:
  RecipeBuilder(const Occasion& occasion, int64_t device);

  const Occasion& occasion() const { return occasion_; }
  const Instruction& collective() const { return occasion_.collective; }
  int64_t members() const { return collective().get<Collective>().group_size(); }
  // -1 for a device in no group, and in a permute.
  int64_t rank() const { return rank_; }

  static Place operand(int index) { return {index}; }
  Place result(int index) const { return {static_cast<int>(collective().operands.size()) + index}; }
  // Aligned for kernels.
  Place scratch(int64_t bytes);

  void rewind() { round_ = 0; }
  // What follows sees what has been received.
  void end_round() { ++round_; }

  void launch(CollectiveKernel kernel, Place from, Place to);
  void copy(Place from, Place to, int64_t bytes);
  void zero(Place to, int64_t bytes);
  // Peers are devices.
  void send(int64_t peer, Place from, int64_t bytes) { add({peer, true, from, bytes}); }
  void receive(int64_t peer, Place to, int64_t bytes) { add({peer, false, to, bytes}); }
  // This member's side, if it has one, of a move between two ranks.
  void move(int64_t source, Place from, int64_t target, Place to, int64_t bytes);

  // An array that is cut along `dim` into a part for each member, with those parts made contiguous.
  Place parts_of(Place array, const Shape& shape, int64_t dim);
  // The reverse: `fill` is given the place for contiguous parts.
  template <typename Fill>
  void join_parts(Place array, const Shape& shape, int64_t dim, const Fill& fill) {
    const int64_t rows = product(std::span(shape.dims).first(dim));
    const Place parts = rows == 1 || members() == 1 ? array : scratch(shape.bytes());
    fill(parts);
    if (parts != array) transpose(parts, array, members(), rows, shape.bytes());
  }

  // The part of each of the first `owners` ranks goes to its place among `parts` in all. With several `neighbours`,
  // which then divide `owners`, a part crosses to each process once, and its receiver there passes it on.
  void gather(Place own, Place parts, int64_t part_bytes, int64_t owners, int64_t neighbours);

  Recipe finish() &&;

 private:
  struct Round {
    std::vector<Recipe::Step> work;
    std::vector<Recipe::Exchange> exchanges;  // one, unless messages are cut
  };

  Round& round();
  void add(const Recipe::Message& message);
  int64_t piece_bytes(const Recipe::Message& message) const;
  void transpose(Place from, Place to, int64_t rows, int64_t columns, int64_t bytes);

  const Occasion& occasion_;
  const int64_t device_;
  const Dims* group_ = nullptr;
  int64_t rank_ = -1;
  std::vector<Round> rounds_;
  size_t round_ = 0;
  int64_t scratch_bytes_ = 0;
  Place zero_word_;  // the driver fills only whole words, so the last bytes of zeros are copied from here
};

// all-reduce and reduce-scatter.
Recipe reduction_recipe(const Occasion& occasion, int64_t device);

}  // namespace stretto::cuda
