#include "contractions/bf16_model.h"

#include <atomic>
#include <bit>
#include <cmath>
#include <cstring>

#include "base/error.h"
#include "cpu/library/kernels/bf16_tiles.h"

namespace stretto::cpu {
namespace {

float flushed(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  return std::bit_cast<float>((bits & 0x7f800000) == 0 ? bits & 0x80000000 : bits);
}
float low_half(uint32_t pair) { return flushed(std::bit_cast<float>(pair << 16)); }
float high_half(uint32_t pair) { return flushed(std::bit_cast<float>(pair & 0xffff0000)); }
float fused(float a, float b, float sum) { return flushed(std::fma(a, b, flushed(sum))); }

struct Tile {
  int rows = 0, row_bytes = 0;
  uint32_t words[16][16] = {};
};

thread_local Tile tiles[8];
thread_local bool is_configured = false;
std::atomic<int> configurations = 0;

Tile& tile(int number) {
  STRETTO_CHECK(is_configured && tiles[number].rows > 0 && tiles[number].row_bytes % 4 == 0);
  return tiles[number];
}

struct Amx {
  // Reads bytes, so as to check the structure's layout too.
  static void ldtilecfg(const TileConfiguration& configuration) {
    uint8_t bytes[64];
    std::memcpy(bytes, &configuration, sizeof(bytes));
    STRETTO_CHECK(bytes[0] == 1);
    for (int i = 1; i < 64; ++i) STRETTO_CHECK(bytes[i] == 0 || (i >= 16 && i < 32) || (i >= 48 && i < 56));
    for (int i = 0; i < 8; ++i) {
      tiles[i] = {bytes[48 + i], bytes[16 + 2 * i] | bytes[17 + 2 * i] << 8};
      STRETTO_CHECK(tiles[i].rows <= 16 && tiles[i].row_bytes <= 64);
    }
    if (!is_configured) ++configurations;
    is_configured = true;
  }

  static void tilerelease() {
    if (is_configured) --configurations;
    is_configured = false;
  }

  template <int kTile>
  static void tilezero() {
    std::memset(tile(kTile).words, 0, sizeof(Tile::words));
  }

  template <int kTile>
  static void tileloadd(const void* rows, int64_t stride) {
    Tile& to = tile(kTile);
    for (int row = 0; row < to.rows; ++row) {
      std::memcpy(to.words[row], static_cast<const std::byte*>(rows) + row * stride, to.row_bytes);
    }
  }

  template <int kTile>
  static void tileloaddt1(const void* rows, int64_t stride) {
    tileloadd<kTile>(rows, stride);
  }

  template <int kTile>
  static void tilestored(void* rows, int64_t stride) {
    const Tile& from = tile(kTile);
    for (int row = 0; row < from.rows; ++row) {
      std::memcpy(static_cast<std::byte*>(rows) + row * stride, from.words[row], from.row_bytes);
    }
  }

  template <int kSums, int kLeft, int kRight>
  static void tdpbf16ps() {
    static_assert(kSums != kLeft && kSums != kRight && kLeft != kRight);
    multiply(tile(kSums), tile(kLeft), tile(kRight));
  }

  static void multiply(Tile& sums, const Tile& left, const Tile& right) {
    STRETTO_CHECK(sums.rows == left.rows && sums.row_bytes == right.row_bytes && left.row_bytes / 4 == right.rows);
    for (int m = 0; m < sums.rows; ++m) {
      for (int n = 0; n < sums.row_bytes / 4; ++n) {
        float even = 0;
        float odd = 0;
        for (int k = 0; k < right.rows; ++k) {
          even = fused(low_half(left.words[m][k]), low_half(right.words[k][n]), even);
          odd = fused(high_half(left.words[m][k]), high_half(right.words[k][n]), odd);
        }
        const float earlier = flushed(std::bit_cast<float>(sums.words[m][n]));
        sums.words[m][n] = std::bit_cast<uint32_t>(flushed(earlier + flushed(even + odd)));
      }
    }
  }
};

struct Avx512 {
  template <typename Floats, typename Pairs>
  static void vdpbf16ps(Floats& sums, const Pairs& left, const Pairs& right) {
    for (int i = 0; i < 16; ++i) {
      sums[i] = fused(low_half(left[i]), low_half(right[i]), fused(high_half(left[i]), high_half(right[i]), sums[i]));
    }
  }
};

}  // namespace

const PairTiles& modelled_tiles(Bf16Unit unit) {
  return unit == Bf16Unit::kAmx ? AmxTiles<Amx>::kTiles : Avx512Tiles<Avx512>::kTiles;
}

int configured_threads() { return configurations; }

}  // namespace stretto::cpu
