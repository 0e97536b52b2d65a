// Common sums have loops of their own. All else is evaluated from its definition in numerics/.
#include "comm/element_loops.h"

#include <map>

#include "numerics/sum_order.h"
#include "reference/array_function.h"

namespace stretto::comm {
namespace {

using reference::ArrayFunction;

template <typename T>
T load(const std::byte* data, int64_t index) {
  T value;
  std::memcpy(&value, data + index * sizeof value, sizeof value);
  return value;
}

template <typename T>
void store(std::byte* data, int64_t index, T value) {
  std::memcpy(data + index * sizeof value, &value, sizeof value);
}

// Spelt in vectors, since the compiler would take a result on top of an operand for a dependence.
template <typename T>
void add(const std::byte* lhs, const std::byte* rhs, std::byte* result, int64_t count) {
  using Vector [[gnu::vector_size(64)]] = T;
  constexpr int64_t kLanes = sizeof(Vector) / sizeof(T);
  for (int64_t i = 0; i < count / kLanes; ++i) store<Vector>(result, i, load<Vector>(lhs, i) + load<Vector>(rhs, i));
  for (int64_t i = count / kLanes * kLanes; i < count; ++i) store<T>(result, i, load<T>(lhs, i) + load<T>(rhs, i));
}

void widen_bf16(const std::byte* from, std::byte* to, int64_t count) {
  for (int64_t i = 0; i < count; ++i) store<uint32_t>(to, i, uint32_t{load<uint16_t>(from, i)} << 16);
}

void narrow_bf16(const std::byte* from, std::byte* to, int64_t count) {
  constexpr uint32_t kInfinity = 0x7f800000;
  constexpr uint32_t kNan = 0x7fc00000;
  for (int64_t i = 0; i < count; ++i) {
    const auto bits = load<uint32_t>(from, i);
    const uint32_t rounded = (bits & INT32_MAX) > kInfinity ? kNan : bits + 0x7fff + (bits >> 16 & 1);
    store(to, i, static_cast<uint16_t>(rounded >> 16));
  }
}

decltype(ElementLoops::combine) combining(Opcode combiner, ElementType type) {
  if (combiner == Opcode::kAdd) {
    if (type == ElementType::kF32) return add<float>;
    if (type == ElementType::kF64) return add<double>;
    if (is_integer(type) && bit_width(type) == 32) return add<uint32_t>;
    if (is_integer(type) && bit_width(type) == 64) return add<uint64_t>;
  }
  return std::bind_front(&ArrayFunction::combine, ArrayFunction::binary(combiner, type));
}

decltype(ElementLoops::widen) converting(ElementType from, ElementType to) {
  if (from == ElementType::kBF16) return widen_bf16;
  if (to == ElementType::kBF16) return narrow_bf16;
  return [function = ArrayFunction(reference::one_operation(Opcode::kConvert, to, {from}))](
             const std::byte* source, std::byte* target, int64_t count) mutable {
    function.run(std::array{source}, std::array{target}, count);
  };
}

}  // namespace

ElementLoops& ElementLoops::of(Opcode combiner, ElementType type) {
  thread_local std::map<std::pair<Opcode, ElementType>, ElementLoops> known;
  ElementLoops& loops = known[{combiner, type}];
  if (loops.combine) return loops;
  const ElementType carried = accumulator_type(combiner, type);
  if (carried != type) {
    loops.widen = converting(type, carried);
    loops.narrow = converting(carried, type);
  }
  loops.combine = combining(combiner, carried);
  return loops;
}

}  // namespace stretto::comm
