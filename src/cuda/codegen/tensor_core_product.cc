// Each warp has a patch of the tile, and adds 32 bytes of terms at a time to each 16 rows by 8 columns of it: by
// mma.m16n8k16 for bf16 and f16, m16n8k8 for TF32 and m16n8k32 for s8.
//
// Operands come in fragments of 16 lines, each four quarters of 8 lines by 16 bytes. A lane has one word of each
// quarter. The left's quarters go down and then along the terms, and the right's along the terms and then down.
#include <fmt/core.h>

#include "cuda/codegen/patch_multiplier.h"

namespace stretto::cuda {
namespace {

constexpr int64_t kFragmentLines = 16, kQuarterLines = 8, kQuarters = 4;

std::string instruction_for(ElementType operand) {
  const std::string_view factor = operand == ElementType::kF32 ? "tf32" : name_of(operand);
  return fmt::format(
      "mma.sync.aligned.m16n8k{0}.row.col.{1}.{2}.{2}.{1} {{$0, $1, $2, $3}}, {{$4, $5, $6, $7}}, {{$8, $9}}, "
      "{{$10, $11, $12, $13}};",
      kSliceBytes / byte_width(operand), is_float(operand) ? "f32" : "s32", factor);
}

class TensorCoreMultiplier final : public PatchMultiplier {
 public:
  TensorCoreMultiplier(GpuEmitter& e, const MatrixProduct& product, const Tiling& tiling,
                       const std::array<Panel, 2>& panels)
      : e_(e), type_(product.operand_type), patch_(tiling.patch), panels_(panels) {
    const std::vector<Int> own = Int{&e, e.thread()}.resized(32).digits(
        {tiling.lines[0] / patch_[0], tiling.lines[1] / patch_[1], kWarpThreads});
    const Int lane = own[2];
    corner = {own[0] * patch_[0] + lane / 4, own[1] * patch_[1] + lane % 4 * 2};
    for (int side : {0, 1}) {
      Int line = lane / 4, term = lane % 4;
      if (loads_matrices(side)) {
        // Lanes 8q to 8q + 7 give ldmatrix the rows of quarter q, as they lie in memory.
        line = lane / (8 << side) % 2 * kQuarterLines;
        term = lane / (16 >> side) % 2 * quarter_terms();
        Int& row = panels[side].has_adjacent_terms ? line : term;
        row = row + lane % 8;
      }
      sources_.emplace_back(panels[side], side * panels[0].bytes, own[side] * patch_[side] + line, term);
    }
    for (int64_t row = 0; row < patch_[0]; row += kFragmentLines) {
      for (int64_t column = 0; column < patch_[1]; column += kQuarterLines) {
        for (int64_t i = 0; i < 4; ++i) places.push_back({row + i / 2 * kQuarterLines, column + i % 2});
      }
    }
  }

  int64_t slice_terms() const override { return 2 * quarter_terms(); }

  Values load(Int stage, int64_t term) const override {
    Values words;
    for (int side : {0, 1}) {
      for (int64_t line = 0; line < patch_[side]; line += kFragmentLines)
        words = joined(words, load_fragment(side, stage, line, term));
    }
    return words;
  }

  // Every other row goes backwards, so that each instruction shares an operand with the one before.
  void multiply(Values words, Values& sums) const override {
    if (type_ == ElementType::kF32)
      std::ranges::transform(words, words.begin(), [&](Value* it) { return to_tf32(it); });
    const int64_t rows = patch_[0] / kFragmentLines, columns = patch_[1] / kQuarterLines;
    const char* constraints = is_float(type_) ? "=f,=f,=f,=f,r,r,r,r,r,r,f,f,f,f" : "=r,=r,=r,=r,r,r,r,r,r,r,r,r,r,r";
    const std::string instruction = instruction_for(type_);
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t i = 0; i < columns; ++i) {
        const int64_t column = row % 2 == 0 ? i : columns - 1 - i;
        const auto left = words.begin() + kQuarters * row, right = words.begin() + kQuarters * rows + 2 * column;
        const auto own = sums.begin() + 4 * (row * columns + column);
        const Values operands = {left[0],  left[1], left[2], left[3], right[0],
                                 right[1], own[0],  own[1],  own[2],  own[3]};
        std::ranges::copy(four_results(sums[0]->getType(), instruction, constraints, operands), own);
      }
    }
  }

 private:
  int64_t quarter_terms() const { return kSliceBytes / 2 / byte_width(type_); }
  // ldmatrix can transpose only elements of 16 bits.
  bool loads_matrices(int side) const { return panels_[side].has_adjacent_terms || byte_width(type_) == 2; }

  Values four_results(llvm::Type* type, const std::string& text, const char* constraints,
                      const Values& operands) const {
    Value* all = e_.assembly(llvm::StructType::get(type, type, type, type), text, constraints, operands);
    Values results;
    for (unsigned i = 0; i < 4; ++i) results.push_back(e_.CreateExtractValue(all, i));
    return results;
  }

  Values load_fragment(int side, Int stage, int64_t line, int64_t term) const {
    if (loads_matrices(side)) {
      return four_results(e_.getInt32Ty(),
                          fmt::format("ldmatrix.sync.aligned.m8n8.x4{}.shared.b16 {{$0, $1, $2, $3}}, [$4];",
                                      panels_[side].has_adjacent_terms ? "" : ".trans"),
                          "=r,=r,=r,=r,r,~{memory}",
                          {e_.CreatePtrToInt(sources_[side].at(stage, line, term), e_.getInt32Ty())});
    }
    Values words;
    for (int64_t quarter = 0; quarter < kQuarters; ++quarter) {
      const int64_t down = quarter >> side & 1, along = quarter >> (1 - side) & 1;
      words.push_back(e_.CreateLoad(
          e_.getInt32Ty(), sources_[side].at(stage, line + down * kQuarterLines, term + along * quarter_terms())));
    }
    return words;
  }

  // To nearest, with ties to even, as reduce-precision does. Before sm_90, cvt takes ties away from zero.
  Value* to_tf32(Value* word) const {
    constexpr uint32_t kDroppedBits = 13, kDropped = (1 << kDroppedBits) - 1, kNan = INT32_MAX;
    Value* number = e_.CreateBitCast(word, e_.getFloatTy());
    if (e_.target().architecture >= 90)
      return e_.assembly(word->getType(), "cvt.rn.tf32.f32 $0, $1;", "=r,f", {number});
    Value* bias = e_.CreateAdd(e_.CreateAnd(e_.CreateLShr(word, kDroppedBits), 1), e_.getInt32(kDropped / 2));
    return e_.CreateAnd(e_.CreateSelect(e_.CreateFCmpUNO(number, number), e_.getInt32(kNan), e_.CreateAdd(word, bias)),
                        ~kDropped);
  }

  GpuEmitter& e_;
  const ElementType type_;
  const std::array<int64_t, 2> patch_;
  const std::array<Panel, 2>& panels_;
  std::vector<PanelPlace> sources_;
};

}  // namespace

std::unique_ptr<PatchMultiplier> tensor_core_multiplier(GpuEmitter& e, const MatrixProduct& product,
                                                        const Tiling& tiling, const std::array<Panel, 2>& panels) {
  return std::make_unique<TensorCoreMultiplier>(e, product, tiling, panels);
}

}  // namespace stretto::cuda
