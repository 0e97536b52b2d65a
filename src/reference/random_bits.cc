// The counter-based generators of Salmon et al., "Parallel random numbers: as easy as 1, 2, 3", with keys, counters
// and outputs placed so that the bits equal XLA:CPU's.
#include <bit>

#include "reference/array_function.h"
#include "reference/operations.h"
#include "reference/views.h"

namespace stretto::reference {
namespace {

uint32_t low_word(uint64_t value) { return static_cast<uint32_t>(value); }
uint32_t high_word(uint64_t value) { return static_cast<uint32_t>(value >> 32); }

std::array<uint32_t, 2> threefry_2x32(uint64_t key, uint64_t counter) {
  constexpr int kRotations[] = {13, 15, 26, 6, 17, 29, 16, 24};
  const uint32_t keys[] = {low_word(key), high_word(key), low_word(key) ^ high_word(key) ^ 0x1BD11BDA};
  uint32_t first = low_word(counter) + keys[0];
  uint32_t second = high_word(counter) + keys[1];
  for (uint32_t round = 1; round <= 20; ++round) {
    first += second;
    second = std::rotl(second, kRotations[(round - 1) % 8]) ^ first;
    if (round % 4 != 0) continue;
    first += keys[round / 4 % 3];
    second += keys[(round / 4 + 1) % 3] + round / 4;
  }
  return {first, second};
}

std::array<uint32_t, 4> philox_4x32(uint64_t key, uint64_t counter_low, uint64_t counter_high) {
  std::array<uint32_t, 4> x = {low_word(counter_low), high_word(counter_low), low_word(counter_high),
                               high_word(counter_high)};
  for (uint32_t round = 0; round < 10; ++round) {
    const uint64_t first = x[0] * uint64_t{0xD2511F53};
    const uint64_t second = x[2] * uint64_t{0xCD9E8D57};
    x = {high_word(second) ^ x[1] ^ (low_word(key) + round * 0x9E3779B9), low_word(second),
         high_word(first) ^ x[3] ^ (high_word(key) + round * 0xBB67AE85), low_word(first)};
  }
  return x;
}

// The state is the key, then the counter. A state of two numbers uses the key as the counter's high half.
void fill_with_philox(std::span<uint64_t> state, std::span<uint32_t> words) {
  uint64_t high = state.size() > 2 ? state[2] : state[0];
  for (size_t i = 0; i < words.size(); i += 4) {
    const std::array<uint32_t, 4> block = philox_4x32(state[0], state[1], high);
    std::copy_n(block.begin(), std::min<size_t>(4, words.size() - i), &words[i]);
    if (++state[1] == 0) ++high;
  }
  if (state.size() > 2) state[2] = high;
}

// A block's two words are neighbours along the first even dimension, or failing that, the longest.
void fill_with_threefry(std::span<uint64_t> state, std::span<uint32_t> words, const Dims& dims) {
  auto paired = std::find_if(dims.begin(), dims.end(), [](int64_t extent) { return extent % 2 == 0; });
  if (paired == dims.end()) paired = std::max_element(dims.begin(), dims.end());
  const int64_t outer = product({dims.begin(), paired});
  const int64_t inner = product({paired + 1, dims.end()});
  for (int64_t slab = 0; slab < outer; ++slab) {
    for (int64_t row = 0; row < *paired; row += 2) {
      for (int64_t i = 0; i < inner; ++i) {
        const std::array<uint32_t, 2> block = threefry_2x32(state[0], state[1]++);
        const int64_t at = (slab * *paired + row) * inner + i;
        words[at] = block[0];
        if (row + 1 < *paired) words[at + inner] = block[1];
      }
    }
  }
}

}  // namespace

Literals random_bits(const Instruction& instruction, const Literal& state) {
  const Shape& shape = instruction.shape.result(1);
  const bool is_wide = bit_width(shape.type) == 64;
  Literal next_state = copy_of(state);
  Literal bits(shape.with_type(is_wide ? ElementType::kU64 : ElementType::kU32));
  if (instruction.get<Generator>().algorithm == Generator::Algorithm::kThreeFry) {
    const Dims word_dims = is_wide ? Dims{2 * shape.elements()} : shape.rank() == 0 ? Dims{1} : shape.dims;
    fill_with_threefry(next_state.as<uint64_t>(), bits.as<uint32_t>(), word_dims);
  } else {
    fill_with_philox(next_state.as<uint64_t>(), bits.as<uint32_t>());
  }
  return {next_state, converted(bits, integer_type(bit_width(shape.type), false)).reshaped(shape)};
}

}  // namespace stretto::reference
