// What the kernels of matrix products share: a block takes one tile of the result through all the terms.
#pragma once

#include "cuda/codegen/gpu_emitter.h"
#include "cuda/codegen/matrix_product.h"

namespace stretto::cuda {

struct TileGrid {
  int64_t rows = 0, columns = 0;

  Dims counts(const MatrixProduct& product) const {
    return {product.batches, ceil_div(product.rows, rows), ceil_div(product.columns, columns)};
  }
  int64_t blocks(const MatrixProduct& product) const { return stretto::product(counts(product)); }
};

// This block's tile. Lines count from its corner, and side 0 is the left.
class BlockTile {
 public:
  BlockTile(GpuEmitter& emitter, const MatrixProduct& product, const TileGrid& grid) : e_(emitter), product_(product) {
    const std::vector<Value*> place = e_.unflatten(e_.block(), grid.counts(product));
    batch_ = place[0];
    corner_[0] = e_.CreateMul(place[1], e_.int64(grid.rows));
    corner_[1] = e_.CreateMul(place[2], e_.int64(grid.columns));
  }

  const Matrix& operand(int side) const { return side == 0 ? product_.left : product_.right; }

  // `exists` is never null, and is false past the last line and from the term `end` on.
  ElementPlace place(int side, Value* line, Value* term, Value* end) const {
    line = e_.CreateAdd(corner_[side], line);
    ElementPlace place = operand(side).place(e_, batch_, line, term);
    Value* is_inside =
        e_.CreateAnd(e_.is_below(line, side == 0 ? product_.rows : product_.columns), e_.CreateICmpSLT(term, end));
    return {place.offset, place.exists == nullptr ? is_inside : e_.CreateAnd(place.exists, is_inside)};
  }

  Value* load(int side, Value* line, Value* term, Value* end, Value* filler) const {
    const ElementPlace source = place(side, line, term, end);
    Value* loaded = e_.load_element(filler->getType(), e_.arrays()[side],
                                    e_.CreateSelect(source.exists, source.offset, e_.int64(0)));
    return e_.CreateSelect(source.exists, loaded, filler);
  }

  void store(Value* row, Value* column, Value* sum) const {
    row = e_.CreateAdd(corner_[0], row);
    column = e_.CreateAdd(corner_[1], column);
    e_.when(e_.CreateAnd(e_.is_below(row, product_.rows), e_.is_below(column, product_.columns)),
            [&] { e_.store_element(sum, e_.arrays()[2], product_.result.place(e_, batch_, row, column).offset); });
  }

 private:
  GpuEmitter& e_;
  const MatrixProduct& product_;
  Value* batch_;
  Value* corner_[2];
};

}  // namespace stretto::cuda
