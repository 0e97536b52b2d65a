#include "comm/piece.h"

#include <bit>
#include <cstring>

#include "comm/element_loops.h"
#include "numerics/sum_order.h"

namespace stretto::comm {
namespace {

// A block stays in the first-level cache on its way up the tree and out to the targets.
constexpr int64_t kBlockBytes = 4096;
constexpr int64_t kCopyBlockBytes = 32 << 10;

// Walks a region.
class Cursor {
 public:
  Cursor(const Region& region, std::span<std::byte* const> buffers)
      : next_(region.address(buffers)),
        left_(region.run_bytes - region.start % region.run_bytes),
        run_bytes_(region.run_bytes),
        gap_(region.stride - region.run_bytes) {}
  explicit Cursor(const std::byte* dense) : next_(const_cast<std::byte*>(dense)) {}

  int64_t left() const { return left_; }
  // At most what is left of the run.
  std::byte* take(int64_t bytes) {
    std::byte* taken = next_;
    next_ += bytes;
    left_ -= bytes;
    if (left_ == 0) {
      next_ += gap_;
      left_ = run_bytes_;
    }
    return taken;
  }

 private:
  std::byte* next_;
  int64_t left_ = INT64_MAX;
  int64_t run_bytes_ = INT64_MAX;
  int64_t gap_ = 0;
};

void copy(Cursor from, Cursor to, int64_t bytes) {
  while (bytes > 0) {
    const int64_t count = std::min({bytes, from.left(), to.left()});
    // Runs of one element are common, and far cheaper without a call.
    if (count == 4) {
      std::memcpy(to.take(4), from.take(4), 4);
    } else {
      std::memcpy(to.take(count), from.take(count), count);
    }
    bytes -= count;
  }
}

void run_copy(const Piece& piece, int64_t begin, int64_t end, std::span<std::byte* const> buffers) {
  const int64_t block = piece.targets.size() == 1 ? end - begin : kCopyBlockBytes;
  for (int64_t at = begin; at < end; at += block) {
    const Cursor from(piece.terms[0].region.advanced(at), buffers);
    for (const Region& target : piece.targets) copy(from, {target.advanced(at), buffers}, std::min(block, end - at));
  }
}

class Tree {
 public:
  Tree(const Piece& piece, std::span<std::byte* const> buffers)
      : piece_(piece),
        buffers_(buffers),
        loops_(ElementLoops::of(piece.combiner, piece.type)),
        width_(byte_width(piece.type)),
        carried_width_(term_width(piece.combiner, piece.type, 2)) {
    for (const Term& term : piece.terms) members_ += term.members;
    // One block for each level, and one for a term on its way in.
    thread_local std::vector<std::byte> scratch;
    scratch.resize(
        std::max<size_t>(scratch.size(), (std::bit_width(static_cast<uint64_t>(members_)) + 3) * kBlockBytes));
    scratch_ = scratch.data();
  }

  void run(int64_t begin, int64_t end) {
    const bool rounds = piece_.is_root && width_ != carried_width_;
    const int64_t width = rounds ? width_ : carried_width_;
    for (first_ = begin; first_ < end; first_ += count_) {
      count_ = std::min(kBlockBytes / carried_width_, end - first_);
      next_term_ = 0;
      const Region target = piece_.targets[0].advanced(first_ * width);
      const bool is_direct = target.is_contiguous(count_ * width);
      std::byte* result = is_direct ? target.address(buffers_) : block(0);
      const std::byte* root = evaluate(members_, 1, rounds ? block(1) : result);
      if (rounds) loops_.narrow(root, result, count_);
      for (const Region& other : std::span(piece_.targets).subspan(is_direct ? 1 : 0))
        copy(Cursor(result), {other.advanced(first_ * width), buffers_}, count_ * width);
    }
  }

 private:
  std::byte* block(int level) const { return scratch_ + level * kBlockBytes; }

  // The subtree of the next `members` leaves. An inner node lands in `room`; blocks from `level` on are free.
  const std::byte* evaluate(int64_t members, int level, std::byte* room) {
    if (piece_.terms[next_term_].members == members) return load(piece_.terms[next_term_++], room);
    const std::byte* left = evaluate(first_half(members), level, block(level));
    const std::byte* right = evaluate(members - first_half(members), level + 1, block(level + 1));
    loops_.combine(left, right, room, count_);
    return room;
  }

  const std::byte* load(const Term& term, std::byte* room) {
    const int64_t width = term.members == 1 ? width_ : carried_width_;
    const Region region = term.region.advanced(first_ * width);
    const std::byte* data = region.address(buffers_);
    if (!region.is_contiguous(count_ * width)) {
      std::byte* dense = width == carried_width_ ? room : block(0);
      copy({region, buffers_}, Cursor(dense), count_ * width);
      data = dense;
    }
    if (width == carried_width_) return data;
    loops_.widen(data, room, count_);
    return room;
  }

  const Piece& piece_;
  const std::span<std::byte* const> buffers_;
  ElementLoops& loops_;
  const int64_t width_, carried_width_;
  int64_t members_ = 0;
  std::byte* scratch_ = nullptr;
  // Of the block in hand.
  int64_t first_ = 0, count_ = 0;
  size_t next_term_ = 0;
};

}  // namespace

Region part_of(int buffer, const Shape& shape, int64_t dim, int64_t index, int64_t parts) {
  const int64_t stride = product(std::span(shape.dims).subspan(dim)) * byte_width(shape.type);
  const int64_t run_bytes = stride / parts;
  if (parts == 1 || stride == shape.bytes() || run_bytes == 0) return {buffer, index * run_bytes};
  return {buffer, index * run_bytes, run_bytes, stride};
}

int term_width(Opcode combiner, ElementType type, int64_t members) {
  return byte_width(members == 1 ? type : accumulator_type(combiner, type));
}

void run_piece(const Piece& piece, int64_t begin, int64_t end, std::span<std::byte* const> buffers) {
  if (piece.terms.size() > 1) return Tree(piece, buffers).run(begin, end);
  run_copy(piece, begin * byte_width(piece.type), end * byte_width(piece.type), buffers);
}

}  // namespace stretto::comm
