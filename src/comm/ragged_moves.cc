#include "comm/ragged_moves.h"

#include <map>

#include "ir/ragged.h"

namespace stretto::comm {
namespace {

// By rank, then by slice.
std::vector<std::vector<RaggedSlice>> read_slices(const Instruction& collective, const std::byte* table) {
  std::vector<std::vector<RaggedSlice>> slices(collective.get<Collective>().group_size());
  for (int64_t rank = 0; rank < std::ssize(slices); ++rank) {
    std::vector<Literal> lists;
    for (int list : kRaggedLists)
      lists.emplace_back(collective.operands[list]->shape, table + ragged_list_offset(collective, rank, list));
    for (int64_t i = 0; i < lists[0].shape().elements(); ++i) {
      slices[rank].push_back({lists[0].integer_at(i), lists[1].integer_at(i), lists[2].integer_at(i)});
      check_ragged_slice(collective, slices[rank].back());
    }
  }
  return slices;
}

// The rows of a result that nothing has been chosen to write yet.
class FreeRows {
 public:
  explicit FreeRows(int64_t rows) : ends_{{0, rows}} {}

  // Takes those from `begin` to `end`, and calls `use` on each range of them.
  template <typename Use>
  void take(int64_t begin, int64_t end, const Use& use) {
    auto range = ends_.upper_bound(begin);
    if (range != ends_.begin() && std::prev(range)->second > begin) --range;
    while (begin < end && range != ends_.end() && range->first < end) {
      const auto [first, last] = *range;
      range = ends_.erase(range);
      if (first < begin) ends_[first] = begin;
      if (last > end) ends_[end] = last;
      use(std::max(first, begin), std::min(last, end));
    }
  }

 private:
  std::map<int64_t, int64_t> ends_;  // by beginning
};

}  // namespace

int64_t ragged_list_offset(const Instruction& collective, int64_t rank, int list) {
  int64_t offset = 0;
  for (int other : kRaggedLists) offset += collective.operands[other]->shape.bytes() * (rank + (other < list ? 1 : 0));
  return offset;
}

int64_t ragged_table_bytes(const Instruction& collective) {
  return ragged_list_offset(collective, collective.get<Collective>().group_size(), 0);
}

void for_each_ragged_move(const Instruction& collective, const std::byte* table,
                          const std::function<void(const RaggedMove&)>& visit) {
  const std::vector<std::vector<RaggedSlice>> slices = read_slices(collective, table);
  const int64_t members = std::ssize(slices);
  const int64_t per_member = std::ssize(slices[0]) / members;
  const int64_t row_bytes = ragged_row_bytes(collective);
  for (int64_t target = 0; target < members; ++target) {
    FreeRows free(collective.shape.dims[0]);
    const auto write = [&](int64_t source, int operand, const RaggedSlice& slice) {
      if (slice.rows == 0) return;
      free.take(slice.to, slice.to + slice.rows, [&](int64_t begin, int64_t end) {
        visit({source, target, operand, (slice.from + begin - slice.to) * row_bytes, begin * row_bytes,
               (end - begin) * row_bytes});
      });
    };
    for (int64_t source = members; source-- > 0;) {
      for (int64_t i = per_member; i-- > 0;) write(source, 0, slices[source][target * per_member + i]);
    }
    write(target, 1, {0, collective.shape.dims[0], 0});
  }
}

}  // namespace stretto::comm
