// The factors of each operation.
#include <numeric>

#include "numerics/identity.h"
#include "numerics/sum_order.h"
#include "spmd/factors.h"

namespace stretto::spmd {
namespace {

using enum Factor::Kind;
using enum Opcode;

// Each shard of a concatenation looks at every piece.
constexpr size_t kMostShiftedPieces = 8;

// For an operation that treats each dimension by itself. `amend` is given each, with a parallel factor.
void add_by_dim(Factors& factors, const Shape& shape, const std::function<void(int64_t, Factor&)>& amend) {
  for (int64_t dim = 0; dim < shape.rank(); ++dim) {
    Factor factor{shape.dims[dim]};
    amend(dim, factor);
    factors.add_to_all(std::move(factor), dim);
  }
}

void add_batch(Factors& factors, const Shape& shape, int64_t inner_dims) {
  for (int64_t dim = 0; dim < shape.rank() - inner_dims; ++dim) factors.add_to_all({shape.dims[dim]}, dim);
}

// One side of a reshape, as its factors are taken off from the major end.
struct Cursor {
  const Dims& extents;
  int64_t dim = -1;
  int64_t left = 1;  // of the dimension
  int64_t passed = 1;

  bool find_next() {
    while (left == 1 && ++dim < std::ssize(extents)) left = extents[dim];
    return left != 1;
  }
  void pass(int64_t size) {
    left /= size;
    passed *= size;
  }
};

void add_reshape(Factors& factors, const Dims& from, const Dims& to) {
  Cursor in{from}, out{to};
  while (in.find_next() || out.find_next()) {
    out.find_next();
    if (const int64_t common = std::gcd(in.left, out.left); in.passed == out.passed && common > 1) {
      factors.add({common}, {in.dim, out.dim});
      in.pass(common);
      out.pass(common);
      continue;
    }
    // The two sides have parted. The one that is behind goes on alone until they meet again.
    const bool is_in = in.passed <= out.passed;
    Cursor& behind = is_in ? in : out;
    const int64_t ahead = (is_in ? out : in).passed;
    const int64_t gap = ahead % behind.passed == 0 ? ahead / behind.passed : 1;
    const int64_t size = gap > 1 && behind.left % gap == 0 ? gap : behind.left;
    factors.add({size, kWhole}, {is_in ? in.dim : -1, is_in ? -1 : out.dim});
    behind.pass(size);
  }
}

// A single element of a dimension is on one device, and reaches the others as in a gather.
void add_slice(Factors& factors, const Shape& input, const Shape& result) {
  for (int64_t dim = 0; dim < input.rank(); ++dim) {
    const bool is_sliced = result.dims[dim] != input.dims[dim];
    if (is_sliced && result.dims[dim] == 1) {
      factors.add({input.dims[dim], kSummed}, {dim, -1});
    } else {
      factors.add({.size = result.dims[dim], .shifts = is_sliced}, {dim, dim});
    }
  }
}

void add_dot(Factors& factors, const Instruction& dot) {
  const auto& dims = dot.get<DotDims>();
  const Shape& lhs = dot.operands[0]->shape;
  const Shape& rhs = dot.operands[1]->shape;
  int64_t out = 0;
  for (size_t i = 0; i < dims.lhs_batch.size(); ++i) {
    factors.add({lhs.dims[dims.lhs_batch[i]]}, {dims.lhs_batch[i], dims.rhs_batch[i], out++});
  }
  for (int64_t dim : other_dims(lhs.rank(), joined(dims.lhs_batch, dims.lhs_contracting))) {
    factors.add({lhs.dims[dim]}, {dim, -1, out++});
  }
  for (int64_t dim : other_dims(rhs.rank(), joined(dims.rhs_batch, dims.rhs_contracting))) {
    factors.add({rhs.dims[dim]}, {-1, dim, out++});
  }
  for (size_t i = 0; i < dims.lhs_contracting.size(); ++i) {
    factors.add({lhs.dims[dims.lhs_contracting[i]], kSummed}, {dims.lhs_contracting[i], dims.rhs_contracting[i], -1});
  }
}

bool is_pointwise(const WindowDim& window) {
  return window.size == 1 && window.stride == 1 && window.low == 0 && window.high == 0 && window.base_dilation == 1;
}

void add_convolution(Factors& factors, const Instruction& instruction) {
  const auto& conv = instruction.get<Convolution>();
  const Dims& kernel = instruction.operands[1]->shape.dims;
  const Dims& out = instruction.shape.dims;
  const int64_t groups = conv.feature_groups * conv.batch_groups;
  const auto add = [&](Factor factor, const Dims& dims) {
    if (factor.size != 1) factors.add(std::move(factor), dims);
  };
  add({groups},
      {conv.batch_groups > 1 ? conv.input_batch : conv.input_feature, conv.kernel_output_feature, conv.output_feature});
  add({out[conv.output_batch]}, {conv.input_batch, -1, conv.output_batch});
  add({kernel[conv.kernel_input_feature], kSummed}, {conv.input_feature, conv.kernel_input_feature, -1});
  add({out[conv.output_feature] / groups}, {-1, conv.kernel_output_feature, conv.output_feature});
  for (size_t i = 0; i < conv.window.size(); ++i) {
    const WindowDim& window = conv.window[i];
    const int64_t places = out[conv.output_spatial[i]];
    // In the gradient of a kernel, the window is what spans the image.
    if (places >= window.size || window.reversed) {
      add({.size = places, .shifts = !is_pointwise(window)}, {conv.input_spatial[i], -1, conv.output_spatial[i]});
    } else {
      add({.size = window.size, .kind = kSummed, .shifts = true, .shard_multiple = 1},
          {conv.input_spatial[i], conv.kernel_spatial[i], -1});
    }
  }
}

void add_reduce(Factors& factors, const Instruction& reduce) {
  const Shape& input = reduce.operands[0]->shape;
  const int count = reduce.shape.result_count();
  const Factor::Kind reduced = tree_combiner(reduce.body()) ? kSummed : kWhole;
  int64_t out = 0;
  for (int64_t dim = 0; dim < input.rank(); ++dim) {
    const bool is_kept = !contains(reduce.dimensions(), dim);
    factors.add({input.dims[dim], is_kept ? kParallel : reduced},
                joined(joined(Dims(count, dim), Dims(count, -1)), Dims(count, is_kept ? out++ : -1)));
  }
}

void add_cumulative(Factors& factors, const Instruction& scan) {
  const std::optional<Opcode> combiner = tree_combiner(scan.body());
  add_by_dim(factors, scan.shape, [&](int64_t dim, Factor& factor) {
    if (dim != scan.get<Cumulative>().dim) return;
    factor.kind = combiner ? kParallel : kWhole;
    factor.shard_multiple = combiner && !rounds(*combiner, scan.shape.type) ? 1 : kCumulativeBlock;
  });
}

void add_select_and_scatter(Factors& factors, const Instruction& instruction) {
  const bool adds = tree_combiner(instruction.body(1)) == kAdd;
  add_by_dim(factors, instruction.shape, [&](int64_t dim, Factor& factor) {
    const WindowDim& window = instruction.get<Window>().dims[dim];
    if (is_pointwise(window)) return;
    factor = {factor.size, adds && window.base_dilation == 1 ? kParallel : kWhole, true, true, window.stride};
  });
}

// A window of an array: a dimension that it does not span is cut in the array alone.
void add_dynamic_window(Factors& factors, const Instruction& instruction) {
  const bool reads = instruction.is(kDynamicSlice);
  const Shape& array = instruction.operands[0]->shape;
  const Shape& window = reads ? instruction.shape : instruction.operands[1]->shape;
  for (int64_t dim = 0; dim < array.rank(); ++dim) {
    if (window.dims[dim] == array.dims[dim]) {
      factors.add_to_all({array.dims[dim]}, dim);
      continue;
    }
    Dims dims(factors.arrays.size(), -1);
    dims.front() = dim;
    if (!reads) dims.back() = dim;
    factors.add({array.dims[dim], reads ? kSummed : kParallel}, dims);
  }
}

// A transform of several dimensions takes them one at a time, so it moves its axes about by itself.
void add_fft(Factors& factors, const Instruction& fft) {
  const int64_t transformed = std::ssize(fft.get<Fft>().lengths);
  add_by_dim(factors, fft.shape, [&](int64_t dim, Factor& factor) {
    if (transformed == 1 && dim == fft.shape.rank() - 1) factor.kind = kWhole;
    factor.propagates = factor.size == fft.operands[0]->shape.dims[dim];
  });
}

void add_triangular_solve(Factors& factors, const Instruction& solve) {
  const auto& form = solve.get<Triangular>();
  const int64_t rows = solve.shape.rank() - 2;
  const int64_t columns = rows + 1;
  const int64_t solved = form.left_side ? rows : columns;
  const int64_t free = form.left_side ? columns : rows;
  const bool is_transposed = form.transpose != Triangular::Transpose::kNone;
  add_batch(factors, solve.shape, 2);
  factors.add({solve.shape.dims[solved], kWhole}, {is_transposed ? free : solved, solved, -1});
  factors.add({solve.shape.dims[free]}, {-1, free, free});
  factors.add({solve.shape.dims[solved], kWhole}, {is_transposed ? solved : free, -1, solved});
}

// A device can make the bits of whole rows by skipping ahead, if its rows take a whole number of counters.
void add_random_bits(Factors& factors, const Instruction& generator, bool free_random_bits) {
  const Shape& bits = generator.shape.result(1);
  if (generator.operands[0]->shape.type != ElementType::kU64 || bits.rank() == 0 || bits.elements() == 0) return;
  if (free_random_bits) {
    for (int64_t dim = 0; dim < bits.rank(); ++dim) factors.add({bits.dims[dim]}, {-1, -1, dim});
    return;
  }
  const bool is_threefry = generator.get<Generator>().algorithm == Generator::Algorithm::kThreeFry;
  const int64_t rows = is_threefry ? 2 : 4 / std::gcd<int64_t>(4, bits.elements() / bits.dims[0]);
  factors.add({.size = bits.dims[0], .shard_multiple = rows}, {-1, -1, 0});
}

// A collective of a partly manual computation, whose free axes are still to be dealt with.
void add_collective(Factors& factors, const Instruction& collective) {
  const Dims& exchanged = collective.get<Collective>().dims;
  for (int i = 0; i < factors.operand_count; ++i) {
    const Shape& shape = collective.operands[i]->shape;
    for (int64_t dim = 0; dim < shape.rank(); ++dim) {
      if (!exchanged.empty() && exchanged[i] == dim) continue;
      Dims dims(factors.arrays.size(), -1);
      dims[i] = dims[factors.operand_count + i] = dim;
      factors.add({shape.dims[dim]}, dims);
    }
  }
}

void add_factors(Factors& factors, const Instruction& op, bool free_random_bits) {
  const Shape& shape = op.shape.result(0);
  const Shape& input = op.operands[0]->shape;
  const auto shifts_where = [&](const std::function<bool(int64_t)>& test) {
    add_by_dim(factors, shape, [&](int64_t dim, Factor& factor) { factor.shifts = test(dim); });
  };
  if (is_elementwise(op.opcode) || op.is(kSharding)) return add_batch(factors, shape, 0);
  switch (op.opcode) {
    case kBroadcast:
      for (int64_t dim = 0; dim < shape.rank(); ++dim) {
        factors.add({shape.dims[dim]}, {position_of(op.dimensions(), dim), dim});
      }
      return;
    case kTranspose:
      for (int64_t dim = 0; dim < shape.rank(); ++dim) factors.add({shape.dims[dim]}, {op.dimensions()[dim], dim});
      return;
    case kReshape:
      if (shape.elements() > 0) add_reshape(factors, input.dims, shape.dims);
      return;
    case kSlice:
      return add_slice(factors, input, shape);
    case kReverse:
      return shifts_where([&](int64_t dim) { return contains(op.dimensions(), dim); });
    case kPad:
      return shifts_where([&, &padding = op.get<Padding>()](int64_t dim) {
        return padding.low[dim] != 0 || padding.high[dim] != 0 || padding.interior[dim] != 0;
      });
    case kReduceWindow:
      return shifts_where([&](int64_t dim) { return !is_pointwise(op.get<Window>().dims[dim]); });
    case kConcatenate:
      shifts_where([&](int64_t dim) { return dim == op.position(); });
      if (op.operands.size() > kMostShiftedPieces) factors.list[op.position()].kind = kWhole;
      return;
    case kSort:
      add_batch(factors, shape, 0);
      factors.list[op.position()].kind = kWhole;
      factors.list[op.position()].propagates = shape.elements() != shape.dims[op.position()];
      return;
    case kTopK:
      add_batch(factors, shape, 1);
      return factors.add({.size = input.dims.back(), .shard_multiple = 1, .least_shard = shape.dims.back()},
                         {input.rank() - 1});
    case kCholesky:
      return add_by_dim(factors, shape, [&](int64_t dim, Factor& factor) {
        factor.kind = dim < shape.rank() - 2 ? kParallel : kWhole;
      });
      // clang-format off
    case kDynamicSlice:
    case kDynamicUpdateSlice: return add_dynamic_window(factors, op);
    case kGather:
    case kScatter:            return add_indexing_factors(factors, op);
    case kConvolution:        return add_convolution(factors, op);
    case kCumulative:         return add_cumulative(factors, op);
    case kDot:                return add_dot(factors, op);
    case kFft:                return add_fft(factors, op);
    case kReduce:             return add_reduce(factors, op);
    case kRngBitGenerator:    return add_random_bits(factors, op, free_random_bits);
    case kSelectAndScatter:   return add_select_and_scatter(factors, op);
    case kTriangularSolve:    return add_triangular_solve(factors, op);
    // clang-format on
    default:
      if (is_collective(op.opcode) && !op.is(kRaggedAllToAll)) add_collective(factors, op);
  }
}

}  // namespace

Factors factors_of(const Instruction& instruction, bool free_random_bits) {
  Dims ranks;
  bool reads_empty_array = false;
  for (const Instruction* operand : instruction.operands) {
    ranks.push_back(operand->shape.rank());
    reads_empty_array |= operand->shape.elements() == 0;
  }
  for (int i = 0; i < instruction.shape.result_count(); ++i) ranks.push_back(instruction.shape.result(i).rank());
  Factors factors(ranks, static_cast<int>(instruction.operands.size()));
  if (instruction.is(kCustomCall)) {
    add_stated_factors(factors, instruction);
  } else if (!instruction.operands.empty()) {
    add_factors(factors, instruction, free_random_bits);
  }
  if (reads_empty_array && !instruction.is(kConcatenate)) {
    for (Factor& factor : factors.list) {
      if (factor.shifts || factor.kind == kSummed || factor.size == 0) factor.kind = kWhole;
    }
  }
  return factors;
}

}  // namespace stretto::spmd
