#include "comm/transport_trace.h"

#include "cost/transfer_prices.h"
#include "runtime/communicator.h"

namespace stretto::comm {
namespace {

Trace::Event event_of(std::string_view name, const Occasion& occasion, int64_t bytes) {
  return {
      std::string(name), occasion.start_ns, trace_clock_ns(), {{"collective", occasion.collective}, {"bytes", bytes}}};
}

}  // namespace

void trace_collective(const Party& party, const Route& route, const Occasion& occasion, int64_t first_start_ns,
                      int64_t first_send_ns) {
  const Instruction& collective = *party.collective;
  Trace::Event event = event_of(name_of(collective.opcode), occasion, transfer_bytes(collective));
  int64_t sent = 0;
  for (const Task& task : route.tasks) sent += task.kind == Task::Kind::kSend ? task.bytes : 0;
  event.arguments.insert(event.arguments.end(), {{"hlo_module", std::string(occasion.module)},
                                                 {"hlo_op", collective.name.empty() ? event.name : collective.name},
                                                 {"opcode", event.name},
                                                 {"algorithm", algorithm_name(collective)},
                                                 {"members", party.size()},
                                                 {"processes", int64_t{std::ssize(party.hosts)}},
                                                 {"sent_bytes", sent},
                                                 {"local_wait_ns", occasion.start_ns - first_start_ns}});
  if (first_send_ns > 0) event.arguments.push_back({"send_gap_ns", first_send_ns - occasion.start_ns});
  if (route.reducers > 0) {
    event.arguments.insert(event.arguments.end(), {{"reducers", route.reducers}, {"shards", route.shards}});
  }
  if (collective.origin != nullptr && !collective.origin->file.empty()) {
    event.arguments.push_back({"source", fmt::format("{}:{}", collective.origin->file, collective.origin->line)});
  }
  trace_event(kTransportTrack, std::move(event));
}

void trace_task(const Party& party, const Task& task, const Occasion& occasion, bool is_outside_arena) {
  // In the order of Task::Kind.
  constexpr std::string_view kNames[] = {"Megascale: Read", "Megascale: Reduce", "Megascale: Write", "Megascale: Send",
                                         "Megascale: Receive"};
  if (!party.crosses_processes()) return;
  Trace::Event event = event_of(kNames[static_cast<int>(task.kind)], occasion, task.bytes);
  if (task.is_message()) {
    event.arguments.push_back({"peer", int64_t{task.peer}});
  } else if (is_outside_arena) {
    Trace::Event copy = event;
    copy.name = "Megascale: Memory Copy";
    trace_event(kTransportTrack, std::move(copy));
  }
  trace_event(kTransportTrack, std::move(event));
}

}  // namespace stretto::comm
