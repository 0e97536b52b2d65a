#include "schedule/buffers.h"

#include <map>

namespace stretto {
namespace {

constexpr int64_t kLeastRotatedBytes = 2048;

// Memory that holds one value, or a chain of values that overwrite each other.
struct Buffer {
  int value = -1;  // the first that it holds
  Lifetime life;
  int slot = kArenaSlot;
  bool writable = true;
};

class Assigner {
 public:
  Assigner(const TaskGraph& graph, const TaskOrder& order, bool is_loop_body)
      : graph_(graph),
        order_(order),
        is_loop_body_(is_loop_body),
        end_(static_cast<int>(order.size())),
        last_use_(graph.values.size(), -1),
        last_reads_(graph.values.size()),
        wanted_slot_(graph.values.size(), -1),
        buffer_of_(graph.values.size(), -1),
        copies_(order.size() + 1) {}

  BufferPlan run() {
    find_last_uses();
    for (int value = 0; value < graph_.values.size(); ++value) {
      const TaskValue::Kind kind = graph_.values[value].kind;
      if (kind != TaskValue::Kind::kParameter && kind != TaskValue::Kind::kConstant) continue;
      buffer_of_[value] = add_buffer(value, -1, last_use_[value]);
      buffers_.back().slot = kind == TaskValue::Kind::kParameter ? parameter_slot(value) : -1;
      buffers_.back().writable = false;
    }
    choose_result_slots();
    for (int time = 0; time < end_; ++time) {
      for (int task : order_[time]) assign_outputs(task, time);
    }
    place_results();
    stage_overlapping_copies();
    return finish();
  }

 private:
  struct PendingCopy {
    int from = -1, to = -1;  // buffers
  };

  void find_last_uses() {
    for (int time = 0; time < end_; ++time) {
      for (int task : order_[time]) {
        for (int value : joined(graph_.tasks[task].reads, graph_.tasks[task].writes)) last_use_[value] = time;
      }
    }
    for (const TaskResult& result : graph_.results) last_use_[result.value] = end_;
    for (int time = 0; time < end_; ++time) {
      for (int task : order_[time]) {
        for (int value : graph_.tasks[task].reads) last_reads_[value] += last_use_[value] == time ? 1 : 0;
      }
    }
  }

  void choose_result_slots() {
    next_slot_ = parameter_slot(graph_.parameter_count);
    for (const TaskResult& result : graph_.results) {
      plan_.result_slots.push_back(result.donor >= 0 ? parameter_slot(result.donor) : next_slot_++);
      if (result.donor >= 0) buffers_[result.donor].writable = true;
      if (wanted_slot_[result.value] < 0) wanted_slot_[result.value] = plan_.result_slots.back();
    }
    plan_.first_spare_slot = next_slot_;
    for (auto task = graph_.tasks.rbegin(); task != graph_.tasks.rend(); ++task) {
      for (const Overwrite& overwrite : task->overwrites) {
        int& wanted = wanted_slot_[overwrite.input];
        if (overwrite.required && wanted < 0) wanted = wanted_slot_[overwrite.output];
      }
    }
  }

  bool is_parameter_slot(int slot) const { return slot > kArenaSlot && slot < parameter_slot(graph_.parameter_count); }
  bool rotates(int64_t bytes) const { return is_loop_body_ && bytes >= kLeastRotatedBytes; }

  bool can_take_over(const Overwrite& overwrite, int time) const {
    const int input = buffer_of_[overwrite.input];
    if (input < 0 || !buffers_[input].writable || last_use_[overwrite.input] != time) return false;
    return holder_[input] == overwrite.input && last_reads_[overwrite.input] == 1;
  }

  // Taking over the wrong memory would cost a copy at the end.
  bool gains_from(const Overwrite& overwrite) const {
    const Buffer& buffer = buffers_[buffer_of_[overwrite.input]];
    const int wanted = wanted_slot_[overwrite.output];
    if (buffer.slot == kArenaSlot) return !is_parameter_slot(wanted);
    return wanted == buffer.slot || (wanted >= 0 && rotates(buffer.life.bytes));
  }

  void assign_outputs(int id, int time) {
    const Task& task = graph_.tasks[id];
    // By output, and then as listed.
    std::vector<const Overwrite*> overwrites;
    for (const Overwrite& overwrite : task.overwrites) overwrites.push_back(&overwrite);
    std::ranges::sort(overwrites, {}, [](const Overwrite* each) { return std::pair(each->output, each); });
    for (int output : task.writes) {
      if (graph_.values[output].kind == TaskValue::Kind::kPrivate) continue;
      const Overwrite* chosen = nullptr;
      const Overwrite* required = nullptr;
      for (const Overwrite* each : std::ranges::equal_range(overwrites, output, {}, &Overwrite::output)) {
        const Overwrite& overwrite = *each;
        if (overwrite.required) required = &overwrite;
        if (!can_take_over(overwrite, time) || !(overwrite.required || gains_from(overwrite))) continue;
        if (chosen == nullptr || buffers_[buffer_of_[overwrite.input]].slot == wanted_slot_[output])
          chosen = &overwrite;
      }
      const int buffer = chosen != nullptr ? buffer_of_[chosen->input] : add_buffer(output, time, time);
      if (chosen == nullptr && required != nullptr) copies_[time].push_back({buffer_of_[required->input], buffer});
      buffer_of_[output] = buffer;
      holder_[buffer] = output;
      buffers_[buffer].life.last = last_use_[output];
    }
  }

  void place_results() {
    std::vector<bool> claimed(next_slot_);
    std::vector<size_t> misplaced;
    for (size_t i = 0; i < graph_.results.size(); ++i) {
      const TaskResult& result = graph_.results[i];
      Buffer& buffer = buffers_[buffer_of_[result.value]];
      const bool vacant = result.donor < 0 || buffers_[result.donor].life.last < buffer.life.first;
      if (buffer.slot == kArenaSlot && vacant) buffer.slot = plan_.result_slots[i];
      if (buffer.slot == plan_.result_slots[i]) {
        claimed[buffer.slot] = true;
      } else {
        misplaced.push_back(i);
      }
    }
    for (size_t i : misplaced) {
      const int source = buffer_of_[graph_.results[i].value];
      const int slot = plan_.result_slots[i];
      const int64_t bytes = buffers_[source].life.bytes;
      if (!rotates(bytes)) {
        copy_finally(source, slot);
        continue;
      }
      int holder = buffers_[source].slot;
      if (is_parameter_slot(holder) && !claimed[holder]) {
        claimed[holder] = true;
      } else {
        const bool movable = holder == kArenaSlot;
        holder = next_slot_++;
        plan_.spare_bytes.push_back(bytes);
        if (movable) {
          buffers_[source].slot = holder;
        } else {
          copy_finally(source, holder);
        }
      }
      plan_.rotation.emplace_back(slot, holder);
    }
    hand_unclaimed_to_spares(claimed);
  }

  void hand_unclaimed_to_spares(const std::vector<bool>& claimed) {
    std::multimap<int64_t, int> unclaimed;
    for (const auto& [slot, holder] : plan_.rotation) {
      if (!claimed[slot]) unclaimed.emplace(graph_.values[slot - parameter_slot(0)].bytes, slot);
    }
    for (int spare = 0; spare < plan_.spare_bytes.size(); ++spare) {
      const auto match = unclaimed.find(plan_.spare_bytes[spare]);
      plan_.rotation.emplace_back(plan_.first_spare_slot + spare, match->second);
      unclaimed.erase(match);
    }
  }

  void copy_finally(int source, int slot) {
    copies_[end_].push_back({source, add_buffer(buffers_[source].value, end_, end_)});
    buffers_.back().slot = slot;
  }

  // The final copies happen as if at once, so a source that another of them overwrites is saved first.
  void stage_overlapping_copies() {
    std::vector<bool> overwritten(next_slot_);
    for (const PendingCopy& copy : copies_[end_]) overwritten[buffers_[copy.to].slot] = true;
    std::vector<PendingCopy> saves;
    for (PendingCopy& copy : copies_[end_]) {
      const int slot = buffers_[copy.from].slot;
      if (slot < 0 || !overwritten[slot]) continue;
      saves.push_back({copy.from, add_buffer(buffers_[copy.from].value, end_, end_)});
      copy.from = saves.back().to;
    }
    copies_[end_] = joined(saves, copies_[end_]);
  }

  BufferPlan finish() {
    std::vector<Lifetime> lifetimes;
    for (const Buffer& buffer : buffers_) {
      if (buffer.slot == kArenaSlot) {
        lifetimes.push_back(buffer.life);
        plan_.temporaries.push_back({buffer.value, buffer.life});
      } else if (buffer.slot >= plan_.first_spare_slot) {
        plan_.temporaries.push_back({buffer.value, {buffer.life.bytes, 0, end_}});
      }
    }
    const ArenaLayout arena = lay_out_arena(lifetimes);
    plan_.arena_bytes = arena.bytes;
    std::vector<Location> places;
    size_t in_arena = 0;
    for (const Buffer& buffer : buffers_) {
      const int64_t offset = buffer.slot == kArenaSlot ? arena.offsets[in_arena++] : 0;
      places.push_back({buffer.slot < 0 ? next_slot_++ : buffer.slot, offset, buffer.life.bytes});
    }
    for (int buffer : buffer_of_) plan_.locations.push_back(buffer < 0 ? Location{} : places[buffer]);
    for (const std::vector<PendingCopy>& pending : copies_) {
      std::vector<Copy>& copies = plan_.copies_before.emplace_back();
      for (const auto& [from, to] : pending) {
        if (places[from].bytes > 0) copies.push_back({places[from], places[to]});
      }
    }
    plan_.final_copies = std::move(plan_.copies_before.back());
    plan_.copies_before.pop_back();
    return std::move(plan_);
  }

  int add_buffer(int value, int first, int last) {
    holder_.push_back(static_cast<int>(buffers_.size()));  // right for parameters, and replaced for outputs
    buffers_.push_back({value, {graph_.values[value].bytes, first, last}});
    return holder_.back();
  }

  const TaskGraph& graph_;
  const TaskOrder& order_;
  const bool is_loop_body_;
  const int end_;  // the time of the final copies
  std::vector<int> last_use_;
  std::vector<int> last_reads_;  // how often each value is read at its last use
  std::vector<int> wanted_slot_;
  std::vector<int> buffer_of_;
  std::vector<Buffer> buffers_;
  std::vector<int> holder_;  // by buffer: the latest value in it
  std::vector<std::vector<PendingCopy>> copies_;
  int next_slot_ = 0;
  BufferPlan plan_;
};

}  // namespace

int64_t BufferPlan::temporary_bytes() const {
  int64_t total = arena_bytes;
  for (int64_t bytes : spare_bytes) total = add_bytes(total, bytes);
  return total;
}

BufferPlan assign_buffers(const TaskGraph& graph, const TaskOrder& order, bool is_loop_body) {
  return Assigner(graph, order, is_loop_body).run();
}

}  // namespace stretto
