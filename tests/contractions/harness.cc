#include "contractions/harness.h"

#include <bit>
#include <cmath>

#include "ir/builder.h"
#include "reference/interpreter.h"
#include "runtime/memory.h"

namespace stretto::cpu {
namespace {

constexpr std::byte kUntouched{0xff};

ElementType result_type(ElementType operand) {
  return operand == ElementType::kBF16 ? ElementType::kF32 : operand == ElementType::kS8 ? ElementType::kS32 : operand;
}

uint64_t random_element(ElementType type, Values values, Random& random) {
  if (is_integer(type)) return random.bits();
  double value = static_cast<double>(static_cast<int64_t>(random.bits())) * 0x1p-62;
  if (values == Values::kWithNonFinite && random.one_in(500)) value = random.one_in(2) ? NAN : value * INFINITY;
  if (values == Values::kTiny) value = std::ldexp(value, static_cast<int>(random.among({-130, -70, -64, -60})));
  if (type == ElementType::kF64) return std::bit_cast<uint64_t>(value);
  return std::bit_cast<uint32_t>(static_cast<float>(value)) >> (type == ElementType::kBF16 ? 16 : 0);
}

Literal random_literal(const Shape& shape, Values values, Random& random) {
  const Literal literal(shape);
  const int bytes = byte_width(shape.type);
  for (int64_t at = 0, end = shape.bytes(); at < end; at += bytes) {
    const uint64_t bits = random_element(shape.type, values, random);
    std::memcpy(literal.data() + at, &bits, bytes);
  }
  return literal;
}

View random_view(const Shape& shape, Layouts layouts, Random& random) {
  View view = {shape.type, shape.dims, row_major_strides(shape.dims)};
  if (layouts == Layouts::kRowMajor || random.one_in(3)) return view;
  int64_t stride = 1;
  for (int64_t dim : random.permutation(shape.rank())) {
    if (layouts == Layouts::kWithGaps && random.one_in(5)) stride += random.between(1, 3);
    view.strides[dim] = stride;
    stride *= shape.dims[dim];
  }
  return view;
}

// Exactly as long as the view reaches, so that a sanitiser sees any overrun.
std::vector<std::byte> laid_out(const Literal& literal, const View& view) {
  const int bytes = byte_width(view.type);
  const auto rank = std::ssize(view.dims);
  const int64_t* strides = view.strides.data();
  const int64_t* dims = view.dims.data();
  int64_t extent = 1;
  for (int64_t dim = 0; dim < rank; ++dim) extent += (dims[dim] - 1) * strides[dim];
  std::vector<std::byte> memory(extent * bytes, kUntouched);
  for (int64_t element = 0, count = product(view.dims); element < count; ++element) {
    int64_t offset = 0;
    for (int64_t dim = rank, rest = element; dim-- > 0; rest /= dims[dim]) offset += rest % dims[dim] * strides[dim];
    std::memcpy(&memory[offset * bytes], literal.data() + element * bytes, bytes);
  }
  return memory;
}

// A NaN's payload is not promised.
template <typename Float>
bool are_equal_but_for_nans(const std::vector<std::byte>& a, const std::vector<std::byte>& b) {
  for (size_t at = 0; at < a.size(); at += sizeof(Float)) {
    if (std::memcmp(&a[at], &b[at], sizeof(Float)) == 0) continue;
    Float first;
    Float second;
    std::memcpy(&first, &a[at], sizeof(Float));
    std::memcpy(&second, &b[at], sizeof(Float));
    if (!std::isnan(first) || !std::isnan(second)) return false;
  }
  return true;
}

}  // namespace

Dims Random::permutation(int64_t count) {
  Dims order = count_to(count);
  for (int64_t i = 1; i < count; ++i) std::swap(order[i], order[between(0, i)]);
  return order;
}

ElementType Random::operand_type() {
  using enum ElementType;
  constexpr ElementType kTypes[] = {kF32, kF32, kF32, kF32, kF32, kF64, kF64, kBF16, kBF16, kS8, kS32, kS64};
  return kTypes[bits() % std::size(kTypes)];
}

Case::Case(Opcode opcode, Attributes attributes, ElementType type, const Dims& left, const Dims& right, Random& random,
           CaseOptions options) {
  std::vector<Literal> values = {random_literal({type, left}, options.values, random),
                                 random_literal({type, right}, options.values, random)};
  Instruction* product =
      Builder(computation_)
          .make(opcode, {computation_.add_parameter({type, left}), computation_.add_parameter({type, right})},
                std::move(attributes));
  product->shape.type = result_type(type);
  instruction_ = product;
  values.push_back(interpret_instruction(*product, values)[0]);
  for (const Literal& value : values) {
    arrays_.push_back(random_view(value.shape(), options.layouts, random));
    memory_.push_back(laid_out(value, arrays_.back()));
  }
}

std::string Case::description() const {
  std::string text;
  for (const View& view : arrays_) {
    text += to_string(Shape{view.type, view.dims}) + " by";
    for (int64_t stride : view.strides) text += " " + std::to_string(stride);
    text += "; ";
  }
  return text;
}

bool Case::is_computed_by(const Routine& routine, int threads) const {
  constexpr int64_t kGuardBytes = 256;
  const int64_t scratch_bytes = routine.scratch_bytes();
  const Block scratch(scratch_bytes + kGuardBytes);
  std::memset(scratch.data(), static_cast<int>(kUntouched), scratch.size());
  std::vector<std::byte> result(memory_[2].size());
  std::memset(result.data(), static_cast<int>(kUntouched), result.size());
  void* const arrays[] = {const_cast<std::byte*>(memory_[0].data()), const_cast<std::byte*>(memory_[1].data()),
                          result.data()};
  routine.run(arrays, scratch.data(), ThreadPool::shared(threads));

  if (std::count(scratch.data() + scratch_bytes, scratch.data() + scratch.size(), kUntouched) != kGuardBytes)
    return false;
  if (std::memcmp(result.data(), memory_[2].data(), result.size()) == 0) return true;
  if (arrays_[2].type == ElementType::kF32) return are_equal_but_for_nans<float>(result, memory_[2]);
  return arrays_[2].type == ElementType::kF64 && are_equal_but_for_nans<double>(result, memory_[2]);
}

}  // namespace stretto::cpu
