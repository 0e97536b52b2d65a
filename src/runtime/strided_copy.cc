#include "runtime/strided_copy.h"

#include <cstdlib>
#include <cstring>

namespace stretto {
namespace {

struct CopyAxis {
  int64_t size = 1, from = 0, to = 0;
};

// By the target's order, outermost first, with neighbours merged wherever both sides allow.
std::vector<CopyAxis> merged_axes(const Dims& dims, const Dims& source_strides, const Dims& target_strides) {
  std::vector<CopyAxis> axes, merged;
  for (size_t i = 0; i < dims.size(); ++i) {
    if (dims[i] > 1) axes.push_back({dims[i], source_strides[i], target_strides[i]});
  }
  std::sort(axes.begin(), axes.end(), [](const CopyAxis& a, const CopyAxis& b) { return a.to > b.to; });
  for (const CopyAxis& axis : axes) {
    if (!merged.empty() && merged.back().from == axis.size * axis.from && merged.back().to == axis.size * axis.to) {
      merged.back() = {merged.back().size * axis.size, axis.from, axis.to};
    } else {
      merged.push_back(axis);
    }
  }
  return merged;
}

template <int kWidth>
void copy_plane(CopyAxis rows, CopyAxis columns, const std::byte* source, std::byte* target) {
  if (columns.from == kWidth && columns.to == kWidth) {
    for (int64_t row = 0; row < rows.size; ++row) {
      std::memcpy(target + row * rows.to, source + row * rows.from, columns.size * kWidth);
    }
    return;
  }
  // In strips, so that a transpose uses each cache line of the source whole.
  constexpr int64_t kStrip = 32;
  for (int64_t first = 0; first < columns.size; first += kStrip) {
    const int64_t end = std::min(first + kStrip, columns.size);
    for (int64_t row = 0; row < rows.size; ++row) {
      for (int64_t column = first; column < end; ++column) {
        std::memcpy(target + row * rows.to + column * columns.to, source + row * rows.from + column * columns.from,
                    kWidth);
      }
    }
  }
}

CopyAxis take(std::vector<CopyAxis>& axes, std::vector<CopyAxis>::iterator position) {
  if (axes.empty()) return {};
  const CopyAxis axis = *position;
  axes.erase(position);
  return axis;
}

}  // namespace

void copy_strided(const Dims& dims, int width, const std::byte* source, const Dims& source_strides, std::byte* target,
                  const Dims& target_strides) {
  if (width == 0 || product(dims) == 0) return;
  std::vector<CopyAxis> axes = merged_axes(dims, source_strides, target_strides);
  // The plane is spanned by the target's innermost axis and the source's.
  const CopyAxis columns = take(axes, axes.empty() ? axes.end() : axes.end() - 1);
  const CopyAxis rows = take(axes, std::min_element(axes.begin(), axes.end(), [](const CopyAxis& a, const CopyAxis& b) {
                               return std::abs(a.from) < std::abs(b.from);
                             }));
  const auto copy = width == 1   ? copy_plane<1>
                    : width == 2 ? copy_plane<2>
                    : width == 4 ? copy_plane<4>
                    : width == 8 ? copy_plane<8>
                                 : copy_plane<16>;
  Dims sizes, index(axes.size());
  for (const CopyAxis& axis : axes) sizes.push_back(axis.size);
  do {
    int64_t from = 0, to = 0;
    for (size_t i = 0; i < axes.size(); ++i) {
      from += index[i] * axes[i].from;
      to += index[i] * axes[i].to;
    }
    copy(rows, columns, source + from, target + to);
  } while (next_index(index, sizes));
}

}  // namespace stretto
