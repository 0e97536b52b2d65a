#include "cuda/graph_cache.h"

#include <set>

#include "runtime/trace.h"

namespace stretto::cuda {
namespace {

constexpr size_t kMostGraphs = 8;
// A loop is recorded trip by trip, and nothing can cancel a graph.
constexpr double kMostLoopSteps = 1024;

double steps_run_by(const Step& step) {
  const auto* loop = std::get_if<LoopStep>(&step);
  if (loop == nullptr || !loop->trip_count) return 1;
  double steps = 1;
  for (const Step& inner : loop->body->steps) steps += steps_run_by(inner);
  return static_cast<double>(*loop->trip_count) * steps;
}

// What a loop's body uses is among these, or constant.
std::vector<Location> locations_of(const Step& step) {
  if (const auto* launch = std::get_if<std::unique_ptr<Launch>>(&step)) return (*launch)->command().arguments;
  if (const auto* copy = std::get_if<Copy>(&step)) return {copy->from, copy->to};
  if (const auto* id = std::get_if<PartitionIdStep>(&step)) return {id->result};
  const auto& loop = std::get<LoopStep>(step);
  return joined(joined(loop.state, loop.spares), {loop.arena});
}

}  // namespace

bool can_record(const Step& step) {
  if (const auto* loop = std::get_if<LoopStep>(&step)) return loop->trip_count && steps_run_by(step) <= kMostLoopSteps;
  return std::holds_alternative<std::unique_ptr<Launch>>(step) || std::holds_alternative<Copy>(step) ||
         std::holds_alternative<PartitionIdStep>(step);
}

GraphCache::GraphCache(Gpu& gpu, const Sequence& sequence, const CommandBuffer& buffer) : gpu_(gpu), buffer_(buffer) {
  std::set<int> used;
  for (size_t i = buffer.first; i < buffer.end; ++i) {
    for (const Location& location : locations_of(sequence.steps[i])) used.insert(location.slot);
  }
  slots_.assign(used.begin(), used.end());
}

std::vector<std::byte*> GraphCache::addresses_in(Slots slots) const {
  std::vector<std::byte*> addresses;
  addresses.reserve(slots_.size() + 1);
  for (int slot : slots_) addresses.push_back(slots[slot]);
  return addresses;
}

std::list<GraphCache::Entry> GraphCache::take(const Key& key, bool& is_first) {
  const std::lock_guard lock(mutex_);
  is_first = std::ranges::none_of(entries_, [&](const Entry& entry) { return entry.key.is_timed == key.is_timed; });
  auto found = std::ranges::find(entries_, key, &Entry::key);
  if (found == entries_.end() && entries_.size() >= kMostGraphs) --found;
  std::list<Entry> taken;
  found == entries_.end() ? void(taken.emplace_back()) : taken.splice(taken.end(), entries_, found);
  return taken;
}

// No lock is held meanwhile, since `launch` may wait for other GPUs. An entry that meets an error is dropped.
void GraphCache::use(Key key, const Record& record, const std::function<void(const Entry&)>& launch) {
  const auto traced = [&](const char* name, const auto& work) {
    const int64_t start_ns = is_tracing() ? trace_clock_ns() : 0;
    work();
    if (start_ns == 0) return;
    trace_event(kCommandBufferTrack,
                {name,
                 start_ns,
                 trace_clock_ns(),
                 {{"number", int64_t{buffer_.number}}, {"steps", static_cast<int64_t>(buffer_.end - buffer_.first)}}});
  };
  bool is_first = false;
  std::list<Entry> taken = take(key, is_first);
  Entry& entry = taken.front();
  if (!entry.graph || entry.key != key) {
    traced(is_first ? "Record command buffer" : "Update command buffer", [&] {
      // The old graph's markers must last until it is replaced.
      const std::deque<TimedStep> former = std::exchange(entry.timed_steps, {});
      entry.key = std::move(key);
      const auto work = [&](Stream& stream) { record(stream, entry); };
      entry.graph ? entry.graph->update(work) : void(entry.graph.emplace(gpu_, work));
    });
  }
  traced("Launch command buffer", [&] { launch(entry); });
  const std::lock_guard lock(mutex_);
  entries_.splice(entries_.begin(), taken);
}

}  // namespace stretto::cuda
