#include "schedule/memory_report.h"

#include <map>

#include "base/error.h"
#include "base/text.h"

namespace stretto {
namespace {

std::vector<LiveBuffer> fixed_buffers(const TaskTree& tree) {
  std::vector<LiveBuffer> buffers;
  for_each_tree(tree, [&](const TaskTree& part) {
    for (size_t value = 0; value < part.graph.values.size(); ++value) {
      const auto& [bytes, kind] = part.graph.values[value];
      if (kind == TaskValue::Kind::kConstant || (kind == TaskValue::Kind::kParameter && &part == &tree))
        buffers.push_back({part.makers[value], bytes});
    }
  });
  for (const auto& [value, donor] : tree.graph.results) {
    if (donor < 0) buffers.push_back({tree.makers[value], tree.graph.values[value].bytes});
  }
  return buffers;
}

// A loop's or conditional's scratch stands for what is live in its largest body.
void add_temporaries_at_peak(const TaskTree& tree, std::vector<LiveBuffer>& buffers) {
  const std::vector<int64_t> bytes = temporaries_over_time(tree);
  const auto time = static_cast<int>(std::ranges::max_element(bytes) - bytes.begin());
  const Job* job = time < tree.order.size() ? &tree.jobs[tree.order[time][0]] : nullptr;
  for (const auto& [value, life] : tree.buffers.temporaries) {
    if (life.first > time || life.last < time) continue;
    if (job == nullptr || value != job->scratch) {
      buffers.push_back({tree.makers[value], life.bytes});
      continue;
    }
    const auto size = [](const auto& body) { return body->buffers.temporary_bytes(); };
    add_temporaries_at_peak(**std::ranges::max_element(job->bodies, {}, size), buffers);
  }
}

// Largest first, and otherwise as they are.
template <typename T>
void sort_by_size(std::vector<T>& items) {
  Dims order = count_to(std::ssize(items));
  std::ranges::sort(order, {}, [&](int64_t i) { return std::pair(-items[i].bytes, i); });
  items = pick(items, order);
}

std::string size_text(int64_t bytes) { return bytes_text(static_cast<double>(bytes)); }

// Buffers that come from one line of the user's program are listed together, under the largest of them.
std::string by_source_line(const std::vector<LiveBuffer>& buffers, size_t most_lines) {
  struct Line {
    const Instruction* largest;
    int64_t bytes = 0;
    int count = 0;
  };
  std::vector<Line> lines;
  std::map<std::pair<std::string_view, int>, size_t> places;
  for (const auto& [instruction, bytes] : buffers) {
    const Origin* origin = instruction->origin.get();
    size_t place = lines.size();
    if (origin != nullptr && !origin->file.empty())
      place = places.emplace(std::pair(std::string_view(origin->file), origin->line), place).first->second;
    if (place == lines.size()) lines.push_back({instruction});
    lines[place].bytes = add_bytes(lines[place].bytes, bytes);
    ++lines[place].count;
  }
  sort_by_size(lines);
  std::string text;
  for (const auto& [largest, bytes, count] : std::span(lines).first(std::min(lines.size(), most_lines))) {
    const std::string shape = largest->shape.result_count() > 3 ? "" : to_string(largest->shape) + " ";
    text += fmt::format("  {:>10}  {}{}{}\n", size_text(bytes), shape, describe(*largest),
                        count > 1 ? fmt::format(" and {} more from that line", count - 1) : "");
  }
  return lines.size() > most_lines ? text + fmt::format("  and {} more\n", lines.size() - most_lines) : text;
}

std::string_view chosen_order(const TaskTree& tree) {
  return tree.memory_scheduler.empty() ? "the program's order" : tree.memory_scheduler;
}

std::string describe_bodies(const TaskTree& tree, const std::string& indent) {
  std::string text;
  for (const Job& job : tree.jobs) {
    for (const auto& body : job.bodies) {
      text += fmt::format("{}in {}: {}, {} bytes\n", indent, describe(*job.instruction), chosen_order(*body),
                          body->buffers.temporary_bytes());
      text += describe_bodies(*body, indent + "  ");
    }
  }
  return text;
}

std::string describe_overlap(const TaskTree& tree, const ScheduleLog& log) {
  std::string text = log.attempts.empty() ? "latency hiding: off\n"
                                          : fmt::format("latency hiding: {} orders simulated\n", log.evaluations);
  for (int i = 0; i < log.attempts.size(); ++i) {
    text += fmt::format("  attempt {}: limit {} bytes, peak {} bytes{}\n", i + 1, log.attempts[i].limit_bytes,
                        log.attempts[i].peak_bytes, i == log.kept ? ", kept" : "");
  }
  if (!log.attempts.empty() && log.kept < 0)
    text += "  none is within the limit, so overlap was given up until the program fitted\n";
  const Totals& totals = tree.totals;
  return text + fmt::format(
                    "predicted, in microseconds: step {:.1f}, compute {:.1f}, communication {:.1f}, exposed {:.1f}, "
                    "lower bound {:.1f}, unscheduled {:.1f}\n",
                    totals.seconds * 1e6, totals.compute_seconds * 1e6, totals.communication_seconds * 1e6,
                    std::max(totals.seconds - totals.compute_seconds, 0.0) * 1e6, totals.lower_bound_seconds() * 1e6,
                    log.unscheduled_seconds * 1e6);
}

}  // namespace

int64_t fixed_bytes(const TaskTree& tree) {
  int64_t total = 0;
  for (const LiveBuffer& buffer : fixed_buffers(tree)) total = add_bytes(total, buffer.bytes);
  return total;
}

int64_t peak_bytes(const TaskTree& tree) { return add_bytes(fixed_bytes(tree), tree.buffers.arena_bytes); }

// The last entry is for the copies at the end.
std::vector<int64_t> temporaries_over_time(const TaskTree& tree) {
  std::vector<int64_t> bytes(tree.order.size() + 2);
  for (const auto& [value, life] : tree.buffers.temporaries) {
    bytes[life.first] += life.bytes;
    bytes[life.last + 1] -= life.bytes;
  }
  bytes.pop_back();
  for (size_t time = 1; time < bytes.size(); ++time) bytes[time] += bytes[time - 1];
  return bytes;
}

std::vector<LiveBuffer> live_at_peak(const TaskTree& tree) {
  std::vector<LiveBuffer> buffers = fixed_buffers(tree);
  add_temporaries_at_peak(tree, buffers);
  std::erase_if(buffers, [](const LiveBuffer& buffer) { return buffer.bytes == 0; });
  sort_by_size(buffers);
  return buffers;
}

std::string memory_report(const TaskTree& tree, const ScheduleLog& log, const Flags& flags) {
  constexpr size_t kLines = 100;
  std::string text = fmt::format(
      "peak: {} bytes ({})\ntemporaries: {} bytes\nparameters, constants and results: {} bytes\n"
      "device memory: {} bytes\nlimit for temporaries: {} bytes ({}% of the rest)\n\n",
      peak_bytes(tree), size_text(peak_bytes(tree)), tree.buffers.arena_bytes, log.fixed_bytes, log.capacity_bytes,
      log.limit_bytes, flags.memory_limit_percent);
  text += fmt::format("memory scheduler {}: took {}, peak {} bytes of temporaries\n{}", flags.memory_scheduler,
                      chosen_order(tree), log.unscheduled_bytes, describe_bodies(tree, "  "));
  if (tree.has_collectives) text += describe_overlap(tree, log);
  return text + "\nlive at the peak:\n" + by_source_line(live_at_peak(tree), kLines);
}

void check_fits(const TaskTree& tree, const ScheduleLog& log, const Flags& flags, std::string_view program_name) {
  constexpr size_t kLines = 8;
  const int64_t peak = add_bytes(log.fixed_bytes, tree.buffers.arena_bytes);
  if (peak <= log.capacity_bytes) return;
  fail(ErrorCode::kResourceExhausted,
       "Out of memory: {} needs {} bytes ({}) on a device that has {} bytes ({}){}. Its parameters, constants and "
       "results take {}, and its temporaries {}.\nThe largest live at the peak:\n{}"
       "Shard the arrays, donate arguments, use jax.checkpoint or a smaller batch; or try these flags, which cost "
       "speed:\n"
       "  --xla_memory_scheduler=kBrkga\n"
       "  --xla_latency_hiding_scheduler_rerun=5\n"
       "  --xla_tpu_enable_latency_hiding_scheduler=false\n"
       "  --xla_tpu_rwb_fusion=false\n"
       "  --xla_jf_spmd_threshold_for_windowed_einsum_mib=N, with N from 10 to 1024",
       program_name.empty() ? "the program" : program_name, peak, size_text(peak), log.capacity_bytes,
       size_text(log.capacity_bytes), flags.memory_limit_bytes > 0 ? " by --stretto_memory_limit_bytes" : "",
       size_text(log.fixed_bytes), size_text(tree.buffers.arena_bytes), by_source_line(live_at_peak(tree), kLines));
}

}  // namespace stretto
