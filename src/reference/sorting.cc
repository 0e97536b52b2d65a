#include "reference/array_function.h"
#include "reference/operations.h"
#include "reference/views.h"

namespace stretto::reference {
namespace {

// Orders positions in some arrays by a sort's comparator.
class Sorter {
 public:
  Sorter(const Computation& comparator, const Literals& arrays)
      : less_(comparator), arrays_(arrays), arguments_(2 * arrays.size()) {}

  // A stable merge sort. The standard one may run out of bounds if the comparator is not a strict weak order.
  void sort(Dims& offsets) {
    const int64_t count = std::ssize(offsets);
    merged_.resize(count);
    for (int64_t run = 1; run < count; run *= 2) {
      for (int64_t begin = 0; begin < count; begin += 2 * run) {
        merge(offsets, begin, std::min(begin + run, count), std::min(begin + 2 * run, count));
      }
      offsets.swap(merged_);
    }
  }

 private:
  void merge(const Dims& offsets, int64_t begin, int64_t middle, int64_t end) {
    int64_t left = begin;
    int64_t right = middle;
    for (int64_t i = begin; i < end; ++i) {
      const bool takes_right = left == middle || (right < end && less(offsets[right], offsets[left]));
      merged_[i] = offsets[takes_right ? right++ : left++];
    }
  }

  bool less(int64_t left, int64_t right) {
    for (size_t array = 0; array < arrays_.size(); ++array) {
      arguments_[2 * array] = element_at(arrays_[array], left);
      arguments_[2 * array + 1] = element_at(arrays_[array], right);
    }
    return less_.holds(arguments_);
  }

  ArrayFunction less_;
  const Literals& arrays_;
  std::vector<const std::byte*> arguments_;
  Dims merged_;
};

// For each element of the arrays as sorted along `dim`, the offset that it comes from.
Dims sorted_offsets(const Computation& comparator, const Literals& arrays, int64_t dim) {
  const Shape& shape = arrays[0].shape();
  const View all = View::dense(shape.dims);
  Sorter sorter(comparator, arrays);
  Dims result(shape.elements());
  Dims line(shape.dims[dim]);
  for (int64_t start : all.picked(other_dims(shape.rank(), {dim})).offsets()) {
    for (int64_t i = 0; i < std::ssize(line); ++i) line[i] = start + i * all.strides[dim];
    sorter.sort(line);
    for (int64_t i = 0; i < std::ssize(line); ++i) result[start + i * all.strides[dim]] = line[i];
  }
  return result;
}

}  // namespace

Literals sort(const Instruction& instruction, const Literals& operands) {
  const Dims offsets = sorted_offsets(instruction.body(), operands, instruction.position());
  Literals results;
  for (const Literal& operand : operands) results.push_back(elements_at(operand, offsets, operand.shape().dims));
  return results;
}

Literals top_k(const Instruction& instruction, const Literal& operand) {
  const Shape& shape = operand.shape();
  const Direction direction = instruction.get<TopK>().largest ? Direction::kGt : Direction::kLt;
  const Computation comparator = one_operation(Opcode::kCompare, ElementType::kPred, {shape.type, shape.type},
                                               Comparison{direction, is_float(shape.type)});
  const Dims order = sorted_offsets(comparator, {operand}, shape.rank() - 1);
  const Dims& dims = instruction.shape.result(0).dims;
  const Dims offsets = pick(order, View{dims, row_major_strides(shape.dims)}.offsets());
  Literal indices(instruction.shape.result(1));
  const std::span<int32_t> index = indices.as<int32_t>();
  for (size_t i = 0; i < offsets.size(); ++i) index[i] = static_cast<int32_t>(offsets[i] % shape.dims.back());
  return {elements_at(operand, offsets, dims), indices};
}

}  // namespace stretto::reference
