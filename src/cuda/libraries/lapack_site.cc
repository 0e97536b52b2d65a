#include "cuda/libraries/lapack_site.h"

namespace stretto::cuda {

LapackSite::LapackSite(const Instruction& custom_call, ElementType type, const Target& target)
    : CallPlanner(custom_call, target), type(type), instruction_(custom_call) {
  rows = extent(0, 1);
  columns = extent(0, 0);
  batches = custom_call.operands[0]->shape.elements() / rows / columns;
}

void LapackSite::require_arity(size_t operands, int results) const {
  require(instruction_.operands.size() == operands && instruction_.shape.result_count() == results);
}

int LapackSite::extent(size_t operand, int64_t dim) const {
  require(operand < instruction_.operands.size());
  const Dims& dims = instruction_.operands[operand]->shape.dims;
  const std::vector<Dims>& layouts = instruction_.get<CustomCall>().operand_layouts;
  require(dim < std::ssize(dims));
  const bool is_permuted = operand < layouts.size() && !layouts[operand].empty();
  const int64_t extent = dims.rbegin()[is_permuted ? position_of(layouts[operand], std::ssize(dims) - 1 - dim) : dim];
  require(extent > 0 && extent <= INT32_MAX);
  return static_cast<int>(extent);
}

int64_t LapackSite::setting(std::string_view name) const {
  const std::vector<ForeignAttribute>& all = instruction_.get<CustomCall>().attributes;
  const auto found = std::ranges::find(all, name, &ForeignAttribute::name);
  require(found != all.end() && found->kind == ForeignAttribute::Kind::kNumbers);
  require(found->numbers.shape().rank() == 0 && !is_inexact(found->numbers.shape().type));
  return found->numbers.integer_at(0);
}

cusolver::Triangle LapackSite::triangle() const {
  require(rows == columns && (setting("uplo") == 'L' || setting("uplo") == 'U'));
  return setting("uplo") == 'L' ? cusolver::Triangle::kLower : cusolver::Triangle::kUpper;
}

// cuSOLVER counts a matrix's elements in 32 bits.
Builder::Value LapackSite::shaped(size_t number, ElementType element, const Dims& dims) {
  const Shape& shape = array(number)->shape;
  require(product(dims) <= INT32_MAX && shape.type == element && shape.elements() > 0 &&
          shape.elements() % batches == 0 && shape.elements() / batches == product(dims));
  return reshape(array(number), joined({batches}, dims));
}

Builder::Value LapackSite::overwritten(Value start) {
  Value first = result(0, type, {start->shape.dims[1], start->shape.dims[2]});
  assign(first, start);
  return first;
}

BatchArray LapackSite::unread_info() { return parts_of(temporary({ElementType::kS32, {batches}})); }

BatchArray LapackSite::parts_of(Value array) const {
  if (array == nullptr) return {};
  return {place_of(array).value().start.array, array->shape.bytes() / batches};
}

Builder::Value LapackSite::screened_matrices(std::optional<cusolver::Triangle> read) {
  Value given = matrices();
  const auto is_finite = [&](Opcode part) { return unary(Opcode::kIsFinite, unary(part, given)); };
  Value is_bad =
      unary(Opcode::kNot, is_complex(type) ? binary(Opcode::kAnd, is_finite(Opcode::kReal), is_finite(Opcode::kImag))
                                           : unary(Opcode::kIsFinite, given));
  Value screened = select(is_bad, full(given->shape, 0), given);
  if (read) {
    const Shape indices = given->shape.with_type(ElementType::kS32);
    const Direction direction = *read == cusolver::Triangle::kLower ? Direction::kGe : Direction::kLe;
    is_bad = binary(Opcode::kAnd, is_bad, compare(direction, iota(indices, 2), iota(indices, 1)));
  }
  is_screened_ = stored(reduce(is_bad, full({ElementType::kPred}, 0), {1, 2}, Opcode::kOr));
  return screened;
}

void LapackSite::report_screened(Value info) { assign(info, select(is_screened_, full(info->shape, 1), info)); }

void LapackSite::solve(const char* routine, int64_t most_at_once, std::function<void(Solver&)> step) {
  call(Solver::library_call({routine, type, batches, rows, columns, most_at_once, std::move(step)}));
}

}  // namespace stretto::cuda
