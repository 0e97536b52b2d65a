// all-reduce and reduce-scatter. An owner receives every member's terms for its part, and evaluates their tree. Where
// the members of each process are a subtree, they first reduce that among themselves. Only who computes a node varies,
// so the bits do not.
#include <bit>
#include <map>

#include "comm/stretch.h"
#include "cuda/codegen/kernel.h"
#include "cuda/collectives/recipe_builder.h"
#include "numerics/sum_order.h"
#include "runtime/communicator.h"

namespace stretto::cuda {
namespace {

// Smaller operands of an all-reduce are copied side by side, which costs less than messages and a kernel for each.
constexpr int64_t kLeastBytesAlone = 1 << 20;

// An array as the parts of the first `owners` ranks.
struct Parts {
  Place first;
  ElementType type;
  int64_t elements;  // of each
  int64_t stride;    // in bytes; 0 if every owner has the whole
  int64_t owners;
  int64_t neighbours;  // the members of the subtrees that are reduced first; it divides `owners`
};

class Reducer {
 public:
  Reducer(const Occasion& occasion, int64_t device)
      : builder_(occasion, device),
        occasion_(occasion),
        collective_(occasion.collective),
        combiner_(collective_.get<Collective>().combiner),
        members_(builder_.members()),
        rank_(builder_.rank()),
        is_direct_(is_latency_bound(collective_)) {}

  Recipe run() && {
    std::map<ElementType, std::vector<int>> small;
    for (int index = 0; index < collective_.shape.result_count(); ++index) {
      const Shape& shape = collective_.shape.result(index);
      builder_.rewind();
      if (members_ == 1 || shape.bytes() == 0) {
        builder_.copy(RecipeBuilder::operand(index), builder_.result(index), shape.bytes());
      } else if (collective_.is(Opcode::kReduceScatter)) {
        reduce_scatter(index, shape);
      } else if (shape.bytes() < kLeastBytesAlone) {
        small[shape.type].push_back(index);
      } else {
        all_reduce({index}, shape.type);
      }
    }
    for (const auto& [type, indices] : small) {
      builder_.rewind();
      all_reduce(indices, type);
    }
    Recipe recipe = std::move(builder_).finish();
    recipe.reducers = reducers_;
    recipe.shards = shards_;
    return recipe;
  }

 private:
  // Halving cuts between processes only if they are a power of two.
  int64_t subtree_members() const {
    const bool are_subtrees = std::has_single_bit(static_cast<uint64_t>(members_ / occasion_.neighbours));
    return are_subtrees && !is_direct_ ? occasion_.neighbours : 1;
  }

  void reduce_scatter(int index, const Shape& shape) {
    const Place parts = builder_.parts_of(RecipeBuilder::operand(index), collective_.operands[index]->shape,
                                          collective_.get<Collective>().dims[index]);
    reduce({parts, shape.type, shape.elements(), shape.bytes(), members_, subtree_members()}, builder_.result(index));
  }

  Parts parts_to_all_reduce(ElementType type, int64_t elements) const {
    if (is_direct_) return {{}, type, elements, 0, members_, 1};
    const int64_t width = byte_width(type), threshold = occasion_.shaping.sparse_reduction_bytes;
    int64_t owners = members_;
    if (occasion_.crosses_processes && threshold > 0)
      owners = std::clamp<int64_t>(elements * width / threshold, 1, members_);
    const int64_t neighbours = owners < subtree_members() ? 1 : subtree_members();
    owners -= owners % neighbours;
    const int64_t part_bytes = round_up(ceil_div(elements, owners) * width, kArrayAlignment);
    return {{}, type, part_bytes / width, part_bytes, owners, neighbours};
  }

  // Parts are of one size, so that all owners run one kernel. If that leaves a remainder, they are cut from a copy.
  void all_reduce(const std::vector<int>& indices, ElementType type) {
    Dims bounds = {0};
    for (int index : indices) bounds.push_back(bounds.back() + collective_.shape.result(index).bytes());
    Parts parts = parts_to_all_reduce(type, bounds.back() / byte_width(type));
    const int64_t bytes = is_direct_ ? bounds.back() : parts.owners * parts.stride;
    const bool is_copied = indices.size() > 1 || bytes > bounds.back();
    parts.first = is_copied ? builder_.scratch(bytes) : RecipeBuilder::operand(indices[0]);
    const Place sums = is_copied ? parts.first : builder_.result(indices[0]);
    for (size_t i = 0; i < indices.size(); ++i)
      builder_.copy(RecipeBuilder::operand(indices[i]), parts.first + bounds[i], bounds[i + 1] - bounds[i]);
    const Place own = sums + rank_ * parts.stride;
    reduce(parts, own);
    if (!is_direct_) builder_.gather(own, sums, parts.stride, parts.owners, parts.neighbours);
    for (size_t i = 0; i < indices.size(); ++i)
      builder_.copy(sums + bounds[i], builder_.result(indices[i]), bounds[i + 1] - bounds[i]);
  }

  // In elements. Shards of a part take turns in the scratch, and each starts aligned.
  int64_t shard_length(const Parts& parts) const {
    const int64_t width = byte_width(parts.type), bytes = parts.elements * width;
    const int64_t most = occasion_.shaping.max_reduction_shard_bytes;
    if (is_direct_ || !occasion_.crosses_processes || bytes <= most) return parts.elements;
    comm::check_message_count(bytes, bytes / most, "megascale_max_reduction_shard_size");
    return std::min(std::max<int64_t>(most / kArrayAlignment, 1) * kArrayAlignment, bytes) / width;
  }

  // Leaves an owner's part at `to`, which may be where its own terms were.
  void reduce(const Parts& parts, Place to) {
    const int64_t width = byte_width(parts.type), length = shard_length(parts);
    const int64_t subtrees = members_ / parts.neighbours;
    const bool has_subtrees = parts.neighbours > 1;
    const ElementType carried = has_subtrees ? accumulator_type(combiner_, parts.type) : parts.type;
    const Place leaves = builder_.scratch(has_subtrees ? parts.owners * length * width : 0);
    const Place nodes =
        builder_.scratch(has_subtrees ? parts.owners / parts.neighbours * length * byte_width(carried) : 0);
    const Place terms = builder_.scratch(subtrees * length * byte_width(carried));
    for (int64_t begin = 0; begin < parts.elements; begin += length) {
      Parts shard = parts;
      shard.first = parts.first + begin * width;
      shard.elements = std::min(length, parts.elements - begin);
      if (has_subtrees) shard = reduce_subtree(shard, leaves, nodes, carried);
      collect(shard, terms);
      if (rank_ < parts.owners)
        builder_.launch(tree(subtrees, shard.elements, carried, parts.type), terms, to + begin * width);
      shards_ += parts.owners;
    }
    reducers_ = std::max(reducers_, parts.owners);
  }

  // A member evaluates its subtree for the owners that have the same seat in theirs. Gives the unrounded results.
  Parts reduce_subtree(const Parts& parts, Place leaves, Place nodes, ElementType carried) {
    const int64_t seat = rank_ % parts.neighbours, first_neighbour = rank_ - seat;
    const int64_t rows = parts.owners / parts.neighbours, bytes = parts.elements * byte_width(parts.type);
    for (int64_t other = 0; other < parts.neighbours; ++other) {
      for (int64_t row = 0; row < rows; ++row) {
        const Place from = parts.first + (row * parts.neighbours + other) * parts.stride;
        builder_.move(rank_, from, first_neighbour + other, leaves + (seat * rows + row) * bytes, bytes);
        if (other != seat)
          builder_.move(first_neighbour + other, {}, rank_, leaves + (other * rows + row) * bytes, bytes);
      }
    }
    builder_.end_round();
    builder_.launch(tree(parts.neighbours, rows * parts.elements, parts.type, carried), leaves, nodes);
    return {nodes, carried, parts.elements, parts.elements * byte_width(carried), parts.owners, parts.neighbours};
  }

  // Each subtree's term goes to the part's owner. Here `parts` holds only those of the owners with this member's seat.
  void collect(const Parts& parts, Place terms) {
    const int64_t bytes = parts.elements * byte_width(parts.type);
    const auto term_of = [&](int64_t rank) { return terms + rank / parts.neighbours * bytes; };
    for (int64_t peer = rank_ % parts.neighbours; peer < members_; peer += parts.neighbours) {
      const Place from = parts.first + peer / parts.neighbours * parts.stride;
      if (peer < parts.owners) builder_.move(rank_, from, peer, term_of(rank_), bytes);
      if (rank_ < parts.owners && peer != rank_) builder_.move(peer, {}, rank_, term_of(peer), bytes);
    }
    builder_.end_round();
  }

  CollectiveKernel tree(int64_t terms, int64_t elements, ElementType from, ElementType to) const {
    return {CollectiveKernel::Kind::kTree, {terms, elements}, from, to, combiner_};
  }

  RecipeBuilder builder_;
  const Occasion& occasion_;
  const Instruction& collective_;
  const Opcode combiner_;
  const int64_t members_, rank_;
  const bool is_direct_;
  int64_t reducers_ = 0, shards_ = 0;
};

}  // namespace

Recipe reduction_recipe(const Occasion& occasion, int64_t device) { return Reducer(occasion, device).run(); }

}  // namespace stretto::cuda
