#include "passes/patterns.h"
#include "passes/simplify_rules.h"

namespace stretto {
namespace {

// Each addition in a chain copies the list of pieces so far, so the list must stay short.
constexpr int64_t kMaxPieces = 16;

// A stretch of an array that is +0 outside its pieces.
struct Piece {
  int64_t start;
  Value value;
};

// The only dimension along which `value` is padded with zeros or concatenated.
std::optional<int64_t> pieced_dim(Value value) {
  if (value->is(Opcode::kConcatenate)) return value->position();
  if (!value->is(Opcode::kPad) || !is_splat_of(value->operands[1], 0)) return std::nullopt;
  const Padding& padding = value->get<Padding>();
  std::optional<int64_t> found;
  for (int64_t dim = 0; dim < value->shape.rank(); ++dim) {
    if (padding.interior[dim] != 0 || padding.low[dim] < 0 || padding.high[dim] < 0) return std::nullopt;
    if (padding.low[dim] + padding.high[dim] == 0) continue;
    if (found) return std::nullopt;
    found = dim;
  }
  return found;
}

void append_pieces(Value value, int64_t dim, std::vector<Piece>& pieces) {
  if (value->is(Opcode::kPad)) return pieces.push_back({value->get<Padding>().low[dim], value->operands[0]});
  int64_t start = 0;
  for (Value part : value->operands) {
    if (!is_splat_of(part, 0)) pieces.push_back({start, part});
    start += part->shape.dims[dim];
  }
}

}  // namespace

Value simplify_sum_of_pads(Builder& builder, const Instruction& sum) {
  const std::optional<int64_t> dim = pieced_dim(sum.operands[0]);
  if (!dim || pieced_dim(sum.operands[1]) != dim) return nullptr;
  std::vector<Piece> pieces;
  for (Value operand : sum.operands) append_pieces(operand, *dim, pieces);
  if (std::ssize(pieces) > kMaxPieces) return nullptr;
  std::sort(pieces.begin(), pieces.end(), [](const Piece& a, const Piece& b) { return a.start < b.start; });
  for (size_t i = 1; i < pieces.size(); ++i) {
    if (pieces[i - 1].start + pieces[i - 1].value->shape.dims[*dim] > pieces[i].start) return nullptr;
  }

  Values parts;
  int64_t end = 0;
  const auto fill_to = [&](int64_t start) {
    Shape gap = sum.shape;
    gap.dims[*dim] = start - end;
    if (start > end) parts.push_back(builder.full(gap, 0));
  };
  for (const Piece& piece : pieces) {
    fill_to(piece.start);
    // The addition stays, because it turns -0 into +0.
    parts.push_back(builder.binary(Opcode::kAdd, piece.value, builder.full(piece.value->shape, 0)));
    end = piece.start + piece.value->shape.dims[*dim];
  }
  fill_to(sum.shape.dims[*dim]);
  return builder.concatenate(std::move(parts), *dim);
}

}  // namespace stretto
