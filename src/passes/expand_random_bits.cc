// Threefry and Philox as integer arithmetic on arrays of counters, laid out as `reference/random_bits.cc` defines.
#include "passes/expand_rules.h"
#include "passes/patterns.h"

namespace stretto {
namespace {

// Arithmetic in which a scalar stands for an array full of it.
class Words {
 public:
  explicit Words(Builder& builder) : builder_(builder) {}

  Value apply(Opcode opcode, Value a, Value b) {
    return builder_.binary(opcode, a, builder_.broadcast(b, a->shape.dims));
  }
  Value apply(Opcode opcode, Value a, int64_t b) { return apply(opcode, a, full_of_integer(builder_, a->shape, b)); }
  template <typename Operand>
  Value add(Value a, Operand b) {
    return apply(Opcode::kAdd, a, b);
  }
  template <typename Operand>
  Value mix(Value a, Operand b) {
    return apply(Opcode::kXor, a, b);
  }

  Value low(Value wide) { return builder_.convert(wide, ElementType::kU32); }
  Value high(Value wide) { return low(apply(Opcode::kShiftRightLogical, wide, 32)); }
  Value widen(Value word) { return builder_.convert(word, ElementType::kU64); }
  Value join(Value low_word, Value high_word) {
    Value shifted = apply(Opcode::kShiftLeft, widen(high_word), 32);
    return apply(Opcode::kOr, widen(low_word), shifted);
  }
  Value rotate(Value word, int distance) {
    Value left = apply(Opcode::kShiftLeft, word, distance);
    return apply(Opcode::kOr, left, apply(Opcode::kShiftRightLogical, word, 32 - distance));
  }

  // The high half of a 128-bit counter whose low half has gone from `start` to `now`.
  Value carry_into(Value high_half, Value start, Value now) {
    Value wrapped = builder_.compare(Direction::kLt, now, builder_.broadcast(start, now->shape.dims));
    return add(widen(wrapped), high_half);
  }

 private:
  Builder& builder_;
};

Values threefry_2x32(Words& words, Value key, Value counters) {
  constexpr int kRotations[] = {13, 15, 26, 6, 17, 29, 16, 24};
  Values keys = {words.low(key), words.high(key)};
  keys.push_back(words.mix(words.mix(keys[0], keys[1]), 0x1BD11BDA));
  Value first = words.add(words.low(counters), keys[0]);
  Value second = words.add(words.high(counters), keys[1]);
  for (int round = 1; round <= 20; ++round) {
    first = words.add(first, second);
    second = words.mix(words.rotate(second, kRotations[(round - 1) % 8]), first);
    if (round % 4 != 0) continue;
    first = words.add(first, keys[round / 4 % 3]);
    second = words.add(second, words.add(keys[(round / 4 + 1) % 3], round / 4));
  }
  return {first, second};
}

Values philox_4x32(Words& words, Value key, Value counters_low, Value counters_high) {
  Values keys = {words.low(key), words.high(key)};
  Values x = {words.low(counters_low), words.high(counters_low), words.low(counters_high), words.high(counters_high)};
  for (int round = 0; round < 10; ++round) {
    Value first = words.apply(Opcode::kMultiply, words.widen(x[0]), 0xD2511F53);
    Value second = words.apply(Opcode::kMultiply, words.widen(x[2]), 0xCD9E8D57);
    x = {words.mix(words.mix(words.high(second), x[1]), keys[0]), words.low(second),
         words.mix(words.mix(words.high(first), x[3]), keys[1]), words.low(first)};
    keys = {words.add(keys[0], 0x9E3779B9), words.add(keys[1], 0xBB67AE85)};
  }
  return x;
}

// An array seen as [outer, length, inner], where the outputs of one counter are neighbours along the middle.
struct Arrangement {
  int64_t outer, length, inner;

  int64_t counters(int64_t outputs_each) const { return outer * ceil_div(length, outputs_each) * inner; }
};

// Threefry pairs its words along the first even dimension, or failing that, the longest.
Arrangement arrange_pairs(const Dims& dims) {
  if (dims.empty()) return {1, 1, 1};
  auto paired = std::find_if(dims.begin(), dims.end(), [](int64_t extent) { return extent % 2 == 0; });
  if (paired == dims.end()) paired = std::max_element(dims.begin(), dims.end());
  return {product({dims.begin(), paired}), *paired, product({paired + 1, dims.end()})};
}

Value interleave(Builder& builder, Values outputs, const Arrangement& arrangement) {
  const auto& [outer, length, inner] = arrangement;
  const int64_t each = std::ssize(outputs);
  for (Value& output : outputs) output = builder.reshape(output, {outer, ceil_div(length, each), 1, inner});
  Value whole = builder.reshape(builder.concatenate(std::move(outputs), 2), {outer, round_up(length, each), inner});
  return builder.slice_along(whole, 1, 0, length);
}

}  // namespace

Values expand_random_bits(Builder& builder, const Instruction& generator) {
  const Shape& shape = generator.shape.result(1);
  const bool is_threefry = generator.get<Generator>().algorithm == Generator::Algorithm::kThreeFry;
  const bool is_wide = bit_width(shape.type) == 64;
  const Arrangement arrangement =
      is_threefry && !is_wide ? arrange_pairs(shape.dims) : Arrangement{1, shape.elements(), 1};
  const int64_t count = arrangement.counters((is_threefry ? 2 : 4) / (is_wide ? 2 : 1));

  Words words(builder);
  Values state;
  for (int64_t i = 0; i < generator.operands[0]->shape.elements(); ++i) {
    state.push_back(builder.reshape(builder.slice_along(generator.operands[0], 0, i, i + 1), {}));
  }
  Value counters = words.add(builder.iota({ElementType::kU64, {count}}, 0), state[1]);
  Value next_counter = words.add(state[1], count);
  Values outputs;
  if (is_threefry) {
    outputs = threefry_2x32(words, state[0], counters);
  } else {
    const bool has_high_half = state.size() > 2;
    outputs =
        philox_4x32(words, state[0], counters, words.carry_into(state[has_high_half ? 2 : 0], state[1], counters));
    if (has_high_half) state[2] = words.carry_into(state[2], state[1], next_counter);
  }
  state[1] = next_counter;

  if (is_wide) {
    for (size_t i = 0; 2 * i < outputs.size(); ++i) outputs[i] = words.join(outputs[2 * i], outputs[2 * i + 1]);
    outputs.resize(outputs.size() / 2);
  }
  Value bits = builder.reshape(interleave(builder, std::move(outputs), arrangement), shape.dims);
  for (Value& number : state) number = builder.reshape(number, {1});
  return {builder.concatenate(std::move(state), 0),
          builder.bitcast(builder.convert(bits, integer_type(bit_width(shape.type), false)), shape.type)};
}

}  // namespace stretto
