// Operations that the graph lacks, written out as StableHLO's specification defines them.
#include <cmath>
#include <numbers>

#include "base/error.h"
#include "import/arithmetic.h"
#include "import/rules.h"
#include "ir/canonical.h"
#include "ir/float_format.h"
#include "ir/own_targets.h"

namespace stretto::bytecode {
namespace {

// The operand of a batch normalisation, seen along its feature dimension.
class Batch {
 public:
  explicit Batch(Site& site)
      : site_(site), dims_(site.operand(0)->shape.dims), feature_(site.integer("feature_index")) {}

  Array operand(size_t index) const { return {site_, site_.operand(index)}; }
  Array spread(const Array& per_feature) const { return per_feature.broadcast(dims_, {feature_}); }
  Array sum(const Array& array) const { return array.reduce(Opcode::kAdd, other_dims(std::ssize(dims_), {feature_})); }
  Array per_sample(const Array& sums) const {
    return sums / sums.number(static_cast<double>(product(pick(dims_, other_dims(std::ssize(dims_), {feature_})))));
  }
  Array centred(const Array& mean) const { return operand(0) - spread(mean); }
  Array deviation(const Array& variance) const {
    const Array epsilon(site_, site_.constant(site_.attribute("epsilon").literal()));
    return spread((variance + epsilon.convert(variance.shape().type)).apply(Opcode::kSqrt));
  }
  Array normalised(const Array& mean, const Array& variance) const {
    const Array differences = centred(mean);
    return differences / deviation(variance);
  }
  // Operands 1 and 2 are the scale and the offset.
  Array rescaled(const Array& normalised) const {
    const Array scaled = spread(operand(1)) * normalised;
    return scaled + spread(operand(2));
  }

 private:
  Site& site_;
  Dims dims_;
  int64_t feature_;
};

Values batch_norm_inference(Site& site) {
  const Batch batch(site);
  return {batch.rescaled(batch.normalised(batch.operand(3), batch.operand(4)))};
}

Values batch_norm_training(Site& site) {
  const Batch batch(site);
  const Array mean = batch.per_sample(batch.sum(batch.operand(0)));
  const Array centred = batch.centred(mean);
  const Array variance = batch.per_sample(batch.sum(centred * centred));
  return {batch.rescaled(centred / batch.deviation(variance)), mean, variance};
}

Values batch_norm_grad(Site& site) {
  const Batch batch(site);
  const Array gradient = batch.operand(4);
  const Array deviation = batch.deviation(batch.operand(3));
  const Array normalised = batch.centred(batch.operand(2)) / deviation;
  const Array of_offset = batch.sum(gradient);
  const Array of_scale = batch.sum(gradient * normalised);
  const Array centred_gradient = gradient - batch.spread(batch.per_sample(of_offset));
  const Array projected = centred_gradient - normalised * batch.spread(batch.per_sample(of_scale));
  return {batch.spread(batch.operand(1)) / deviation * projected, of_scale, of_offset};
}

Array random_bits(Site& site) {
  const Shape state{ElementType::kU64, {2}};
  const CustomCall next{.target = std::string(kNextRandomState), .result_layouts = {{}}, .has_side_effect = true};
  const Shape shape = Shape::of_results({state, site.shape().with_type(ElementType::kU64)});
  Value generator = site.make(Opcode::kRngBitGenerator, shape, canonical::custom_call(site, {}, {state}, next),
                              Generator{Generator::Algorithm::kThreeFry});
  return {site, site.result(generator, 1)};
}

// In [0, 1), with so few bits that the result's type rounds none up to 1.
Array random_fractions(Site& site) {
  const int bits = float_format(site.shape().type).mantissa_bits + 1;
  const Array random = random_bits(site);
  const Array integers = random.apply(Opcode::kShiftRightLogical, random.number(64 - bits)).convert(ElementType::kF64);
  return integers * integers.number(std::ldexp(1.0, -bits));
}

// By the Box-Muller transform.
Array random_normals(Site& site) {
  const Array first = random_fractions(site);
  const Array second = random_fractions(site);
  const Array radius = ((-first).apply(Opcode::kLog1p) * first.number(-2)).apply(Opcode::kSqrt);
  return radius * (second * second.number(2 * std::numbers::pi)).apply(Opcode::kCos);
}

Values rng(Site& site) {
  constexpr int64_t kNormal = 2;
  const ElementType type = site.shape().type;
  const Array a(site, site.operand(0));
  const Array b(site, site.operand(1));
  if (is_complex(type)) fail(ErrorCode::kUnimplemented, "complex random numbers are not supported");
  if (!is_float(type)) {
    const Array low = a.convert(ElementType::kU64);
    const Array span = b.convert(ElementType::kU64) - low;
    return {(low + random_bits(site).apply(Opcode::kRemainder, span)).convert(type)};
  }
  if (site.integer("rng_distribution") == kNormal) return {a + b * random_normals(site).convert(type)};
  const Array span = b - a;
  const Array drawn = a + span * random_fractions(site).convert(type);
  return {drawn.is(Direction::kLt, b).select(drawn, a)};
}

constexpr NamedRule kRules[] = {
    {"batch_norm_grad", batch_norm_grad},
    {"batch_norm_inference", batch_norm_inference},
    {"batch_norm_training", batch_norm_training},
    {"rng", rng},
};

}  // namespace

std::span<const NamedRule> expansion_rules() { return kRules; }

}  // namespace stretto::bytecode
