#include "schedule/pricing.h"

#include "base/text.h"

namespace stretto {
namespace {

using Timing = Collective::Timing;

TriState async_flag(Opcode opcode, const Flags& flags) {
  if (opcode == Opcode::kAllGather) return flags.async_all_gather;
  if (opcode == Opcode::kCollectivePermute) return flags.async_collective_permute;
  if (opcode != Opcode::kAllToAll || !flags.async_all_to_all) return TriState::kAuto;
  return *flags.async_all_to_all ? TriState::kEnabled : TriState::kDisabled;
}

// Nothing in flight crosses from one run of a body to the next, so no schedule takes a run below its own bound.
Totals totals_of_control(const Job& job) {
  Totals sum;
  for (const auto& [body, count] : runs_of(job)) {
    const Totals& one = body->totals;
    sum.seconds += count * one.seconds;
    sum.compute_seconds += count * one.compute_seconds;
    sum.communication_seconds += count * one.communication_seconds;
    sum.critical_path_seconds += count * one.lower_bound_seconds();
    for (int link = 0; link < kLinks; ++link) {
      sum.link_seconds[link] += count * one.link_seconds[link];
      sum.first_use[link] = std::min(sum.first_use[link], one.first_use[link]);
    }
  }
  for (const auto& body : job.bodies) sum.most_in_flight = std::max(sum.most_in_flight, body->totals.most_in_flight);
  return sum;
}

}  // namespace

Timing timing_of(const Instruction& collective, const Flags& flags) {
  std::string word = to_upper(name_of(collective.opcode));
  std::erase(word, '-');
  const TriState flag = async_flag(collective.opcode, flags);
  const WordList& listed = flags.synchronous_collectives;
  if (!flags.latency_hiding || flag == TriState::kDisabled || contains(listed, word) ||
      contains(listed, "ALLCOLLECTIVES"))
    return Timing::kSynchronous;
  return flag == TriState::kEnabled ? Timing::kAsynchronous : collective.get<Collective>().timing;
}

void price_tasks(TaskTree& tree, const CostModel& model, const Flags& flags, int64_t assumed_trips) {
  for (size_t task = 0; task < tree.jobs.size(); ++task) {
    Job& job = tree.jobs[task];
    switch (job.kind) {
      case Job::Kind::kKernel:
        job.kernel = model.kernel(*job.instruction);
        break;
      case Job::Kind::kStart:
        job.transfer = tree.jobs[task + 1].transfer = model.transfer(*job.instruction);
        job.timing = tree.jobs[task + 1].timing = timing_of(*job.instruction, flags);
        break;
      case Job::Kind::kDone:
        break;
      case Job::Kind::kControl:
        job.trips = static_cast<double>(job.trip_count.value_or(assumed_trips));
        for (const auto& body : job.bodies) price_tasks(*body, model, flags, assumed_trips);
    }
  }
  tree.is_priced = true;
}

std::vector<BodyRuns> runs_of(const Job& job) {
  if (job.bodies.empty()) return {};
  if (job.instruction->is(Opcode::kConditional))
    return {
        {std::ranges::max_element(job.bodies, {}, [](const auto& body) { return body->totals.seconds; })->get(), 1}};
  std::vector<BodyRuns> runs;
  if (job.bodies.size() > 1) runs.push_back({job.bodies[1].get(), job.trips + 1});
  if (job.trips > 0) runs.push_back({job.bodies[0].get(), job.trips});
  return runs;
}

std::vector<Activity> activities_of(const TaskTree& tree, const TaskOrder& order) {
  std::vector<int> node_of(tree.jobs.size());
  for (int node = 0; node < order.size(); ++node) node_of[order[node][0]] = node;
  const auto activity_of = [&](const std::vector<int>& group) {
    const int task = group[0];
    const Job& job = tree.jobs[task];
    if (job.kind == Job::Kind::kControl) return Activity{.work = totals_of_control(job)};
    if (job.kind == Job::Kind::kDone) return Activity::transfer(Activity::Kind::kDone, node_of[task - 1], job.transfer);
    if (job.kind == Job::Kind::kStart) {
      return group.size() > 1 ? Activity::synchronous(job.transfer)
                              : Activity::transfer(Activity::Kind::kStart, node_of[task + 1], job.transfer);
    }
    double seconds = 0;
    for (int member : group) seconds += tree.jobs[member].kernel.seconds;
    return Activity::kernel(seconds);
  };
  std::vector<Activity> activities;
  activities.reserve(order.size());
  for (const std::vector<int>& group : order) activities.push_back(activity_of(group));
  return activities;
}

}  // namespace stretto
