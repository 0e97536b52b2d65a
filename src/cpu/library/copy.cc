#include "cpu/library/copy.h"

#include "cpu/library/batch.h"
#include "cpu/library/kernels/copy_tile.h"

namespace stretto::cpu {
namespace {

constexpr int64_t kLeastTileBytes = 32 << 10;
constexpr int64_t kMostTileBytes = 256 << 10;
constexpr int64_t kTileRowBytes = 1024;
constexpr int64_t kTinyTileElements = 32;

CopyAxis take_axis(Batch& batch, int densest_in) {
  const Batch::Axis axis = batch.take_densest(densest_in);
  return {axis.size, axis.steps[0], axis.steps[1]};
}

// Tiles span the axis that is densest in the result and the one that is densest in the operand, so that both are
// touched in long runs.
class Copy final : public Routine {
 public:
  Copy(const View& from, const View& to, const Machine& machine)
      : copy_tile_(STRETTO_FOR_ISA(machine.isa, copy_tile)), element_bytes_(byte_width(to.type)) {
    Dims order = count_to(std::ssize(to.dims));
    std::sort(order.begin(), order.end(), [&](int64_t a, int64_t b) { return to.strides[a] > to.strides[b]; });
    batch_ = Batch({from, to}, order);
    inner_ = take_axis(batch_, 1);
    const bool is_run = inner_.from_step == element_bytes_ && inner_.to_step == element_bytes_;
    if (is_run && inner_.size * element_bytes_ < kTileRowBytes) {
      element_bytes_ *= inner_.size;
      inner_ = take_axis(batch_, 1);
    }
    outer_ = take_axis(batch_, 0);

    if (outer_.size * inner_.size < kTinyTileElements && batch_.count() > 1)
      layers_ = std::exchange(outer_, take_axis(batch_, 1));

    const int64_t share_bytes = product(to.dims) * byte_width(to.type) / (4 * machine.threads);
    const int64_t tile_bytes =
        layers_.size > 1 ? kLeastTileBytes / 4 : std::clamp(share_bytes, kLeastTileBytes, kMostTileBytes);
    const int64_t tile_elements = tile_bytes / element_bytes_ / layers_.size;
    const bool reads_along_inner = inner_.from_step <= outer_.from_step;
    outer_tile_ = reads_along_inner ? 1 : std::min(outer_.size, std::max<int64_t>(kTileRowBytes / element_bytes_, 32));
    inner_tile_ = std::min(inner_.size, round_up(std::max<int64_t>(tile_elements / outer_tile_, 1), 64));
    outer_tile_ = std::clamp(tile_elements / inner_tile_, outer_tile_, outer_.size);
    inner_tiles_ = ceil_div(inner_.size, inner_tile_);
    outer_tiles_ = ceil_div(outer_.size, outer_tile_);
    split_ = Split(batch_.count() * outer_tiles_ * inner_tiles_,
                   5 + 0.08 * static_cast<double>(layers_.size * inner_tile_ * outer_tile_ * element_bytes_),
                   machine.threads);
  }

  void run(void* const* arrays, std::byte* /*scratch*/, ThreadPool& pool) const override {
    split_.run(pool, [&](int64_t begin, int64_t end, int /*worker*/) {
      for (int64_t tile = begin; tile < end; ++tile) copy_one(arrays, tile);
    });
  }

 private:
  void copy_one(void* const* arrays, int64_t tile) const {
    const int64_t j = tile % inner_tiles_ * inner_tile_;
    const int64_t i = tile / inner_tiles_ % outer_tiles_ * outer_tile_;
    const int64_t position = tile / inner_tiles_ / outer_tiles_;
    const std::byte* from = batch_.address(arrays, 0, position) + i * outer_.from_step + j * inner_.from_step;
    std::byte* to = batch_.address(arrays, 1, position) + i * outer_.to_step + j * inner_.to_step;
    for (int64_t layer = 0; layer < layers_.size; ++layer) {
      copy_tile_(from + layer * layers_.from_step, to + layer * layers_.to_step, element_bytes_,
                 {std::min(outer_tile_, outer_.size - i), outer_.from_step, outer_.to_step},
                 {std::min(inner_tile_, inner_.size - j), inner_.from_step, inner_.to_step});
    }
  }

  CopyTile copy_tile_;
  int64_t element_bytes_;
  Batch batch_;
  CopyAxis outer_, inner_;
  CopyAxis layers_;  // the short axis whose place a further one took, if the tile would have been tiny
  int64_t outer_tile_ = 1, inner_tile_ = 1;
  int64_t outer_tiles_ = 1, inner_tiles_ = 1;
  Split split_;
};

}  // namespace

std::unique_ptr<Routine> make_copy(const View& from, const View& to, const Machine& machine) {
  return std::make_unique<Copy>(from, to, machine);
}

}  // namespace stretto::cpu
