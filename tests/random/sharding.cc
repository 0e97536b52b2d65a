#include "random/sharding.h"

#include "ir/builder.h"
#include "ir/verifier.h"
#include "numerics/identity.h"
#include "numerics/sum_order.h"
#include "random/random.h"
#include "reference/views.h"

namespace stretto::random {
namespace {

using enum Opcode;
using Value = Builder::Value;

Value small_whole_numbers(Builder& builder, Value value, Opcode combiner) {
  const ElementType type = value->shape.type;
  if (is_complex(type)) {
    return builder.make(kComplex, {small_whole_numbers(builder, builder.unary(kReal, value), combiner),
                                   small_whole_numbers(builder, builder.unary(kImag, value), combiner)});
  }
  Value wide = builder.convert(value, ElementType::kF32);
  Value whole = builder.convert(builder.binary(kMultiply, wide, builder.full(wide->shape, 37)), ElementType::kS32);
  whole = builder.binary(kRemainder, whole, builder.full(whole->shape, combiner == kAdd ? 3 : 2));
  if (combiner == kMultiply) whole = builder.binary(kOr, whole, builder.full(whole->shape, 1));
  return builder.convert(whole, type);
}

// One of two meshes of the same devices, now and then in another order.
class Spreader {
 public:
  explicit Spreader(uint64_t seed) : seed_(seed) {
    Random random(seed);
    sizes_ = random.one_of<Dims>({{2}, {3}, {4}, {2, 2}, {2, 2}, {2, 3}, {4, 2}, {2, 2, 2}, {6}, {3, 2, 2}, {16}});
    constraint_chance_ = random.one_of({10, 40, 90});
    oddity_chance_ = random.one_of({0, 0, 25});
    order_ = random.shuffled(count_to(product(sizes_)));
  }

  void run(Module& module) const {
    Distribution& distribution = module.distribution;
    distribution.device_count = product(sizes_);
    for (Value parameter : module.entry->parameters) distribution.parameters.push_back(at_edge(*parameter, 1, 90));
    for (Value result : module.entry->results) distribution.results.push_back(at_edge(*result, 2, 40));
    for_each_sequence(*module.entry, [&](Computation& computation) {
      computation.rewrite([&](Instruction& op) { return annotated(computation, op); });
      computation.remove_dead();
    });
  }

 private:
  Random random_for(const Instruction& op, uint64_t purpose) const {
    uint64_t hash = hash_combine(hash_combine(seed_, purpose), static_cast<uint64_t>(op.shape.type));
    for (int64_t extent : op.shape.dims) hash = hash_combine(hash, extent);
    return Random(hash_combine(hash, purpose == 1 ? op.position() : static_cast<uint64_t>(op.opcode)));
  }

  Axes axes_of_mesh(Random& random) const {
    const Dims sizes = random.percent(oddity_chance_) ? Dims(sizes_.rbegin(), sizes_.rend()) : sizes_;
    const Dims strides = row_major_strides(sizes);
    Axes axes;
    for (int64_t i : random.shuffled(count_to(std::ssize(sizes)))) axes.push_back({sizes[i], strides[i]});
    return axes;
  }

  Sharding sharding_of(Random& random, const Shape& shape, const Axes& axes, bool is_even) const {
    Sharding sharding{std::vector<Sharding::Dim>(shape.rank())};
    Dims left = shape.dims;
    for (const Axis& axis : axes) {
      Dims dims = count_to(shape.rank());
      std::erase_if(dims, [&](int64_t dim) { return is_even && left[dim] % axis.size != 0; });
      if (dims.empty() || random.percent(20)) continue;
      const int64_t dim = random.one_of(dims);
      sharding.dims[dim].axes.push_back(axis);
      left[dim] /= axis.size;
    }
    if (random.percent(oddity_chance_)) sharding.devices = order_;
    return sharding;
  }

  std::optional<Sharding> at_edge(const Instruction& value, uint64_t purpose, int chance) const {
    Random random = random_for(value, purpose);
    if (!random.percent(chance)) return std::nullopt;
    return sharding_of(random, value.shape, axes_of_mesh(random), true);
  }

  // Constrains the operands of `op`, and may put it in a manual computation.
  Value annotated(Computation& computation, Instruction& op) const {
    for (Value& operand : op.operands) {
      Random random = random_for(*operand, 3 + op.operands.size());
      if (operand->shape.is_tuple() || operand->shape.is_token() || !random.percent(constraint_chance_)) continue;
      operand = Builder(computation).make(kSharding, {operand}, constraint_for(random, operand->shape));
    }
    Random random = random_for(op, 0);
    return is_elementwise(op.opcode) && random.percent(10) ? as_manual(random, computation, op) : nullptr;
  }

  // A partial sum of floats would lose the sign of a zero, so only integers are left unreduced.
  Sharding constraint_for(Random& random, const Shape& shape) const {
    Axes axes = axes_of_mesh(random);
    Axes unreduced;
    if (is_integer(shape.type) && seed_ % 3 == 0) {
      unreduced = {{sizes_.back(), 1}};
      std::erase_if(axes, [&](Axis axis) { return axis.stride % sizes_.back() != 0; });
    }
    Sharding sharding = sharding_of(random, shape, axes, random.percent(40));
    sharding.unreduced = unreduced;
    for (Sharding::Dim& dim : sharding.dims) dim.is_open = random.percent(15);
    return sharding;
  }

  Value as_manual(Random& random, Computation& computation, const Instruction& op) const {
    Axes axes = axes_of_mesh(random);
    const bool is_partly_manual = axes.size() > 1 && random.percent(50);
    if (is_partly_manual) axes.pop_back();
    Sharding sharding = sharding_of(random, op.shape, axes, true);
    Dims part = op.shape.dims;
    for (size_t dim = 0; dim < part.size(); ++dim) {
      for (const Axis& axis : sharding.dims[dim].axes) part[dim] /= axis.size;
      sharding.dims[dim].is_open = is_partly_manual;
    }
    auto body = std::make_unique<Computation>();
    for (Value operand : op.operands) body->add_parameter({operand->shape.type, part});
    body->results = {Builder(*body).make(op.opcode, Shape{op.shape.type, part}, body->parameters, op.attributes)};
    const Manual manual{axes, std::vector(op.operands.size(), sharding), {sharding}};
    return Builder(computation).make(kManual, op.shape, op.operands, manual, only_body(std::move(body)));
  }

  uint64_t seed_;
  Dims sizes_;
  int constraint_chance_, oddity_chance_;
  Dims order_;
};

}  // namespace

void make_sums_exact(Module& module) {
  for_each_sequence(*module.entry, [](Computation& computation) {
    computation.rewrite([&](Instruction& op) -> Value {
      const bool contracts = op.is(kDot) || op.is(kConvolution);
      if (!contracts && !op.is(kReduce) && !op.is(kScatter)) return nullptr;
      const std::optional<Opcode> combiner = contracts ? kAdd : tree_combiner(op.body());
      if (!combiner || !rounds(*combiner, op.shape.type)) return nullptr;
      Builder builder(computation);
      for (int64_t i : contracts ? Dims{0, 1} : op.is(kReduce) ? Dims{0} : Dims{2}) {
        op.operands[i] = small_whole_numbers(builder, op.operands[i], *combiner);
      }
      return nullptr;
    });
  });
}

void distribute(Module& module, uint64_t seed) {
  Spreader(seed).run(module);
  verify(module);
}

Literal shard_of(const Literal& array, const Sharding& sharding, int64_t device) {
  const int64_t position = sharding.devices->empty() ? device : position_of(*sharding.devices, device);
  reference::View view = reference::View::dense(array.shape().dims);
  for (size_t dim = 0; dim < sharding.dims.size(); ++dim) {
    for (const Axis& axis : sharding.dims[dim].axes) {
      view.dims[dim] /= axis.size;
      view.offset += position / axis.stride % axis.size * view.dims[dim] * view.strides[dim];
    }
  }
  return reference::materialized(array, view);
}

}  // namespace stretto::random
