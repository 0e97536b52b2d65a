// The real instructions. They are assembly because g++ 12's intrinsics do not tell the compiler what memory they read.
#if defined(__AVX512F__)

#include "cpu/library/kernels/bf16_tiles.h"

namespace stretto::cpu {
namespace {

struct Amx {
  static void ldtilecfg(const TileConfiguration& configuration) { asm volatile("ldtilecfg %0" : : "m"(configuration)); }
  static void tilerelease() { asm volatile("tilerelease"); }

  template <int kTile>
  static void tilezero() {
    asm volatile("tilezero %%tmm%c0" : : "i"(kTile));
  }
  template <int kTile>
  static void tileloadd(const void* rows, int64_t stride) {
    asm volatile("tileloadd (%0,%1,1), %%tmm%c2" : : "r"(rows), "r"(stride), "i"(kTile) : "memory");
  }
  template <int kTile>
  static void tileloaddt1(const void* rows, int64_t stride) {
    asm volatile("tileloaddt1 (%0,%1,1), %%tmm%c2" : : "r"(rows), "r"(stride), "i"(kTile) : "memory");
  }
  template <int kTile>
  static void tilestored(void* rows, int64_t stride) {
    asm volatile("tilestored %%tmm%c2, (%0,%1,1)" : : "r"(rows), "r"(stride), "i"(kTile) : "memory");
  }
  template <int kSums, int kLeft, int kRight>
  static void tdpbf16ps() {
    asm volatile("tdpbf16ps %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "i"(kSums), "i"(kLeft), "i"(kRight));
  }
};

struct Avx512 {
  template <typename Floats, typename Pairs>
  static void vdpbf16ps(Floats& sums, Pairs left, Pairs right) {
    Floats held = sums;
    asm("vdpbf16ps %2, %1, %0" : "+v"(held) : "v"(left), "v"(right));
    sums = held;
  }
};

}  // namespace

const PairTiles& hardware_tiles(Bf16Unit unit) {
  return unit == Bf16Unit::kAmx ? AmxTiles<Amx>::kTiles : Avx512Tiles<Avx512>::kTiles;
}

}  // namespace stretto::cpu

#endif
