// Bitonic networks that sort the columns of an array of vectors, eight vectors and three stages at a time.
#include "cpu/library/kernels/sort_network.h"

#include <limits>

#include "cpu/library/kernels/lanes.h"

namespace stretto::cpu {
namespace {

using namespace STRETTO_ISA;

template <typename T>
struct Network {
  using V = Lanes<T>;
  static constexpr int kLanes = kLaneCount<T>;
  static constexpr T kLast = std::numeric_limits<T>::max();

  static STRETTO_INLINE void order(V& low, V& high) {
    const V least = lesser(low, high);
    high = greater(low, high);
    low = least;
  }

  template <int kCount>
  static STRETTO_INLINE void halve(V* r) {
    STRETTO_UNROLL for (int distance = kCount / 2; distance > 0; distance /= 2) {
      STRETTO_UNROLL for (int i = 0; i < kCount; ++i) {
        if ((i & distance) == 0) order(r[i], r[i + distance]);
      }
    }
  }

  static void sort_eights(V* v, int64_t count) {
    constexpr int kPairs[19][2] = {{0, 2}, {1, 3}, {4, 6}, {5, 7}, {0, 4}, {1, 5}, {2, 6}, {3, 7}, {0, 1}, {2, 3},
                                   {4, 5}, {6, 7}, {2, 4}, {3, 5}, {1, 4}, {3, 6}, {1, 2}, {3, 4}, {5, 6}};
    for (int64_t first = 0; first < count; first += 8) {
      V r[8];
      STRETTO_UNROLL for (int i = 0; i < 8; ++i) r[i] = v[first + i];
      STRETTO_UNROLL for (int i = 0; i < 19; ++i) order(r[kPairs[i][0]], r[kPairs[i][1]]);
      STRETTO_UNROLL for (int i = 0; i < 8; ++i) v[first + i] = r[i];
    }
  }

  // Cuts bitonic runs of `run` vectors into kCount runs each.
  template <int kCount>
  static STRETTO_INLINE void cut_runs(V* v, int64_t count, int64_t run) {
    const int64_t step = run / kCount;
    for (V* first = v; first < v + count; first += run) {
      for (V* at = first; at < first + step; ++at) {
        V r[kCount];
        STRETTO_UNROLL for (int i = 0; i < kCount; ++i) r[i] = at[i * step];
        halve<kCount>(r);
        STRETTO_UNROLL for (int i = 0; i < kCount; ++i) at[i * step] = r[i];
      }
    }
  }

  static void sort_bitonic_runs(V* v, int64_t count, int64_t run) {
    for (; run > 16 || run == 8; run /= 8) cut_runs<8>(v, count, run);
    for (; run >= 4; run /= 4) cut_runs<4>(v, count, run);
    if (run == 2) cut_runs<2>(v, count, run);
  }

  template <int kMask>
  static STRETTO_INLINE V swap_lanes(V value) {
    return shuffle<kLanes>(value, value, [](int lane) { return lane ^ kMask; });
  }

  // Lanes whose number has kBit come from `set`.
  template <int kBit>
  static STRETTO_INLINE V blend(V clear, V set) {
    return shuffle<kLanes>(clear, set, [](int lane) { return (lane & kBit) != 0 ? lane + kLanes : lane; });
  }

  // Orders the lanes that lie kDistance apart, then half that, and so on, in two vectors at once.
  template <int kDistance>
  static STRETTO_INLINE void halve_lanes(V& a, V& b) {
    if constexpr (kDistance > 0) {
      V low = blend<kDistance>(a, swap_lanes<kDistance>(b));
      V high = blend<kDistance>(swap_lanes<kDistance>(a), b);
      order(low, high);
      a = blend<kDistance>(low, swap_lanes<kDistance>(high));
      b = blend<kDistance>(swap_lanes<kDistance>(low), high);
      halve_lanes<kDistance / 2>(a, b);
    }
  }

  // The first stage of a merge. A sequence spans kColumns columns, one after another.
  template <int kColumns>
  static STRETTO_INLINE void order_mirrored(V& front, V& back) {
    if constexpr (kColumns == 1) {
      order(front, back);
    } else {
      V low = front;
      V high = swap_lanes<kColumns - 1>(back);
      order(low, high);
      front = blend<kColumns / 2>(low, high);
      back = swap_lanes<kColumns - 1>(blend<kColumns / 2>(high, low));
      halve_lanes<kColumns / 4>(front, back);
    }
  }

  // Sorts sequences of `run` vectors by kColumns lanes, whose halves are sorted.
  template <int kColumns>
  static void merge(V* v, int64_t run) {
    const int64_t step = run / 8;
    for (int64_t first = 0; first < step; ++first) {
      V r[8];
      const auto place = [&](int i) { return i * step + (i < 4 ? first : step - 1 - first); };
      STRETTO_UNROLL for (int i = 0; i < 8; ++i) r[i] = v[place(i)];
      STRETTO_UNROLL for (int i = 0; i < 4; ++i) order_mirrored<kColumns>(r[i], r[7 - i]);
      if constexpr (kColumns == 1) {
        halve<4>(r);
        halve<4>(r + 4);
      }
      STRETTO_UNROLL for (int i = 0; i < 8; ++i) v[place(i)] = r[i];
    }
    sort_bitonic_runs(v, run, kColumns == 1 ? step : run);
  }

  // Pads the vectors to a power of two, which it returns.
  static int64_t sort_columns(V* v, int64_t used) {
    int64_t count = 8;
    while (count < used) count *= 2;
    for (int64_t i = used; i < count; ++i) v[i] = filled(kLast);
    sort_eights(v, used);
    for (int64_t run = 16; run <= count; run *= 2) {
      for (int64_t first = 0; first + run / 2 < used; first += run) merge<1>(v + first, run);
    }
    return count;
  }

  template <int kColumns = 2>
  static void merge_columns(V* v, int64_t count) {
    merge<kColumns>(v, count);
    if constexpr (kColumns < kLanes) merge_columns<2 * kColumns>(v, count);
  }

  // Column i becomes the row at `to + i * length`.
  static void write_rows(const V* v, T* to, int64_t length) {
    if (length < kGroupLanes<T>) {
      for (int lane = 0; lane < kLanes; ++lane) {
        for (int64_t i = 0; i < length; ++i) write(to + lane * length + i, v[i][lane]);
      }
      return;
    }
    for (int64_t i = 0; i < length; i += kGroupLanes<T>) {
      const int64_t first = lesser(i, length - kGroupLanes<T>);
      V columns[kGroupLanes<T>];
      STRETTO_UNROLL for (int j = 0; j < kGroupLanes<T>; ++j) columns[j] = v[first + j];
      write_columns<T>(to + first, length * sizeof(T), columns);
    }
  }

  static void read_rows(const T* from, V* v, int64_t length) {
    if (length < kGroupLanes<T>) {
      for (int64_t i = 0; i < length; ++i) {
        V column = {};
        STRETTO_UNROLL for (int lane = 0; lane < kLanes; ++lane) column[lane] = read<T>(from + lane * length + i);
        v[i] = column;
      }
      return;
    }
    for (int64_t i = 0; i < length; i += kGroupLanes<T>) {
      const int64_t first = lesser(i, length - kGroupLanes<T>);
      read_columns<T>(from + first, length * sizeof(T), v + first);
    }
  }

  static void sort_one(const T* from, T* to, int64_t length, V* v) {
    const int64_t used = (length + kLanes - 1) / kLanes;
    v[used - 1] = filled(kLast);
    __builtin_memcpy(v, from, length * sizeof(T));
    const int64_t count = sort_columns(v, used);
    merge_columns(v, count);
    T sorted[kMostNetworkWords];
    write_rows(v, sorted, count);
    __builtin_memcpy(to, sorted, length * sizeof(T));
  }

  template <typename Word>
  static void sort_rows(const Word* words, Word* sorted, int64_t length, int64_t rows) {
    const auto* from = reinterpret_cast<const T*>(words);
    auto* to = reinterpret_cast<T*>(sorted);
    V v[kMostNetworkWords / kLanes];
    int64_t row = 0;
    for (; length <= kMostLaneWords && row + kLanes <= rows; row += kLanes) {
      read_rows(from + row * length, v, length);
      sort_columns(v, length);
      write_rows(v, to + row * length, length);
    }
    for (; row < rows; ++row) sort_one(from + row * length, to + row * length, length, v);
  }
};

}  // namespace

template <>
SortNetworks sort_networks<kIsa>() {
  // AVX2 has a minimum of doubles, but none of 64-bit integers.
  using Wide = std::conditional_t<kIsa == Isa::kAvx2, double, uint64_t>;
  return {Network<uint32_t>::sort_rows<uint32_t>, Network<Wide>::sort_rows<uint64_t>};
}

}  // namespace stretto::cpu
