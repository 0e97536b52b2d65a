// Each warp has a patch of the tile, and adds 16 terms at a time to it by mma.m16n8k16, from the first to the last.
// Shared memory holds several steps of both operands, each in the order in which it lies in global memory, and copies
// run ahead of their use.
#include "cuda/codegen/product_tiles.h"

namespace stretto::cuda {
namespace {

constexpr int64_t kWarpsDown = 2, kWarpsAcross = 4, kThreads = kWarpsDown * kWarpsAcross * kWarpThreads;
constexpr int64_t kFragment = 16;  // lines and terms that one ldmatrix brings
constexpr int64_t kStepTerms = 32, kStages = 3;
constexpr int64_t kTermBytes = 2;
constexpr int64_t kChunk = kArrayAlignment / kTermBytes;
constexpr int64_t kBlocksToFillAGpu = 128;

TileGrid tile_for(const MatrixProduct& product) {
  constexpr TileGrid kLarge = {128, 128}, kSmall = {64, 64};
  return std::min(product.rows, product.columns) > 64 && kLarge.blocks(product) >= kBlocksToFillAGpu ? kLarge : kSmall;
}

// One step of one operand in shared memory.
struct Panel {
  bool has_adjacent_terms = true;
  int64_t lines = 0;

  int64_t width() const { return has_adjacent_terms ? kStepTerms : lines; }
  int64_t height() const { return has_adjacent_terms ? lines : kStepTerms; }
  // One chunk more than its width, which spreads eight rows over all the banks.
  int64_t stride() const { return width() + kChunk; }
  int64_t elements() const { return height() * stride(); }
};

std::array<Panel, 2> panels_of(const MatrixProduct& product, const TileGrid& grid) {
  return {Panel{product.left.has_adjacent_terms, grid.rows}, Panel{product.right.has_adjacent_terms, grid.columns}};
}

class TensorCoreEmitter {
 public:
  TensorCoreEmitter(GpuEmitter& emitter, const MatrixProduct& product, const TileGrid& grid)
      : e_(emitter),
        product_(product),
        tile_(emitter, product, grid),
        panels_(panels_of(product, grid)),
        patch_{grid.rows / kWarpsDown, grid.columns / kWarpsAcross},
        own_(emitter.unflatten(emitter.thread(), {kWarpsDown, kWarpsAcross, kWarpThreads})) {
    for (int64_t i = 0; i < patch_[0] * patch_[1] / kWarpThreads; ++i) {
      sums_.push_back(e_.stack_slot(e_.getFloatTy()));
      e_.CreateStore(llvm::ConstantFP::getZero(e_.getFloatTy()), sums_.back());
    }
  }

  void run() {
    for (int64_t step = 0; step + 1 < kStages; ++step) start_copies(e_.int64(step));
    e_.loop(e_.int64(0), e_.int64(ceil_div(product_.terms, kStepTerms)), 1, [&](Value* step) {
      e_.assembly(e_.getVoidTy(), "cp.async.wait_group " + std::to_string(kStages - 2) + ";", "~{memory}");
      // After it, this step is in place, and no warp still reads the stage that is filled next.
      e_.barrier();
      start_copies(e_.CreateAdd(step, e_.int64(kStages - 1)));
      for (int64_t term = 0; term < kStepTerms; term += kFragment) multiply(step, term);
    });
    e_.assembly(e_.getVoidTy(), "cp.async.wait_all;", "~{memory}");
    store_sums();
  }

 private:
  Value* lane_bit(int bit) { return e_.CreateAnd(e_.CreateLShr(own_[2], bit), 1); }

  Value* shared_address(int side, Value* step, Value* line, Value* term) {
    const Panel& panel = panels_[side];
    Value* stage =
        e_.CreateZExt(e_.CreateURem(e_.CreateTrunc(step, e_.getInt32Ty()), e_.getInt32(kStages)), e_.getInt64Ty());
    Value* start =
        e_.times_plus(stage, panels_[0].elements() + panels_[1].elements(), e_.int64(side * panels_[0].elements()));
    if (!panel.has_adjacent_terms) std::swap(line, term);
    return e_.CreateGEP(e_.getInt16Ty(), e_.dynamic_shared(),
                        e_.times_plus(line, panel.stride(), e_.CreateAdd(start, term)));
  }
  Value* as_word(Value* shared) { return e_.CreatePtrToInt(shared, e_.getInt32Ty()); }

  void start_copies(Value* step) {
    Value *first = e_.CreateMul(step, e_.int64(kStepTerms)), *end = e_.int64(product_.terms);
    for (int side : {0, 1}) {
      const Panel& panel = panels_[side];
      const int64_t unit = tile_.operand(side).has_whole_chunks ? kChunk : 1;
      const auto copy = [&](Value* number) {
        const std::vector<Value*> place = e_.unflatten(number, {panel.height(), panel.width() / unit});
        Value *line = place[0], *term = e_.CreateMul(place[1], e_.int64(unit));
        if (!panel.has_adjacent_terms) std::swap(line, term);
        Value* target = shared_address(side, step, line, term);
        term = e_.CreateAdd(first, term);
        if (unit == 1)
          return static_cast<void>(e_.CreateStore(tile_.load(side, line, term, end, e_.getInt16(0)), target));
        const ElementPlace source = tile_.place(side, line, term, end);
        Value* address = e_.CreateGEP(e_.getInt16Ty(), e_.arrays()[side],
                                      e_.CreateSelect(source.exists, source.offset, e_.int64(0)));
        e_.assembly(e_.getVoidTy(), "cp.async.cg.shared.global [$0], [$1], 16, $2;", "r,l,r,~{memory}",
                    {as_word(target), e_.CreateAddrSpaceCast(address, e_.getPtrTy(1)),
                     e_.CreateSelect(source.exists, e_.getInt32(16), e_.getInt32(0))});
      };
      e_.loop(e_.int64(0), e_.int64(panel.height() * panel.width() / unit), kThreads,
              [&](Value* start) { copy(e_.CreateAdd(start, e_.thread())); });
    }
    e_.assembly(e_.getVoidTy(), "cp.async.commit_group;", "~{memory}");
  }

  // Four squares of 8 by 8. The left's go down and then along the terms; the right's along the terms and then down.
  std::array<Value*, 4> load_fragment(int side, Value* step, int64_t first_line, int64_t first_term) {
    const bool transposes = !panels_[side].has_adjacent_terms;
    Value* line =
        e_.times_plus(own_[side], patch_[side], e_.times_plus(lane_bit(3 + side), kChunk, e_.int64(first_line)));
    Value* term = e_.times_plus(lane_bit(4 - side), kChunk, e_.int64(first_term));
    Value*& row = transposes ? term : line;
    row = e_.CreateAdd(row, e_.CreateAnd(own_[2], kChunk - 1));
    llvm::Type* words = llvm::StructType::get(e_.getContext(), std::vector<llvm::Type*>(4, e_.getInt32Ty()));
    Value* loaded = e_.assembly(words,
                                std::string("ldmatrix.sync.aligned.m8n8.x4") + (transposes ? ".trans" : "") +
                                    ".shared.b16 {$0, $1, $2, $3}, [$4];",
                                "=r,=r,=r,=r,r,~{memory}", {as_word(shared_address(side, step, line, term))});
    return {e_.CreateExtractValue(loaded, 0), e_.CreateExtractValue(loaded, 1), e_.CreateExtractValue(loaded, 2),
            e_.CreateExtractValue(loaded, 3)};
  }

  // The four sums of 16 rows and 8 columns.
  std::span<Value*> sums_at(int64_t row, int64_t column) {
    return std::span(sums_).subspan(4 * (row / kFragment * patch_[1] + column) / kChunk, 4);
  }

  void multiply(Value* step, int64_t term) {
    std::vector<std::array<Value*, 4>> rights;
    for (int64_t column = 0; column < patch_[1]; column += kFragment)
      rights.push_back(load_fragment(1, step, column, term));
    llvm::Type* floats = llvm::StructType::get(e_.getContext(), std::vector<llvm::Type*>(4, e_.getFloatTy()));
    for (int64_t row = 0; row < patch_[0]; row += kFragment) {
      const std::array<Value*, 4> left = load_fragment(0, step, row, term);
      for (int64_t column = 0; column < patch_[1]; column += kChunk) {
        std::vector<Value*> operands(left.begin(), left.end());
        for (int half : {0, 1}) operands.push_back(rights[column / kFragment][column % kFragment / kChunk * 2 + half]);
        const std::span<Value*> sums = sums_at(row, column);
        for (Value* sum : sums) operands.push_back(e_.CreateLoad(e_.getFloatTy(), sum));
        Value* added = e_.assembly(floats,
                                   "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {$0, $1, $2, $3}, {$4, $5, $6, "
                                   "$7}, {$8, $9}, {$10, $11, $12, $13};",
                                   "=f,=f,=f,=f,r,r,r,r,r,r,f,f,f,f", operands);
        for (unsigned i = 0; i < 4; ++i) e_.CreateStore(e_.CreateExtractValue(added, i), sums[i]);
      }
    }
  }

  void store_sums() {
    Value* first_row = e_.times_plus(own_[0], patch_[0], e_.CreateLShr(own_[2], 2));
    Value* first_column = e_.times_plus(own_[1], patch_[1], e_.CreateShl(e_.CreateAnd(own_[2], 3), 1));
    for (int64_t row = 0; row < patch_[0]; row += kFragment) {
      for (int64_t column = 0; column < patch_[1]; column += kChunk) {
        for (int64_t i = 0; i < 4; ++i) {
          tile_.store(e_.CreateAdd(first_row, e_.int64(row + i / 2 * kChunk)),
                      e_.CreateAdd(first_column, e_.int64(column + i % 2)),
                      e_.CreateLoad(e_.getFloatTy(), sums_at(row, column)[i]));
        }
      }
    }
  }

  GpuEmitter& e_;
  const MatrixProduct& product_;
  const BlockTile tile_;
  const std::array<Panel, 2> panels_;
  const int64_t patch_[2];
  const std::vector<Value*> own_;  // the warp's row and column, and the lane
  std::vector<Value*> sums_;
};

}  // namespace

KernelLaunch tensor_core_product(const MatrixProduct& product) {
  const TileGrid grid = tile_for(product);
  const std::array<Panel, 2> panels = panels_of(product, grid);
  return {.code = {.threads = kThreads, .emit = [=](GpuEmitter& e) { TensorCoreEmitter(e, product, grid).run(); }},
          .grid = {grid.blocks(product), 1, 1},
          .dynamic_shared_bytes = kStages * (panels[0].elements() + panels[1].elements()) * kTermBytes};
}

}  // namespace stretto::cuda
