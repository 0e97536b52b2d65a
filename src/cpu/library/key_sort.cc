#include "cpu/library/key_sort.h"

#include <atomic>
#include <bit>
#include <cstring>
#include <limits>
#include <utility>

#include "ir/float_format.h"

namespace stretto::cpu {
namespace {

constexpr int kWideWordBits = std::countr_zero(kWideWordBase);
constexpr int64_t kMostInsertedWords = 12;

constexpr uint64_t low_bits(int count) { return count == 64 ? UINT64_MAX : (uint64_t{1} << count) - 1; }
int bits_in(uint64_t value) { return static_cast<int>(std::bit_width(value)); }

KeyCode code_for(const SortKey& key, ElementType type, bool flushes) {
  KeyCode code;
  if (is_signed(type)) code.flip = uint64_t{1} << (bit_width(type) - 1);
  if (is_float(type)) code.flip = code.sign = float_format(type).sign_bit();
  if (key.descending) code.flip ^= low_bits(bit_width(type));
  if (key.order != SortKey::Order::kTotal) {
    const FloatFormat format = float_format(type);
    // The subnormals of a type with a short exponent are normal in f32, where it is compared.
    code.least_nonzero = flushes && format.exponent_bits >= 8 ? uint64_t{1} << format.mantissa_bits : 1;
    code.infinity = format.overflow_bits();
  }
  return code;
}

Packing wide_packing(const KeyRange& range, int index_bits) {
  return {range.least, std::max(0, bits_in(range.greatest - range.least) + index_bits - kWideWordBits), index_bits};
}

void insertion_sort(uint64_t* words, int64_t count) {
  for (int64_t i = 1; i < count; ++i) {
    uint64_t word = words[i];
    for (int64_t j = 0; j < i; ++j) word = std::max(word, std::exchange(words[j], std::min(word, words[j])));
    words[i] = word;
  }
}

template <int kBytes, typename Word>
void gather(const std::byte* from, const Word* words, Word index_mask, std::byte* to, int64_t count) {
  for (int64_t i = 0; i < count; ++i)
    std::memcpy(to + i * kBytes, from + size_t{words[i] & index_mask} * kBytes, kBytes);
}

}  // namespace

const KeyCode& KeySort::Key::code() const {
  static const volatile float subnormal = std::numeric_limits<float>::denorm_min();
  return codes[key.order != SortKey::Order::kTotal && subnormal == 0 ? 1 : 0];
}

bool KeySort::Key::has_nan(const KeyRange& range) const {
  return (key.descending ? range.least : range.greatest) == ((codes[0].infinity + 1) ^ codes[0].flip);
}

KeySort::KeySort(const std::vector<SortKey>& keys, const std::vector<ElementType>& types, int64_t length, int64_t kept,
                 Isa isa)
    : length_(length), kept_(kept), networks_(STRETTO_FOR_ISA(isa, sort_networks)()) {
  for (ElementType type : types) element_bytes_.push_back(byte_width(type));
  for (const SortKey& key : keys) {
    const ElementType type = types[key.operand];
    keys_.push_back({key,
                     STRETTO_FOR_ISA(isa, key_kernels)(byte_width(type)),
                     {code_for(key, type, false), code_for(key, type, true)}});
  }
}

bool KeySort::sort(const SortChunk& chunk, const Team& team) const {
  if (length_ >= std::max(kLeastFilterLength, kLeastFilterRatio * kept_)) {
    select(chunk);
    return true;
  }
  const KeyRange range = range_of(keys_[0], chunk, team);
  for (const Key& key : keys_) {
    if (key.key.order != SortKey::Order::kPartial) continue;
    if (key.has_nan(&key == keys_.data() ? range : range_of(key, chunk, team))) return false;
  }
  const int key_bits = bits_in(range.greatest - range.least);
  const int index_bits = std::max(1, bits_in(chunk.rows * length_ - 1));
  const bool is_only_key = element_bytes_.size() == 1 && chunk.positions == nullptr && !range.is_lossy;
  if (keys_.size() == 1 && key_bits + (is_only_key ? 0 : index_bits) <= 32) {
    sort_as<uint32_t>(chunk, range, {range.least, 0, is_only_key ? 0 : index_bits}, team);
  } else {
    sort_as<uint64_t>(chunk, range, wide_packing(range, index_bits), team);
  }
  return true;
}

KeySort::Shortcuts KeySort::shortcuts_for(const SortChunk& chunk, const KeyRange& range, const Packing& packing,
                                          const Team& team) const {
  Shortcuts shortcuts;
  if (!range.is_lossy && !may_tie(0, packing)) shortcuts.key = keys_[0].key.operand;
  // An argsort's last operand counts along the row.
  if (chunk.rows > 1 || length_ <= kMostNetworkWords || element_bytes_.back() != 4) return shortcuts;
  const auto* last = reinterpret_cast<const uint32_t*>(chunk.operands[element_bytes_.size() - 1]);
  if (last[0] != 0 || last[1] != 1) return shortcuts;
  std::atomic<bool> counts = true;
  team.for_each_piece(length_, [&](int64_t /*piece*/, int64_t begin, int64_t end) {
    uint32_t differences = 0;
    for (int64_t i = begin; i < end; ++i) differences |= last[i] ^ static_cast<uint32_t>(i);
    if (differences != 0) counts = false;
  });
  if (counts) shortcuts.position = static_cast<int>(element_bytes_.size()) - 1;
  return shortcuts;
}

KeyRange KeySort::range_of(const Key& key, const SortChunk& chunk, const Team& team) const {
  const std::byte* elements = chunk.operands[key.key.operand];
  if (team.pieces == 1) return key.kernels.range(key.code(), elements, 0, chunk.rows * length_);
  std::array<KeyRange, kMostPieces> ranges;
  team.for_each_piece(length_, [&](int64_t piece, int64_t begin, int64_t end) {
    ranges[piece] = key.kernels.range(key.code(), elements, begin, end);
  });
  KeyRange all;
  for (const KeyRange& range : ranges) {
    all = {std::min(all.least, range.least), std::max(all.greatest, range.greatest), all.is_lossy || range.is_lossy};
  }
  return all;
}

template <typename Word>
void KeySort::sort_as(const SortChunk& chunk, const KeyRange& range, Packing packing, const Team& team) const {
  constexpr bool kIsWide = sizeof(Word) == 8;
  const Key& key = keys_[0];
  const auto pack = std::get<kIsWide>(std::pair(key.kernels.pack_narrow, key.kernels.pack_wide));
  const auto network = std::get<kIsWide>(std::pair(networks_.narrow, networks_.wide));
  auto* const words = reinterpret_cast<Word*>(chunk.scratch);
  Word* const spare = words + round_up(chunk.rows * length_, 8);
  team.for_each_piece(chunk.rows * length_, [&](int64_t /*piece*/, int64_t begin, int64_t end) {
    pack(key.code(), packing, chunk.operands[key.key.operand], words, begin, end);
  });

  const Shortcuts shortcuts = shortcuts_for(chunk, range, packing, team);
  const auto settle = [&](int64_t first, int64_t count) {
    if constexpr (kIsWide) {
      if (may_tie(0, packing)) break_ties(chunk, 0, packing, words + first, spare + first, count);
    }
  };
  if (length_ <= kMostNetworkWords) {
    network(words, words, length_, chunk.rows);
    for (int64_t row = 0; may_tie(0, packing) && row < chunk.rows; ++row) settle(row * length_, length_);
    for (int64_t row = 1; kept_ < length_ && row < chunk.rows; ++row) {
      for (int64_t i = 0; i < kept_; ++i) words[row * kept_ + i] = words[row * length_ + i];
    }
    return emit(chunk, packing, shortcuts, words, 0, chunk.rows * kept_);
  }

  const auto least = static_cast<Word>(kWideWordBase);
  const auto greatest =
      static_cast<Word>(least | (range.greatest - range.least) >> packing.dropped_bits << packing.index_bits |
                        low_bits(packing.index_bits));
  for (int64_t row = 0; row < chunk.rows; ++row) {
    Buckets buckets;
    distribute(words + row * length_, spare + row * length_, length_, least, greatest,
               may_tie(0, packing) ? packing.index_bits : 0, team, buckets);
    team.for_each(buckets.count, [&](int64_t bucket) {
      const int64_t begin = buckets.bounds[bucket];
      const int64_t end = buckets.bounds[bucket + 1];
      if (begin >= kept_) return;
      const int64_t first = row * length_ + begin;
      sort_words(network, spare + first, words + first, end - begin, words + first);
      settle(first, end - begin);
      emit(chunk, packing, shortcuts, words + first, row * kept_ + begin, std::min(end, kept_) - begin);
    });
  }
}

// The words are in order, and were packed from `key`.
void KeySort::break_ties(const SortChunk& chunk, size_t key, Packing packing, uint64_t* words, uint64_t* spare,
                         int64_t count) const {
  const uint64_t index_mask = low_bits(packing.index_bits);
  for (int64_t end = 1; end < count; ++end) {
    const int64_t begin = end - 1;
    while (end < count && (words[begin] ^ words[end]) <= index_mask) ++end;
    if (end - begin == 1) continue;
    sort_run(chunk, packing.dropped_bits > 0 ? key : key + 1, packing.index_bits, words + begin, spare + begin,
             end - begin);
  }
}

// Sorts by `key` and those after it, whatever the words hold above their positions.
void KeySort::sort_run(const SortChunk& chunk, size_t key, int index_bits, uint64_t* words, uint64_t* spare,
                       int64_t count) const {
  const Key& by = keys_[key];
  const uint64_t index_mask = low_bits(index_bits);
  by.kernels.keys_at(by.code(), chunk.operands[by.key.operand], words, index_mask, spare, count);
  KeyRange range;
  for (int64_t i = 0; i < count; ++i) range = {std::min(range.least, spare[i]), std::max(range.greatest, spare[i])};
  const Packing packing = wide_packing(range, index_bits);
  for (int64_t i = 0; i < count; ++i) {
    words[i] = kWideWordBase | (spare[i] - range.least) >> packing.dropped_bits << index_bits | (words[i] & index_mask);
  }
  count <= kMostInsertedWords ? insertion_sort(words, count) : sort_words(networks_.wide, words, spare, count, words);
  if (may_tie(key, packing)) break_ties(chunk, key, packing, words, spare, count);
}

// Writes the elements that the words stand for to the results, from position `first` on.
template <typename Word>
void KeySort::emit(const SortChunk& chunk, const Packing& packing, Shortcuts shortcuts, const Word* words,
                   int64_t first, int64_t count) const {
  const auto unpack =
      std::get < sizeof(Word) == 8 > (std::pair(keys_[0].kernels.unpack_narrow, keys_[0].kernels.unpack_wide));
  constexpr std::array kGathers = {gather<1, Word>, gather<2, Word>, gather<4, Word>, gather<8, Word>,
                                   gather<16, Word>};
  const auto index_mask = static_cast<Word>(low_bits(packing.index_bits));
  for (int i = 0; i < std::ssize(element_bytes_); ++i) {
    std::byte* const to = chunk.results[i] + first * element_bytes_[i];
    if (i == shortcuts.key) {
      unpack(keys_[0].code(), packing, words, to, count);
    } else if (i == shortcuts.position) {
      std::transform(words, words + count, reinterpret_cast<uint32_t*>(to),
                     [=](Word word) { return word & index_mask; });
    } else {
      kGathers[std::countr_zero<unsigned>(element_bytes_[i])](chunk.operands[i], words, index_mask, to, count);
    }
  }
  for (int64_t i = 0; chunk.positions != nullptr && i < count; ++i) {
    chunk.positions[first + i] = static_cast<uint32_t>(words[i] & index_mask) % static_cast<uint32_t>(length_);
  }
}

// For a few elements of one long array: only those under a threshold are sorted.
void KeySort::select(const SortChunk& chunk) const {
  const Key& key = keys_[0];
  auto* const words = reinterpret_cast<uint64_t*>(chunk.scratch);
  uint64_t* const spare = words + round_up(length_, 8);
  const Packing packing = {.index_bits = bits_in(length_ - 1)};
  for (int64_t row = 0; row < chunk.rows; ++row) {
    const std::byte* elements = chunk.operands[0] + row * length_ * element_bytes_[0];
    const SortChunk single = {1, &elements, chunk.results, chunk.positions};
    sort_run(single, 0, packing.index_bits, words, spare,
             key.kernels.candidates(key.code(), elements, length_, kept_, spare, words));
    emit(single, packing, {}, words, row * kept_, kept_);
  }
}

}  // namespace stretto::cpu
