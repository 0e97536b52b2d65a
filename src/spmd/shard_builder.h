// Builds the program of one device: its place along axes, masks for padding, collectives, and whole reshards.
#pragma once

#include "passes/apply_rule.h"
#include "spmd/device_lists.h"

namespace stretto::spmd {

// What one device has of an array. Its padding may hold anything.
struct Shard {
  Value value = nullptr;
  Dims extents;  // of the array
  Placement placement;
};

// What the builders of one computation share.
struct Target {
  Computation& computation;
  DeviceLists& devices;
  Axes manual;
  Value position = nullptr;
};

struct Move;

class ShardBuilder : public Builder {
 public:
  ShardBuilder(Target& target, const Instruction* source) : Builder(target.computation, source), target_(target) {}

  DeviceLists& devices() const { return target_.devices; }

  // A type for positions in a dimension of `extent` elements, with room to add and subtract them.
  static ElementType index_type(int64_t extent) { return extent < 1 << 29 ? ElementType::kS32 : ElementType::kS64; }
  // An array like `model`, full of `number`.
  Value like(Value model, int64_t number);
  Value plus(Value value, int64_t number) {
    return number == 0 ? value : binary(Opcode::kAdd, value, like(value, number));
  }
  Value clamped(Value value, int64_t low, int64_t high);
  // Whether begin <= value < end.
  Value is_within(Value value, int64_t begin, int64_t end);
  Value zeros(const Shape& shape) { return broadcast(constant(Literal(Shape{shape.type})), shape.dims); }
  // `value` where `condition` holds, and elsewhere the scalar `filler`.
  Value keep_where(Value condition, Value value, Value filler);
  // Pads or crops one dimension.
  Value pad_along(Value value, int64_t dim, int64_t low, int64_t high, Value filler = nullptr, int64_t interior = 0);
  Value dynamic_slice_along(Value value, int64_t dim, Value start, int64_t size);
  Value dynamic_update_along(Value value, Value update, int64_t dim, Value start);

  // `step` times the number of this device's shard along `axes`.
  Value offset(const Axes& axes, int64_t step, ElementType type = ElementType::kS32);
  // An array of `dims` that says whether that number is `index`.
  Value is_at(const Axes& axes, int64_t index, const Dims& dims);
  // The entry of `table` for this device's shard.
  Value look_up(const Axes& axes, const Dims& table);
  // An array of `dims` that counts along `dim` from `offset(axes, step)`.
  Value positions(const Dims& dims, int64_t dim, const Axes& axes, int64_t step);
  // The shard with `filler` in the padding of `dims`.
  Value masked(const Shard& shard, const Dims& dims, Value filler);
  // `value` on the first device along `axes`, and zeros on the others.
  Value only_on_first(Value value, const Axes& axes);

  Value all_gather(Value value, const Axes& axes, int64_t dim);
  Value all_reduce(Value value, const Axes& axes, Opcode combiner);
  Value permute(Value value, DeviceGroups pairs);

  // Combines parts along the unreduced axes that `wanted` lacks. The result may lie nearer to `wanted`.
  Shard combine(const Shard& parts, const Placement& wanted, Opcode combiner);
  Shard reshard(const Shard& shard, const Placement& wanted);

 private:
  Value position();
  Shard follow(Shard shard, const std::vector<Move>& moves, Opcode combiner);
  Value carry_out(const Move& move, const Shard& shard, Opcode combiner);
  Value all_to_all(const Move& move, Value value);
  Value reduce_scatter(const Move& move, const Shard& shard, Opcode combiner);

  Target& target_;
};

// What leaves every element exactly as it is: for a sum of floats, -0.
Literal neutral_of(Opcode combiner, ElementType type);

}  // namespace stretto::spmd
