// Collectives that do no arithmetic. What one process has for another is one stream, which crosses the link once
// however many members there receive it.
#include <map>

#include "comm/ragged_moves.h"
#include "comm/route_builder.h"
#include "runtime/communicator.h"

namespace stretto::comm {
namespace {

using Flows = std::vector<Flow>;
using Messages = std::vector<Flows>;

// A ragged-all-to-all's slices travel in messages numbered apart from those of its lists.
constexpr int64_t kFirstSliceMessage = int64_t{1} << 20;

class Router {
 public:
  Router(const Party& party, const Shaping& shaping, int64_t first_message = 0)
      : party_(party),
        collective_(*party.collective),
        shaping_(shaping),
        first_message_(first_message),
        builder_(party) {}

  // Each process sends the same to all others. `from` gives the flows that start in a process.
  template <typename From>
  Route spread(const From& from) {
    const Flows own = from(party_.own_process);
    for (int64_t host : party_.other_hosts()) receive(host, from(host));
    if (party_.crosses_processes()) {
      const Messages messages = cut(own);
      for (size_t i = 0; i < messages.size(); ++i) send(party_.other_hosts(), i, messages[i]);
    }
    return finish(own);
  }

  // `between` gives the flows from one process to another, or to itself.
  template <typename Between>
  Route exchange(const Between& between) {
    const Dims others = party_.other_hosts();
    std::vector<Messages> outgoing;
    size_t rounds = 0;
    for (int64_t host : others) {
      receive(host, between(host, party_.own_process));
      rounds = std::max(rounds, outgoing.emplace_back(cut(between(party_.own_process, host))).size());
    }
    for (size_t round = 0; round < rounds; ++round) {
      for (size_t i = 0; i < others.size(); ++i) {
        if (round < outgoing[i].size()) send({others[i]}, round, outgoing[i][round]);
      }
    }
    return finish(between(party_.own_process, party_.own_process));
  }

  // Each process passes every message on to the next, so that no link carries it twice.
  Route relay(const Flows& flows) {
    const Dims& hosts = party_.hosts;
    const int64_t place = position_of(hosts, party_.own_process);
    const Messages messages = cut(flows);
    for (int64_t i = 0; i < std::ssize(messages); ++i) {
      if (place == 0) {
        send({hosts[1]}, i, messages[i]);
        continue;
      }
      const int receiving = builder_.receive_flows(hosts[place - 1], i, messages[i]);
      if (place + 1 == std::ssize(hosts)) continue;
      const Task& received = builder_.route().tasks[receiving];
      builder_.order(receiving, builder_.send(hosts[place + 1], i, received.data, received.bytes));
    }
    return finish(place == 0 ? flows : Flows());
  }

 private:
  Messages cut(const Flows& flows) const {
    Stretch whole;
    for (const Flow& flow : flows) whole.push_back({static_cast<int>(whole.size()), 0, flow.bytes});
    const bool is_one_to_one = collective_.is(Opcode::kCollectivePermute);
    std::vector<Stretch> stretches;
    if (is_latency_bound(collective_) || (is_one_to_one && shaping_.chunk_bytes == 0)) {
      stretches = cut_evenly(whole, 1);
    } else if (is_one_to_one) {
      stretches = cut_at(whole, shaping_.chunk_bytes, "megascale_chunk_size");
    } else {
      stretches = cut_near(whole, shaping_.target_dma_bytes, "megascale_target_dma_size");
    }
    Messages messages;
    for (const Stretch& stretch : stretches) {
      Flows& message = messages.emplace_back();
      for (const Portion& portion : stretch) {
        const Flow& flow = flows[portion.item];
        Flow& part = message.emplace_back(Flow{flow.from.advanced(portion.begin), {}, portion.bytes()});
        for (const Region& target : flow.to) part.to.push_back(target.advanced(portion.begin));
      }
    }
    return messages;
  }

  void send(const Dims& peers, size_t number, const Flows& message) {
    int64_t bytes = 0;
    for (const Flow& flow : message) bytes += flow.bytes;
    const Region staged = builder_.stage(bytes);
    std::vector<Piece> pieces;
    for (int64_t offset = 0; const Flow& flow : message) {
      pieces.push_back(copy_piece(flow.from, {staged.advanced(offset)}, flow.bytes));
      offset += flow.bytes;
    }
    builder_.read(std::move(pieces), bytes);
    for (int64_t peer : peers)
      builder_.note_send_of_read(builder_.send(peer, first_message_ + static_cast<int64_t>(number), staged, bytes));
  }

  void receive(int64_t peer, const Flows& flows) {
    for (int64_t number = first_message_; const Flows& message : cut(flows))
      builder_.receive_flows(peer, number++, message);
  }

  // Latency-bound, each member's result is a task of its own. Otherwise each source is read once for all.
  Route finish(const Flows& local) {
    std::map<int, std::vector<Piece>> tasks;
    for (const Flow& flow : local) {
      if (!is_latency_bound(collective_)) {
        tasks[0].push_back(copy_piece(flow.from, flow.to, flow.bytes));
        continue;
      }
      for (const Region& target : flow.to)
        tasks[target.buffer / party_.buffers_per_member()].push_back(copy_piece(flow.from, {target}, flow.bytes));
    }
    for (auto& [member, pieces] : tasks) builder_.work(Task::Kind::kWrite, std::move(pieces));
    return std::move(builder_.route());
  }

  const Party& party_;
  const Instruction& collective_;
  const Shaping shaping_;
  const int64_t first_message_;
  RouteBuilder builder_;
};

const Shape& operand_shape(const Party& party, int index) { return party.collective->operands[index]->shape; }
int64_t dim_of(const Party& party, int index) { return party.collective->get<Collective>().dims[index]; }

Flows gathered_from(const Party& party, int64_t process) {
  Flows flows;
  const Dims sources = party.ranks_on(process);
  for (int i = 0; i < party.operand_count(); ++i) {
    for (int64_t source : sources) {
      Flow& flow = flows.emplace_back(Flow{{party.operand(source, i)}, {}, operand_shape(party, i).bytes()});
      for (int64_t target : party.local_ranks) {
        flow.to.push_back(part_of(party.result(target, i), party.collective->shape.result(i), dim_of(party, i), source,
                                  party.size()));
      }
    }
  }
  return flows;
}

Flows transposed_between(const Party& party, int64_t from, int64_t to) {
  Flows flows;
  const Dims sources = party.ranks_on(from);
  for (int64_t target : party.ranks_on(to)) {
    for (int i = 0; i < party.operand_count(); ++i) {
      const Shape& shape = operand_shape(party, i);
      for (int64_t source : sources) {
        flows.push_back({part_of(party.operand(source, i), shape, dim_of(party, i), target, party.size()),
                         {part_of(party.result(target, i), shape, dim_of(party, i), source, party.size())},
                         shape.bytes() / party.size()});
      }
    }
  }
  return flows;
}

// The first member's operands.
Flows copied_to(const Party& party, const Dims& targets) {
  Flows flows;
  for (int i = 0; i < party.operand_count(); ++i) {
    Flow& flow = flows.emplace_back(Flow{{party.operand(0, i)}, {}, operand_shape(party, i).bytes()});
    for (int64_t target : targets) flow.to.push_back({party.result(target, i)});
  }
  return flows;
}

Flows lists_from(const Party& party, int64_t process) {
  Flows flows;
  for (int64_t rank : party.ranks_on(process)) {
    for (int list : kRaggedLists) {
      flows.push_back({{party.operand(rank, list)},
                       {{party.table(), ragged_list_offset(*party.collective, rank, list)}},
                       operand_shape(party, list).bytes()});
    }
  }
  return flows;
}

}  // namespace

Route route_movement(const Party& party, const Shaping& shaping) {
  Router router(party, shaping);
  switch (party.collective->opcode) {
    case Opcode::kAllGather:
      return router.spread([&](int64_t process) { return gathered_from(party, process); });
    case Opcode::kAllToAll:
      return router.exchange([&](int64_t from, int64_t to) { return transposed_between(party, from, to); });
    case Opcode::kCollectivePermute:
      return router.exchange([&](int64_t from, int64_t to) {
        return from == party.processes[0] && to == party.processes[1] ? copied_to(party, {1}) : Flows();
      });
    case Opcode::kCollectiveBroadcast: {
      const Flows flows = copied_to(party, party.local_ranks);
      if (party.crosses_processes() && !is_latency_bound(*party.collective)) return router.relay(flows);
      return router.spread([&](int64_t process) { return process == party.processes[0] ? flows : Flows(); });
    }
    default: {
      Route route = router.spread([&](int64_t process) { return lists_from(party, process); });
      route.table_bytes = ragged_table_bytes(*party.collective);
      return route;
    }
  }
}

Route route_ragged_slices(const Party& party, const Shaping& shaping, const std::byte* table) {
  std::map<std::pair<int64_t, int64_t>, Flows> flows;
  for_each_ragged_move(*party.collective, table, [&](const RaggedMove& move) {
    if (party.slots[move.source] < 0 && party.slots[move.target] < 0) return;
    flows[{party.processes[move.source], party.processes[move.target]}].push_back(
        {{party.operand(move.source, move.operand), move.from}, {{party.result(move.target, 0), move.to}}, move.bytes});
  });
  return Router(party, shaping, kFirstSliceMessage).exchange([&](int64_t from, int64_t to) {
    return flows[{from, to}];
  });
}

Route route_roll_call(const Party& party) {
  RouteBuilder builder(party);
  for (int64_t host : party.other_hosts()) {
    builder.receive(host, 0, {party.table()}, 0);
    builder.send(host, 0, {party.table()}, 0);
  }
  return std::move(builder.route());
}

}  // namespace stretto::comm
