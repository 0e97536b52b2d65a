// How the dimensions of an operation's arrays correspond, which is all that propagation and the choice of a partition
// need to know of it. A factor is an index that several arrays share, like a letter of an einsum. A dimension is
// usually one factor; in a reshape it may be a product of several. One with no factor is never cut, and tied to
// nothing.
#pragma once

#include "ir/graph.h"
#include "spmd/axes.h"

namespace stretto::spmd {

struct Factor {
  enum class Kind : uint8_t {
    kParallel,  // its shards are computed apart
    kSummed,    // each shard gives a part of every result, and the parts must be combined
    kWhole,     // shardings propagate along it, but the operation needs it in one piece
  };
  struct Place {
    int array, dim;
  };

  int64_t size = 1;
  Kind kind = Kind::kParallel;
  bool shifts = false;  // a shard needs elements of other shards
  bool propagates = true;
  int64_t shard_multiple = 0;  // if set, shards must be of equal size, a multiple of this
  int64_t least_shard = 0;
  std::vector<Place> places;
};

// The part of a dimension's axes that falls on one of its factors.
struct Share {
  std::span<const Axis> axes;
  bool can_grow = false;  // whether an axis added to the dimension would fall on it too
};

struct Factors {
  std::vector<Factor> list;               // summed ones are in the order of the sum
  std::vector<std::vector<Dims>> arrays;  // operands, then results; for each dimension its factors, major first
  int operand_count = 0;

  // With no factors yet.
  Factors(const Dims& ranks, int operands);
  // For arrays whose dimensions all correspond.
  static Factors identity(const Dims& extents, int operands, int results);

  // `dims` has a dimension, or -1, for each array.
  void add(Factor factor, const Dims& dims);
  // Adds it to that dimension of every array that has one.
  void add_to_all(Factor factor, int64_t dim);

  const Dims& at(Factor::Place place) const { return arrays[place.array][place.dim]; }
  Share share(int factor, Factor::Place place, const Axes& axes) const;
};

// For anything but parameters, get-tuple-elements, barriers, and what holds sequences. With `free_random_bits`, the
// bits of rng-bit-generator may depend on how it is cut.
Factors factors_of(const Instruction& instruction, bool free_random_bits);

// Reads a custom call's sharding rule. Throws INVALID_ARGUMENT if it is malformed or does not fit the arrays.
void add_stated_factors(Factors& factors, const Instruction& call);
// For a gather or a scatter.
void add_indexing_factors(Factors& factors, const Instruction& op);

// The value that a chain of `sharding` instructions passes on.
Instruction* behind_shardings(Instruction* value);

}  // namespace stretto::spmd
