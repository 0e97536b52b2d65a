// The state of a running block, as instructions see it.
#pragma once

#include <bit>
#include <cstring>

#include "cuda/emulator/program.h"

namespace stretto::ptx {

constexpr Mask kAllLanes = ~Mask{0};
constexpr std::byte kGarbage{0xfb};

// The last thread to read or write a byte of shared memory, and when.
struct Touch {
  static constexpr uint16_t kSeveralInWarp = 1 << 14, kSeveralWarps = 1 << 15;
  uint32_t block_epoch = 0;
  uint16_t warp_epoch = 0;
  uint16_t thread = 0;
};

struct Block {
  const Program& program;
  const Function& kernel;
  const Launch& launch;
  uint32_t epoch = 0;  // counts barriers and blocks
  std::vector<std::byte> shared;
  std::vector<Touch> reads, writes;
  Region last_region;
  Counts counts;
};

// A cp.async that has not been waited for.
struct PendingCopy {
  int lane = 0;
  uint32_t group = 0, target = 0, bytes = 0;
  std::array<std::byte, 16> data = {};
};

struct Warp {
  Block& block;
  int number = 0;
  uint16_t epoch = 0;  // counts the warp's own barriers
  Register* registers = nullptr;
  std::vector<std::byte> locals;  // lane by lane
  std::vector<PendingCopy> copies;
  std::array<uint32_t, kLanes> committed_groups = {};
};

enum class Space : uint8_t { kGeneric, kGlobal, kShared, kLocal, kParameter };

// The host's address of the bytes, once the access has been checked.
std::byte* access(Warp& warp, int lane, Space space, uint64_t address, uint32_t bytes, bool writes);

template <typename Visit>
void for_each_lane(Mask lanes, const Visit& visit) {
  for (; lanes != 0; lanes &= lanes - 1) visit(std::countr_zero(lanes));
}

template <typename T>
T from_bits(uint64_t bits) {
  if constexpr (std::is_same_v<T, float>) {
    return std::bit_cast<float>(static_cast<uint32_t>(bits));
  } else if constexpr (std::is_same_v<T, double>) {
    return std::bit_cast<double>(bits);
  } else {
    return static_cast<T>(bits);
  }
}

template <typename T>
uint64_t to_bits(T value) {
  if constexpr (std::is_same_v<T, float>) {
    return std::bit_cast<uint32_t>(value);
  } else if constexpr (std::is_same_v<T, double>) {
    return std::bit_cast<uint64_t>(value);
  } else {
    return static_cast<uint64_t>(value);
  }
}

inline float flushed(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  return std::bit_cast<float>((bits & 0x7f800000) == 0 ? bits & 0x80000000 : bits);
}

// Has the instruction set its first operand to `compute` of the bits of the next four, as far as there are any.
template <typename Compute>
bool set_lanewise(Instruction& instruction, Compute compute) {
  std::array<int, 5> at = {};
  for (size_t i = 0; i < instruction.operands.size(); ++i) at.at(i) = instruction.reg(i);
  instruction.run = [at, compute](Warp& warp, Mask lanes) {
    const Register *r = warp.registers, &a = r[at[1]], &b = r[at[2]], &c = r[at[3]], &d = r[at[4]];
    Register result;
    for (int i = 0; i < kLanes; ++i) result[i] = compute(a[i], b[i], c[i], d[i]);
    Register& target = warp.registers[at[0]];
    if (lanes == kAllLanes) {
      target = result;
    } else {
      for_each_lane(lanes, [&](int lane) { target[lane] = result[lane]; });
    }
  };
  return true;
}

// The value of a float of any of PTX's types.
double value_of(uint64_t bits, Type type);

}  // namespace stretto::ptx
