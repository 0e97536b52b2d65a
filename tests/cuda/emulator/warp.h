// The state of a running block, as instructions see it.
#pragma once

#include <algorithm>
#include <bit>
#include <cstring>
#include <unordered_map>

#include "cuda/emulator/program.h"

namespace stretto::ptx {

constexpr Mask kAllLanes = ~Mask{0};
constexpr std::byte kGarbage{0xfb};

// The last thread to read or write a grain of memory, and when.
struct Touch {
  static constexpr uint16_t kSeveralInWarp = 1 << 14, kSeveralWarps = 1 << 15;
  uint32_t block_epoch = 0;
  uint16_t warp_epoch = 0;
  uint16_t thread = 0;
};

// As the writer of bytes that a cp.async has yet to fill, which no barrier makes safe.
constexpr uint32_t kInFlight = ~uint32_t{0};

// Of global memory, where an element is known by its first byte.
struct TouchedPage {
  static constexpr uint64_t kBytes = 1024;
  std::array<Touch, kBytes> reads, writes;
};

struct Block {
  const Program& program;
  const Function& kernel;
  const Launch& launch;
  uint32_t epoch = 0;  // counts barriers and blocks
  std::vector<std::byte> shared;
  std::vector<Touch> reads, writes;  // by grain
  uint32_t first_epoch = 0;          // of the present block
  std::unordered_map<uint64_t, TouchedPage> pages;
  std::pair<uint64_t, TouchedPage*> last_page = {};
  Region last_region;
  Counts counts;
};

// A cp.async that has not been waited for.
struct PendingCopy {
  int lane = 0;
  uint32_t group = 0, target = 0, bytes = 0;
  std::array<std::byte, 16> data = {};
};

inline void set_writer(Block& block, const PendingCopy& copy, Touch touch) {
  std::fill_n(&block.writes[copy.target >> block.kernel.grain_bits], copy.bytes >> block.kernel.grain_bits, touch);
}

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

using Offsets = std::array<uint32_t, kLanes>;

// Each throws if another thread has used the bytes, one of the two to write, and nothing orders them.
void record_shared(Warp& warp, Mask lanes, const Offsets& offsets, uint32_t bytes, bool writes);
void record_shared(Warp& warp, int lane, uint64_t offset, uint32_t bytes, bool writes);
void record_global(Warp& warp, int lane, uint64_t address, uint32_t bytes, uint32_t element_bytes, bool writes);

// The host's address of the bytes, once the access has been checked.
std::byte* access(Warp& warp, int lane, Space space, uint64_t address, uint32_t bytes, bool writes);
// Of one instruction that gives each lane so many bytes of shared memory.
void count_bank_conflicts(Warp& warp, const Operand& address, Mask lanes, uint32_t bytes);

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

inline uint32_t subnormal_bits_to_keep(bool flushes) { return flushes ? 0x80000000 : 0xffffffff; }

inline float flushed(float value, uint32_t kept = subnormal_bits_to_keep(true)) {
  const auto bits = std::bit_cast<uint32_t>(value);
  return std::bit_cast<float>((bits & 0x7f800000) == 0 ? bits & kept : bits);
}

// Registers keep garbage above a value's width, so each use cuts it off. It has no branches, so that lanes vectorise.
struct Width {
  Width(int bits, bool is_signed)
      : bits(bits), mask(~uint64_t{0} >> (64 - bits)), sign(uint64_t{is_signed} << (bits - 1)) {}
  explicit Width(Type type) : Width(type.bits, type.kind == 's') {}

  int64_t operator()(uint64_t value) const { return static_cast<int64_t>(((value & mask) ^ sign) - sign); }
  // In the same order as the values.
  uint64_t rank(uint64_t value) const { return (value & mask) ^ sign; }
  __int128 exact(uint64_t value) const { return sign != 0 ? __int128{(*this)(value)} : __int128{value & mask}; }

  int bits;
  uint64_t mask, sign;
};

inline void assign(Register& target, const Register& values, Mask lanes) {
  if (lanes == kAllLanes) {
    target = values;
  } else {
    for_each_lane(lanes, [&](int lane) { target[lane] = values[lane]; });
  }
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
    assign(warp.registers[at[0]], result, lanes);
  };
  return true;
}

// The value of a float of any of PTX's types.
double value_of(uint64_t bits, Type type);

}  // namespace stretto::ptx
