// all-reduce and reduce-scatter. Each process reduces the largest subtrees whose leaves it has, and a reducer finishes
// the tree for its share of the elements. Only who computes a node varies, so the bits do not.
#include "comm/route_builder.h"
#include "numerics/sum_order.h"
#include "runtime/communicator.h"

namespace stretto::comm {
namespace {

// Neighbouring ranks of one process that make a subtree.
struct Subtree {
  int64_t first, members;
};

void find_subtrees(const Party& party, Subtree tree, std::vector<Subtree>& found) {
  const auto processes = std::span(party.processes).subspan(tree.first, tree.members);
  if (std::ranges::count(processes, processes[0]) == tree.members) return found.push_back(tree);
  const int64_t half = first_half(tree.members);
  find_subtrees(party, {tree.first, half}, found);
  find_subtrees(party, {tree.first + half, tree.members - half}, found);
}

// One read, as the messages that it is sent in.
using Read = std::vector<Stretch>;

// The elements that one process reduces.
struct Share {
  int64_t process;
  std::vector<Read> reads;
};

// A portion's item is an operand's number, plus for reduce-scatter its owner's rank times the number of operands.
class Reducer {
 public:
  Reducer(const Party& party, const Shaping& shaping)
      : party_(party),
        collective_(*party.collective),
        combiner_(collective_.get<Collective>().combiner),
        scatters_(collective_.is(Opcode::kReduceScatter)),
        shaping_(shaping),
        builder_(party) {
    find_subtrees(party, {0, party.size()}, subtrees_);
  }

  Route run() {
    if (!party_.crosses_processes()) {
      reduce_within_process();
    } else if (is_latency_bound(collective_) && !scatters_) {
      reduce_everywhere();
    } else {
      reduce_in_shares();
    }
    return std::move(builder_.route());
  }

 private:
  int operand_of(const Portion& portion) const { return portion.item % party_.operand_count(); }
  int64_t owner_of(const Portion& portion) const { return portion.item / party_.operand_count(); }
  ElementType type_of(const Portion& portion) const { return collective_.shape.result(operand_of(portion)).type; }

  // All elements of these members' results.
  Stretch results_of(const Dims& ranks) const {
    Stretch stretch;
    for (int64_t rank : scatters_ ? ranks : Dims{0}) {
      for (int i = 0; i < party_.operand_count(); ++i) {
        const Shape& shape = collective_.shape.result(i);
        const int item = static_cast<int>(rank) * party_.operand_count() + i;
        if (shape.bytes() > 0) stretch.push_back({item, 0, shape.elements(), byte_width(shape.type)});
      }
    }
    return stretch;
  }

  void add_leaves(const Subtree& subtree, const Portion& portion, std::vector<Term>& terms) const {
    const int index = operand_of(portion);
    for (int64_t rank = subtree.first; rank < subtree.first + subtree.members; ++rank) {
      Region region{party_.operand(rank, index)};
      if (scatters_) {
        region = part_of(region.buffer, collective_.operands[index]->shape, collective_.get<Collective>().dims[index],
                         owner_of(portion), party_.size());
      }
      terms.push_back({region.advanced(portion.begin * portion.width)});
    }
  }

  std::vector<Region> targets_of(const Portion& portion, const Dims& ranks) const {
    std::vector<Region> targets;
    for (int64_t rank : scatters_ ? Dims{owner_of(portion)} : ranks)
      targets.push_back({party_.result(rank, operand_of(portion)), portion.begin * portion.width});
    return targets;
  }

  int64_t term_bytes(const Portion& portion, const Subtree& subtree) const {
    return portion.elements() * term_width(combiner_, type_of(portion), subtree.members);
  }

  // A process's message holds, for each portion, each of its subtrees.
  int64_t message_bytes(const Stretch& stretch, int64_t process) const {
    int64_t bytes = 0;
    for (const Subtree& subtree : subtrees_) {
      if (party_.processes[subtree.first] != process) continue;
      for (const Portion& portion : stretch) bytes += term_bytes(portion, subtree);
    }
    return bytes;
  }

  // Sends this process's subtrees to each of `peers`, in messages numbered from `number`.
  void contribute(const Read& read, const Dims& peers, int64_t number) {
    int64_t total = 0;
    for (const Stretch& stretch : read) total += message_bytes(stretch, party_.own_process);
    const Region staged = builder_.stage(total);
    std::vector<Piece> pieces;
    Dims bounds = {0};
    for (const Stretch& stretch : read) {
      int64_t& offset = bounds.emplace_back(int64_t{bounds.back()});
      for (const Portion& portion : stretch) {
        for (const Subtree& subtree : subtrees_) {
          if (party_.slots[subtree.first] < 0) continue;
          pieces.push_back({portion.elements(), {}, {staged.advanced(offset)}, type_of(portion), combiner_, false});
          add_leaves(subtree, portion, pieces.back().terms);
          offset += term_bytes(portion, subtree);
        }
      }
    }
    builder_.read(std::move(pieces), total);
    for (int64_t i = 0; i < std::ssize(read); ++i) {
      for (int64_t peer : peers) {
        builder_.note_send_of_read(
            builder_.send(peer, number + i, staged.advanced(bounds[i]), bounds[i + 1] - bounds[i]));
      }
    }
  }

  // Receives the other processes' subtrees, and gives the pieces that finish the tree for these members.
  std::vector<Piece> finish_tree(const Stretch& stretch, int64_t number, const Dims& ranks) {
    std::vector<Region> incoming(party_.hosts.size());
    for (int64_t host : party_.other_hosts()) {
      const int64_t bytes = message_bytes(stretch, host);
      builder_.receive(host, number, incoming[position_of(party_.hosts, host)] = builder_.stage(bytes), bytes);
    }
    std::vector<Piece> pieces;
    for (const Portion& portion : stretch) {
      pieces.push_back({portion.elements(), {}, targets_of(portion, ranks), type_of(portion), combiner_});
      for (const Subtree& subtree : subtrees_) {
        if (party_.slots[subtree.first] >= 0) {
          add_leaves(subtree, portion, pieces.back().terms);
        } else {
          Region& next = incoming[position_of(party_.hosts, party_.processes[subtree.first])];
          pieces.back().terms.push_back({next, subtree.members});
          next = next.advanced(term_bytes(portion, subtree));
        }
      }
    }
    return pieces;
  }

  void reduce_within_process() {
    const auto reduce_for = [&](const Dims& ranks) {
      builder_.work(Task::Kind::kReduce, finish_tree(results_of(ranks), 0, ranks));
    };
    if (!is_latency_bound(collective_)) return reduce_for(party_.local_ranks);
    for (int64_t rank : party_.local_ranks) reduce_for({rank});
  }

  void reduce_everywhere() {
    const Stretch whole = results_of(party_.local_ranks);
    if (whole.empty()) return;
    builder_.work(Task::Kind::kReduce, finish_tree(whole, 0, party_.local_ranks));
    contribute({whole}, party_.other_hosts(), 0);
    builder_.route().reducers = std::ssize(party_.hosts);
    builder_.route().shards = 1;
  }

  // Small shards are read together, and large ones in parts.
  Share share_of(int64_t process, const Stretch& stretch) {
    Share share{process};
    if (stretch.empty()) return share;
    const bool is_whole = is_latency_bound(collective_);
    const std::vector<Stretch> shards =
        is_whole ? Read{stretch}
                 : cut_within(stretch, shaping_.max_reduction_shard_bytes, "megascale_max_reduction_shard_size");
    ++builder_.route().reducers;
    builder_.route().shards += std::ssize(shards);
    const int64_t reads = is_whole ? 1 : nearest_count(bytes_of(stretch), shaping_.target_dma_bytes);
    if (reads <= std::ssize(shards)) {
      share.reads.resize(reads);
      for (int64_t i = 0; i < std::ssize(shards); ++i) share.reads[i * reads / std::ssize(shards)].push_back(shards[i]);
      return share;
    }
    check_message_count(bytes_of(stretch), reads, "megascale_target_dma_size");
    for (const Stretch& shard : shards) {
      for (Stretch& part : cut_near(shard, shaping_.target_dma_bytes, "megascale_target_dma_size"))
        share.reads.push_back({std::move(part)});
    }
    return share;
  }

  std::vector<Share> divide() {
    std::vector<Share> shares;
    if (scatters_) {
      for (int64_t host : party_.hosts) shares.push_back(share_of(host, results_of(party_.ranks_on(host))));
      return shares;
    }
    const Stretch whole = results_of({});
    const int64_t threshold = shaping_.sparse_reduction_bytes;
    const int64_t reducers =
        threshold == 0 ? party_.size() : std::clamp<int64_t>(bytes_of(whole) / threshold, 1, party_.size());
    for (size_t turn = party_.first_reducer; const Stretch& stretch : cut_evenly(whole, reducers))
      shares.push_back(share_of(party_.hosts[turn++ % party_.hosts.size()], stretch));
    return shares;
  }

  void reduce_and_return(const Stretch& stretch, int64_t number) {
    std::vector<Piece> pieces = finish_tree(stretch, number, party_.local_ranks);
    const Region staged = scatters_ ? Region() : builder_.stage(bytes_of(stretch));
    for (int64_t i = 0, offset = 0; !scatters_ && i < std::ssize(pieces); offset += stretch[i++].bytes())
      pieces[i].targets.push_back(staged.advanced(offset));
    builder_.work(Task::Kind::kReduce, std::move(pieces));
    if (scatters_) return;
    for (int64_t host : party_.other_hosts()) builder_.send(host, number, staged, bytes_of(stretch));
  }

  void take_result(int64_t reducer, const Stretch& stretch, int64_t number) {
    std::vector<Flow> flows;
    for (const Portion& portion : stretch)
      flows.push_back({{}, targets_of(portion, party_.local_ranks), portion.bytes()});
    builder_.receive_flows(reducer, number, flows);
  }

  // A stretch's number serves in both directions: its subtrees only go to its reducer, and its result only comes back.
  void reduce_in_shares() {
    const std::vector<Share> shares = divide();
    Dims numbers;  // by share: that of its next stretch
    size_t rounds = 0;
    for (int64_t count = 0; const Share& share : shares) {
      numbers.push_back(count);
      for (const Read& read : share.reads) count += std::ssize(read);
      rounds = std::max(rounds, share.reads.size());
    }
    // Each process starts with another reducer.
    const size_t first = position_of(party_.hosts, party_.own_process);
    for (size_t round = 0; round < rounds; ++round) {
      for (size_t turn = first; turn < first + shares.size(); ++turn) {
        const Share& share = shares[turn % shares.size()];
        if (round >= share.reads.size()) continue;
        int64_t& number = numbers[turn % shares.size()];
        const bool is_own = share.process == party_.own_process;
        if (!is_own) contribute(share.reads[round], {share.process}, number);
        for (const Stretch& stretch : share.reads[round]) {
          if (is_own) reduce_and_return(stretch, number);
          if (!is_own && !scatters_) take_result(share.process, stretch, number);
          ++number;
        }
      }
    }
  }

  const Party& party_;
  const Instruction& collective_;
  const Opcode combiner_;
  const bool scatters_;
  const Shaping shaping_;
  RouteBuilder builder_;
  std::vector<Subtree> subtrees_;  // in order of rank
};

}  // namespace

Route route_reduction(const Party& party, const Shaping& shaping) { return Reducer(party, shaping).run(); }

}  // namespace stretto::comm
