// What threads do together: barriers, shuffles, votes and matrix instructions. The layouts of fragments are those of
// the PTX manual.
#include <algorithm>

#include "base/error.h"
#include "cuda/emulator/warp.h"

namespace stretto::ptx {
namespace {

void decode_shuffle(Instruction& instruction) {
  const std::vector<int> results = instruction.operands.at(0).registers;
  const int a = instruction.reg(1), b = instruction.reg(2), c = instruction.reg(3);
  const bool up = instruction.has("up"), down = instruction.has("down"), butterfly = instruction.has("bfly");
  instruction.members = instruction.reg(4);
  instruction.run = [=](Warp& warp, Mask lanes) {
    const Register values = warp.registers[a];
    for_each_lane(lanes, [&](int lane) {
      const int step = warp.registers[b][lane] & 31, clamp = warp.registers[c][lane] & 31;
      const int segment = warp.registers[c][lane] >> 8 & 31;
      const int limit = (lane & segment) | (clamp & ~segment);
      int source = up          ? lane - step
                   : down      ? lane + step
                   : butterfly ? lane ^ step
                               : (lane & segment) | (step & ~segment);
      const bool is_valid = up ? source >= limit : source <= limit;
      if (!is_valid) source = lane;
      warp.registers[results[0]][lane] = (lanes >> source & 1) != 0 ? values[source] : 0xfbfbfbfb;
      if (results.size() > 1) warp.registers[results[1]][lane] = is_valid;
    });
  };
}

void decode_vote(Instruction& instruction) {
  const int result = instruction.reg(0), vote = instruction.reg(1);
  const bool negated = instruction.operands[1].negated;
  const std::string_view mode = instruction.words.at(2);
  instruction.members = instruction.reg(2);
  instruction.run = [=](Warp& warp, Mask lanes) {
    Mask ayes = 0;
    for_each_lane(lanes, [&](int lane) { ayes |= Mask((warp.registers[vote][lane] & 1) != negated) << lane; });
    const bool passes = mode == "any" ? ayes != 0 : ayes == lanes || (mode == "uni" && ayes == 0);
    for_each_lane(lanes, [&](int lane) { warp.registers[result][lane] = mode == "ballot" ? ayes : passes; });
  };
}

void require_whole_warp(Mask lanes) {
  if (lanes != kAllLanes) fail(ErrorCode::kInternal, "only lanes {:#x} of the warp take part", lanes);
}

// Lanes 8m to 8m + 7 give the rows of matrix m, each of eight 16-bit elements.
void decode_load_matrix(Instruction& instruction) {
  const std::vector<int> results = instruction.operands.at(0).registers;
  const Operand address = instruction.operands.at(1);
  const bool transposes = instruction.has("trans");
  const Space space = instruction.has("shared") ? Space::kShared : Space::kGeneric;
  instruction.run = [=](Warp& warp, Mask lanes) {
    require_whole_warp(lanes);
    count_bank_conflicts(warp, address, kAllLanes >> (kLanes - 8 * results.size()), 16);
    uint16_t rows[kLanes][8];
    for (int lane = 0; lane < 8 * results.size(); ++lane) {
      const uint64_t at = warp.registers[address.registers[0]][lane] + address.offset;
      std::memcpy(rows[lane], access(warp, lane, space, at, 16, false), 16);
    }
    for (size_t matrix = 0; matrix < results.size(); ++matrix) {
      const auto element = [&](int i, int j) -> uint32_t {
        return transposes ? rows[8 * matrix + j][i] : rows[8 * matrix + i][j];
      };
      for (int lane = 0; lane < kLanes; ++lane) {
        warp.registers[results[matrix]][lane] = element(lane / 4, lane % 4 * 2) | element(lane / 4, lane % 4 * 2 + 1)
                                                                                      << 16;
      }
    }
  };
}

// m16n8kK. The hardware's rounding is not documented: here each result is summed in double and rounded once.
struct MatrixProduct {
  static constexpr int kMostTerms = 32;
  std::vector<int> d, a, b, c;
  Type left, right, sum;

  static double element(uint64_t bits, Type type, int index) {
    bits >>= index * type.bits;
    if (type.kind == 's') return type.bits == 8 ? from_bits<int8_t>(bits) : from_bits<int32_t>(bits);
    return type.kind == 'u' ? from_bits<uint8_t>(bits) : value_of(bits, type);
  }

  void operator()(Warp& warp, Mask lanes) const {
    require_whole_warp(lanes);
    ++warp.block.counts.matrix_instructions;
    const int packed = 32 / left.bits, terms = 4 * packed * static_cast<int>(b.size());
    double rows[16][kMostTerms], columns[8][kMostTerms];
    for (int lane = 0; lane < kLanes; ++lane) {
      for (int i = 0; i < packed; ++i) {
        const auto term = [&](size_t half) { return (half * 4 + lane % 4) * packed + i; };
        for (size_t r = 0; r < a.size(); ++r)
          rows[lane / 4 + r % 2 * 8][term(r / 2)] = element(warp.registers[a[r]][lane], left, i);
        for (size_t r = 0; r < b.size(); ++r)
          columns[lane / 4][term(r)] = element(warp.registers[b[r]][lane], right, i);
      }
    }
    for (int lane = 0; lane < kLanes; ++lane) {
      double totals[4];
      for (int r = 0; r < 4; ++r) {
        totals[r] = element(warp.registers[c[r]][lane], sum, 0);
        for (int k = 0; k < terms; ++k) totals[r] += rows[lane / 4 + r / 2 * 8][k] * columns[lane % 4 * 2 + r % 2][k];
      }
      for (int r = 0; r < 4; ++r) {
        warp.registers[d[r]][lane] =
            sum.kind == 's' ? static_cast<int64_t>(totals[r]) : to_bits(static_cast<float>(totals[r]));
      }
    }
  }
};

bool decode_matrix_product(Instruction& instruction) {
  const auto& operands = instruction.operands;
  const auto& types = instruction.types;
  const bool is_known = std::ranges::any_of(instruction.words, [](auto word) { return word.starts_with("m16n8k"); });
  if (!is_known || types.size() != 4 || types[0].bits != 32 || instruction.has("satfinite")) return false;
  instruction.run = MatrixProduct{operands.at(0).registers,
                                  operands.at(1).registers,
                                  operands.at(2).registers,
                                  operands.at(3).registers,
                                  types[1],
                                  types[2],
                                  types[3]};
  return true;
}

}  // namespace

bool decode_warp_operation(Instruction& instruction) {
  const std::string_view name = instruction.words[0];
  if (!instruction.has("sync")) return false;
  instruction.flow = Instruction::Flow::kWholeWarp;
  if (name == "bar" && instruction.has("warp")) {
    instruction.members = instruction.reg(0);
    instruction.run = [](Warp& warp, Mask) { ++warp.epoch; };
  } else if (name == "bar" || name == "barrier") {
    instruction.flow = Instruction::Flow::kBarrier;
    return instruction.operands.size() == 1;
  } else if (name == "shfl") {
    decode_shuffle(instruction);
  } else if (name == "vote") {
    decode_vote(instruction);
  } else if (name == "ldmatrix") {
    decode_load_matrix(instruction);
  } else {
    return name == "mma" && decode_matrix_product(instruction);
  }
  return true;
}

}  // namespace stretto::ptx
