// A lane is always a line, so every line is combined left to right, whichever way the lines lie in memory.
#include "cpu/library/kernels/scan_block.h"

#include <limits>

#include "cpu/library/kernels/lanes.h"

namespace stretto::cpu {
namespace {

using namespace STRETTO_ISA;

template <typename T, Opcode kCombiner>
struct Scan {
  using Wide = Lanes<T>;
  using Single = Lanes<T, sizeof(T)>;
  using Limits = std::numeric_limits<T>;
  static constexpr int64_t kSize = sizeof(T);

  static constexpr T kIdentity = kCombiner == Opcode::kAdd        ? -T{0}
                                 : kCombiner == Opcode::kMultiply ? T{1}
                                 : kCombiner == Opcode::kMaximum
                                     ? (Limits::has_infinity ? -Limits::infinity() : Limits::lowest())
                                     : (Limits::has_infinity ? Limits::infinity() : Limits::max());

  template <typename V>
  static STRETTO_INLINE V apply(V a, V b) {
    if constexpr (kCombiner == Opcode::kAdd) {
      return a + b;
    } else if constexpr (kCombiner == Opcode::kMultiply) {
      return a * b;
    } else if constexpr (std::is_integral_v<T>) {
      return kCombiner == Opcode::kMaximum ? greater(a, b) : lesser(a, b);
    } else {
      // The two orders differ only on zeros of both signs, and on NaN, whose set bits survive an or.
      using Bits = decltype(a < b);
      const auto one = reinterpret<Bits>(kCombiner == Opcode::kMaximum ? greater(a, b) : lesser(a, b));
      const auto other = reinterpret<Bits>(kCombiner == Opcode::kMaximum ? greater(b, a) : lesser(b, a));
      const Bits wrong_sign = kCombiner == Opcode::kMaximum ? (one ^ other) & reinterpret<Bits>(-V{}) : Bits{};
      return reinterpret<V>((one | other) ^ wrong_sign);
    }
  }

  // Carries the lines of one vector, which are adjacent, on through some terms.
  template <typename V>
  static STRETTO_INLINE void advance(const ScanBlock& block, int64_t line, int64_t first, int64_t count) {
    const std::byte* from = block.from + line * block.from_steps.line + first * block.from_steps.term;
    V total = read<V>(block.totals + line * kSize);
    if (block.to == nullptr) {
      for (int64_t i = 0; i < count; ++i) total = apply(total, read<V>(from + i * block.from_steps.term));
    } else {
      std::byte* to = block.to + line * block.to_steps.line + first * block.to_steps.term;
      const V carry = read<V>(block.carries + line * kSize);
      for (int64_t i = 0; i < count; ++i) {
        total = apply(total, read<V>(from + i * block.from_steps.term));
        write(to + i * block.to_steps.term, apply(carry, total));
      }
    }
    write(block.totals + line * kSize, total);
  }

  // A few terms at a time keep memory streaming, and let the chains of different lines overlap.
  static void advance_all(const ScanBlock block, int64_t first_line, int64_t first_term, bool lines_are_adjacent) {
    const int64_t run = lines_are_adjacent ? 4 : 16;
    for (int64_t term = first_term; term < block.terms; term += run) {
      const int64_t count = lesser(run, block.terms - term);
      int64_t line = first_line;
      for (; lines_are_adjacent && line + kLaneCount<T> <= block.lines; line += kLaneCount<T>) {
        advance<Wide>(block, line, term, count);
      }
      for (; line < block.lines; ++line) advance<Single>(block, line, term, count);
    }
  }

  // For adjacent terms, which are transposed in registers.
  template <bool kBackwards>
  static void advance_transposed(const ScanBlock block) {
    constexpr int kGroup = kGroupLanes<T>;
    const bool lines_are_blocks = block.from_steps.line == block.terms * block.from_steps.term;
    for (int64_t line = 0; line < block.lines; line += kLaneCount<T>) {
      const Wide carry = block.to == nullptr ? Wide{} : read<Wide>(block.carries + line * kSize);
      Wide total = filled(kIdentity);
      for (int64_t term = 0; term < block.terms; term += kGroup) {
        const int64_t offset = (kBackwards ? 1 - kGroup - term : term) * kSize;
        if (lines_are_blocks) {
          // The hardware does not follow several streams through one page. Fetch the next lines in order.
          const int64_t ahead =
              (kBackwards ? -1 : 1) * ((line + kLaneCount<T>)*block.terms + term * kLaneCount<T>)*kSize;
          STRETTO_UNROLL for (int i = 0; i < kGroup * kVectorBytes; i += 64) {
            __builtin_prefetch(block.to == nullptr ? block.from + ahead + i : block.to + ahead + i);
          }
        }
        Wide columns[kGroup];
        read_columns<T>(block.from + line * block.from_steps.line + offset, block.from_steps.line, columns);
        STRETTO_UNROLL for (int i = 0; i < kGroup; ++i) {
          Wide& column = columns[kBackwards ? kGroup - 1 - i : i];
          total = apply(total, column);
          column = apply(carry, total);
        }
        if (block.to == nullptr) continue;
        write_columns<T>(block.to + line * block.to_steps.line + offset, block.to_steps.line, columns);
      }
      write(block.totals + line * kSize, total);
    }
  }

  static void scan(const ScanBlock& block) {
    fill_with_identity(block.totals, block.lines);
    const ScanSteps from = block.from_steps;
    const ScanSteps to = block.to == nullptr ? from : block.to_steps;
    if (from.term != to.term || (from.term != kSize && from.term != -kSize)) {
      return advance_all(block, 0, 0, from.line == kSize && to.line == kSize);
    }
    ScanBlock whole = block;
    whole.lines -= block.lines % kLaneCount<T>;
    whole.terms -= block.terms % kGroupLanes<T>;
    from.term < 0 ? advance_transposed<true>(whole) : advance_transposed<false>(whole);
    const int64_t done_terms = whole.terms;
    whole.terms = block.terms;
    advance_all(whole, 0, done_terms, false);
    if (whole.lines < block.lines) advance_all(block, whole.lines, 0, false);
  }

  static void combine(const std::byte* lhs, const std::byte* rhs, std::byte* result, int64_t count) {
    int64_t i = 0;
    for (; i + kVectorBytes <= count * kSize; i += kVectorBytes) {
      write(result + i, apply(read<Wide>(lhs + i), read<Wide>(rhs + i)));
    }
    for (; i < count * kSize; i += kSize) write(result + i, apply(read<Single>(lhs + i), read<Single>(rhs + i)));
  }

  static void fill_with_identity(std::byte* to, int64_t count) {
    for (int64_t i = 0; i < count; ++i) write(to + i * kSize, kIdentity);
  }

  static ScanKernels kernels() { return {scan, combine, fill_with_identity}; }
};

// `Wrapping` is a type that adds and multiplies as `T` should.
template <typename T, typename Wrapping = T>
ScanKernels kernels_for(Opcode combiner) {
  if (combiner == Opcode::kAdd) return Scan<Wrapping, Opcode::kAdd>::kernels();
  if (combiner == Opcode::kMultiply) return Scan<Wrapping, Opcode::kMultiply>::kernels();
  return combiner == Opcode::kMaximum ? Scan<T, Opcode::kMaximum>::kernels() : Scan<T, Opcode::kMinimum>::kernels();
}

}  // namespace

template <>
ScanKernels scan_kernels<kIsa>(Opcode combiner, ElementType type) {
  if (type == ElementType::kF32) return kernels_for<float>(combiner);
  if (type == ElementType::kF64) return kernels_for<double>(combiner);
  if (type == ElementType::kS32) return kernels_for<int32_t, uint32_t>(combiner);
  if (type == ElementType::kS64) return kernels_for<int64_t, uint64_t>(combiner);
  return type == ElementType::kU32 ? kernels_for<uint32_t>(combiner) : kernels_for<uint64_t>(combiner);
}

}  // namespace stretto::cpu
