// The older way to state shardings, which JAX uses when `jax_use_shardy_partitioner` is off: `mhlo.sharding`
// attributes, and a manual computation spelt as a call between conversions to and from shards.
#pragma once

#include <unordered_map>

#include "import/bytecode.h"

namespace stretto::bytecode {

class Site;

// One for each of `shapes`, from HLO text or a serialised OpSharding. Manual axes are left out, and what is unknown or
// wholly manual gives nothing.
std::vector<std::optional<Sharding>> read_xla_shardings(std::string_view stated, const std::vector<Shape>& shapes);

// The parts of `axes` that are not among `others`, however each list has merged neighbours.
Axes axes_without(const Axes& axes, const Axes& others);

class Gspmd {
 public:
  using Values = std::vector<Instruction*>;

  explicit Gspmd(File& file) : file_(file) {}

  // Of an operation's results. Empty if it states none.
  std::vector<std::optional<Sharding>> shardings(const Operation& operation, const std::vector<Shape>& shapes) const;
  // The group whose members are sharded alike, if its result is in one.
  std::optional<int64_t> group_of(const Operation& operation) const;

  // The rules of the conversions. Shards exist only inside the manual computation; outside it they are stand-ins.
  Values to_shard(Site& site);
  Values to_whole(Site& site);
  // Nothing unless the call is between conversions.
  std::optional<Values> manual_call(Site& site);

 private:
  // Where an array crosses into or out of a manual computation.
  struct Boundary {
    const Operation* conversion;
    const Operation* outside;  // states how the whole array is cut
    const Operation* inside;   // states the manual axes
  };

  bool calls(const Operation& operation, std::string_view target) const;
  void find_boundaries(const Operation& parent);
  const Boundary* boundary_at(ValueId value);
  Sharding cut_of(const Boundary* boundary, const Shape& whole) const;

  File& file_;
  bool has_searched_ = false;
  std::unordered_map<ValueId, Boundary> boundaries_;           // by operand or result of a call
  std::unordered_map<const Operation*, Instruction*> wholes_;  // by conversion
  Axes manual_axes_;                                           // of the computations around the current one
};

}  // namespace stretto::bytecode
