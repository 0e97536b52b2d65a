#include "cpu/library/word_sort.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "base/inlining.h"
#include "base/integers.h"

namespace stretto::cpu {
namespace {

// A power of two, since networks pad to one.
constexpr int64_t kBucketWords = 1024;

// A load may have to wait for the addresses of all earlier stores, so those are found several at a time.
template <typename Body>
STRETTO_INLINE void in_batches(int64_t begin, int64_t end, Body body) {
  for (; begin + 8 <= end; begin += 8) body.template operator()<8>(begin);
  for (; begin < end; ++begin) body.template operator()<1>(begin);
}

// Joins neighbouring digits into buckets of even size. Each piece's count of a digit is replaced: at the front of its
// table comes the place where it starts to write each bucket.
void choose_buckets(uint32_t* counts, int pieces, int64_t digits, int64_t words, uint16_t* bucket_of,
                    Buckets& buckets) {
  // Any two neighbours together exceed this, which bounds their number.
  const int64_t capacity = std::max(kBucketWords, ceil_div(2 * words, Buckets::kMost - 2));
  std::array<uint32_t, kMostPieces> sizes = {};
  uint32_t written = 0;
  int64_t filling = 0;
  buckets.count = 0;
  buckets.bounds[0] = 0;
  const auto close_bucket = [&] {
    for (int piece = 0; piece < pieces; ++piece) {
      counts[piece * kMostDigits + buckets.count] = written;
      written += std::exchange(sizes[piece], 0);
    }
    buckets.bounds[++buckets.count] = written;
    filling = 0;
  };
  for (int64_t digit = 0; digit < digits; ++digit) {
    int64_t size = 0;
    for (int piece = 0; piece < pieces; ++piece) size += counts[piece * kMostDigits + digit];
    if (filling > 0 && size > 0 && filling + size > capacity) close_bucket();
    filling += size;
    for (int piece = 0; piece < pieces; ++piece) sizes[piece] += counts[piece * kMostDigits + digit];
    bucket_of[digit] = static_cast<uint16_t>(buckets.count);
  }
  close_bucket();
}

}  // namespace

// Never inlined, so that its tables are off the stack while the buckets are sorted.
template <typename Word>
[[gnu::noinline]] void distribute(const Word* from, Word* to, int64_t count, Word least, Word greatest, int kept_bits,
                                  const Team& team, Buckets& buckets) {
  const int digit_bits = std::clamp<int>(std::bit_width<uint64_t>(count) - 4, 1, kMostDigitBits);
  const int shift = std::max<int>(std::bit_width<Word>(greatest - least) - digit_bits, kept_bits);
  const int64_t digits = static_cast<int64_t>((greatest - least) >> shift) + 1;
  std::array<uint32_t, kMostDigits> own_counts;
  std::array<uint16_t, kMostDigits> bucket_table;
  uint32_t* const counts = team.pieces > 1 ? team.counts : own_counts.data();
  uint16_t* const bucket_of = bucket_table.data();

  team.for_each_piece(count, [=](int64_t piece, int64_t begin, int64_t end) {
    uint32_t* const own = counts + piece * kMostDigits;
    std::fill_n(own, digits, 0);
    in_batches(begin, end, [=]<int kCount>(int64_t first) {
      Word digit[kCount];
      STRETTO_UNROLL for (int i = 0; i < kCount; ++i) digit[i] = (from[first + i] - least) >> shift;
      STRETTO_UNROLL for (int i = 0; i < kCount; ++i)++ own[digit[i]];
    });
  });
  choose_buckets(counts, team.pieces, digits, count, bucket_of, buckets);
  team.for_each_piece(count, [=](int64_t piece, int64_t begin, int64_t end) {
    uint32_t* const places = counts + piece * kMostDigits;
    in_batches(begin, end, [=]<int kCount>(int64_t first) {
      uint32_t place[kCount];
      STRETTO_UNROLL for (int i = 0; i < kCount; ++i) place[i] = bucket_of[(from[first + i] - least) >> shift];
      STRETTO_UNROLL for (int i = 0; i < kCount; ++i) place[i] = places[place[i]]++;
      STRETTO_UNROLL for (int i = 0; i < kCount; ++i) to[place[i]] = from[first + i];
    });
  });
}

template <typename Word>
void sort_words(SortRows<Word> network, Word* words, Word* spare, int64_t count, Word* target) {
  if (count <= kMostNetworkWords) return network(words, target, count, 1);
  if (std::is_sorted(words, words + count)) {
    if (target != words) std::copy_n(words, count, target);
    return;
  }
  Word least = words[0];
  Word greatest = words[0];
  for (int64_t i = 0; i < count; ++i) {
    least = std::min(least, words[i]);
    greatest = std::max(greatest, words[i]);
  }
  Buckets buckets;
  distribute(words, spare, count, least, greatest, 0, Team(), buckets);
  for (int i = 0; i < buckets.count; ++i) {
    const int64_t first = buckets.bounds[i];
    sort_words(network, spare + first, words + first, buckets.bounds[i + 1] - first, target + first);
  }
}

template void distribute(const uint32_t*, uint32_t*, int64_t, uint32_t, uint32_t, int, const Team&, Buckets&);
template void distribute(const uint64_t*, uint64_t*, int64_t, uint64_t, uint64_t, int, const Team&, Buckets&);
template void sort_words(SortRows<uint32_t>, uint32_t*, uint32_t*, int64_t, uint32_t*);
template void sort_words(SortRows<uint64_t>, uint64_t*, uint64_t*, int64_t, uint64_t*);

}  // namespace stretto::cpu
