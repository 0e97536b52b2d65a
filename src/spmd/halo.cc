#include "spmd/halo.h"

namespace stretto::spmd {
namespace {

// With more permutes than this, one collective that gives every device the whole range is taken instead.
constexpr int64_t kMostRounds = 8;

int64_t last_first(const Ranges& ranges) { return ranges.first + (ways(ranges.axes) - 1) * ranges.step; }
int64_t lowest(const Ranges& ranges) { return std::min(ranges.first, last_first(ranges)); }
int64_t highest(const Ranges& ranges) { return std::max(ranges.first, last_first(ranges)) + ranges.length; }

// `whole` has the elements from `origin` on.
Value fetch_from_whole(ShardBuilder& builder, Value whole, int64_t origin, const Ranges& ranges) {
  const int64_t low = std::max<int64_t>(origin - lowest(ranges), 0);
  const int64_t high = std::max<int64_t>(highest(ranges) - origin - whole->shape.dims[ranges.dim], 0);
  Value padded = builder.pad_along(whole, ranges.dim, low, high);
  Value offset = builder.offset(ranges.axes, ranges.step, ShardBuilder::index_type(padded->shape.dims[ranges.dim]));
  return builder.dynamic_slice_along(padded, ranges.dim, builder.plus(offset, ranges.first - origin + low),
                                     ranges.length);
}

// Where ranges are a shard apart, every device takes the same pieces from the same neighbours.
Value fetch_from_neighbours(ShardBuilder& builder, Value shard, const Ranges& ranges) {
  const int64_t size = ranges.step;
  const int64_t count = ways(ranges.axes);
  Values pieces;
  for (int64_t distance = floor_div(ranges.first, size); distance * size < ranges.first + ranges.length; ++distance) {
    const int64_t start = std::max<int64_t>(ranges.first - distance * size, 0);
    const int64_t limit = std::min(ranges.first + ranges.length - distance * size, size);
    pieces.push_back(builder.slice_along(shard, ranges.dim, start, limit));
    if (distance == 0) continue;
    Dims moves;
    for (int64_t source = std::max<int64_t>(distance, 0); source < std::min(count, count + distance); ++source) {
      const bool is_wanted = source * size + start < ranges.end && source * size + limit > ranges.begin;
      if (is_wanted) moves.insert(moves.end(), {source, source - distance});
    }
    pieces.back() = builder.permute(pieces.back(), builder.devices().pairs(ranges.axes, moves));
  }
  return builder.concatenate(std::move(pieces), ranges.dim);
}

// Transfers in which no device sends twice or receives twice.
struct Round {
  Dims moves;
  Dims starts;  // by move, in the array
  int64_t length = 0;
  std::vector<bool> sends, receives;
};

// The first round is of what each device has itself. Empty if there would be too many.
std::vector<Round> plan_rounds(const Ranges& ranges, int64_t size) {
  const int64_t count = ways(ranges.axes);
  const Round empty{.sends = std::vector<bool>(count), .receives = std::vector<bool>(count)};
  std::vector<Round> rounds = {empty};
  for (int64_t target = 0; target < count; ++target) {
    const int64_t first = ranges.first + target * ranges.step;
    const int64_t end = std::min(first + ranges.length, ranges.end);
    for (int64_t start = std::max(first, ranges.begin); start < end;) {
      const int64_t source = start / size;
      const int64_t limit = std::min(end, (source + 1) * size);
      size_t index = source == target ? 0 : 1;
      while (index < rounds.size() && (rounds[index].sends[source] || rounds[index].receives[target])) ++index;
      if (index > kMostRounds) return {};
      Round& round = index < rounds.size() ? rounds[index] : rounds.emplace_back(empty);
      round.sends[source] = round.receives[target] = true;
      round.moves.insert(round.moves.end(), {source, target});
      round.starts.push_back(start);
      round.length = std::max(round.length, limit - start);
      start = limit;
    }
  }
  return rounds;
}

// All pieces of a round are as long as its longest. What a piece has too much lands in its rightful place or in the
// margins, as does the piece of a device that is sent none.
Value fetch_by_rounds(ShardBuilder& builder, Value shard, const Ranges& ranges, const std::vector<Round>& rounds) {
  const int64_t size = shard->shape.dims[ranges.dim];
  int64_t margin = 0;
  for (const Round& round : rounds) margin = std::max(margin, round.length);
  Shape room = shard->shape;
  room.dims[ranges.dim] = ranges.length + 2 * margin;
  Value fetched = builder.zeros(room);
  for (const Round& round : rounds) {
    if (round.moves.empty()) continue;
    Dims reads(ways(ranges.axes)), writes(ways(ranges.axes));
    for (size_t i = 0; i < round.starts.size(); ++i) {
      const int64_t source = round.moves[2 * i];
      const int64_t target = round.moves[2 * i + 1];
      reads[source] = std::min(round.starts[i] - source * size, size - round.length);
      writes[target] = margin + source * size + reads[source] - (ranges.first + target * ranges.step);
    }
    Value piece = builder.dynamic_slice_along(shard, ranges.dim, builder.look_up(ranges.axes, reads), round.length);
    if (&round != &rounds.front()) piece = builder.permute(piece, builder.devices().pairs(ranges.axes, round.moves));
    fetched = builder.dynamic_update_along(fetched, piece, ranges.dim, builder.look_up(ranges.axes, writes));
  }
  return builder.slice_along(fetched, ranges.dim, margin, margin + ranges.length);
}

Value fetch_from_shards(ShardBuilder& builder, Value shard, const Ranges& ranges) {
  const int64_t size = shard->shape.dims[ranges.dim];
  if (ranges.step == size && ranges.length <= kMostRounds * size) return fetch_from_neighbours(builder, shard, ranges);
  const std::vector<Round> rounds = plan_rounds(ranges, size);
  if (!rounds.empty()) return fetch_by_rounds(builder, shard, ranges, rounds);
  const int64_t extent = size * ways(ranges.axes);
  const int64_t wanted = ranges.end - ranges.begin;
  if (2 * wanted >= extent)
    return fetch_from_whole(builder, builder.all_gather(shard, ranges.axes, ranges.dim), 0, ranges);
  const Carrier carrier(shard->shape.type);
  Value start = builder.plus(builder.offset(ranges.axes, -size, ShardBuilder::index_type(extent)), ranges.begin);
  Value carried = carrier.load(builder, shard);
  Value part = window_of(builder, carried, ranges.dim, start, wanted, builder.constant(carrier.blank));
  Value whole = carrier.unload(builder, builder.all_reduce(part, ranges.axes, carrier.combiner));
  return fetch_from_whole(builder, whole, ranges.begin, ranges);
}

}  // namespace

Value fetch(ShardBuilder& builder, Value value, bool is_cut, const Ranges& ranges) {
  Value fetched = is_cut ? fetch_from_shards(builder, value, ranges) : fetch_from_whole(builder, value, 0, ranges);
  if (ranges.filler == nullptr || (lowest(ranges) >= ranges.begin && highest(ranges) <= ranges.end)) return fetched;
  return builder.keep_where(is_fetched(builder, fetched->shape.dims, ranges), fetched, ranges.filler);
}

Value is_fetched(ShardBuilder& builder, const Dims& dims, const Ranges& ranges) {
  Value places = builder.positions(dims, ranges.dim, ranges.axes, ranges.step);
  const int64_t greatest = std::max(std::abs(ranges.begin - ranges.first), std::abs(ranges.end - ranges.first));
  if (ShardBuilder::index_type(greatest) == ElementType::kS64) places = builder.convert(places, ElementType::kS64);
  return builder.is_within(places, ranges.begin - ranges.first, ranges.end - ranges.first);
}

Carrier::Carrier(ElementType element)
    : element(element),
      type(is_float(element) ? integer_type(bit_width(element), false) : element),
      combiner(is_complex(element) ? Opcode::kAdd : Opcode::kOr),
      blank(neutral_of(combiner, type)) {}

Value window_of(ShardBuilder& builder, Value shard, int64_t dim, Value start, int64_t size, Value filler) {
  const int64_t extent = shard->shape.dims[dim];
  const int64_t overlap = std::min(size, extent);
  Value inside = builder.clamped(start, 0, extent - overlap);
  Value piece = builder.dynamic_slice_along(shard, dim, inside, overlap);
  Value shift = builder.plus(builder.binary(Opcode::kSubtract, start, inside), size);
  return builder.dynamic_slice_along(builder.pad_along(piece, dim, size, size, filler), dim, shift, size);
}

}  // namespace stretto::spmd
