#include "plan/planner.h"

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "compiler/pipeline.h"
#include "cost/unified_model.h"
#include "passes/expand.h"
#include "plan/advice.h"
#include "plan/gpu_forms.h"
#include "plan/quantities.h"
#include "plan/summary.h"

namespace stretto::plan {
namespace {

PassTarget gpu_target(const CostModel& costs) {
  const auto expand = [](Module& module) {
    absorb_gemm_conversions(module);
    remove_barriers(module);
  };
  return {.costs = costs, .expand = expand, .has_routine = has_gpu_routine, .has_own_collectives = false};
}

}  // namespace

Planner::Planner(const Module& module, Setting setting, const Request& request)
    : module_(module), setting_(std::move(setting)), distribution_(module.distribution) {
  distribution_.hosts = setting_.islands.back() > 0 || setting_.hosts > 1 ? setting_.islands : Dims{};
  model_ = make_cost_model(setting_.cluster, distribution_, flags(), facts_of(module));
  Flags without_profile = flags();
  without_profile.profile_path = {};
  structure_model_ = make_cost_model(setting_.cluster, distribution_, without_profile, facts_of(module));
  for (const std::string& trips : request.trips) {
    const size_t equals = trips.rfind('=');
    const bool is_named = equals != std::string::npos;
    trips_[is_named ? trips.substr(0, equals) : ""] = parse_count(trips.substr(is_named ? equals + 1 : 0), "--trips");
  }
}

bool Planner::has(Opcode opcode) const {
  bool found = false;
  for_each_sequence(*module_.entry, [&](const Computation& computation) {
    found |= std::ranges::any_of(computation.instructions(), [&](const auto& it) { return it->is(opcode); });
  });
  return found;
}

// As in a compile, a program that does not fit gets another try in the form that its flags alone give it.
Plan Planner::plan(const Flags& flags, bool with_timeline) const {
  PassTarget target =
      setting_.machine ? cpu_target(*setting_.machine, *structure_model_) : gpu_target(*structure_model_);
  Plan chosen = plan_for(target, flags, with_timeline);
  if (chosen.fits() || distribution_.device_count == 1) return chosen;
  target.overlap.budget = 0;
  Plan plain = plan_for(target, flags, with_timeline);
  return plain.fits() ? plain : chosen;
}

Plan Planner::plan_for(const PassTarget& target, const Flags& flags, bool with_timeline) const {
  FusedProgram program{module_.clone()};
  program.module.distribution = distribution_;
  Dumps no_dumps({}, "");
  optimise(program, target, flags, no_dumps);

  std::map<std::string, int64_t> unused = trips_;
  const auto trip_count = [&](const Instruction& loop) -> std::optional<int64_t> {
    const auto known = program.notes.trip_counts.find(&loop.body(1));
    auto given = trips_.find(loop.name);
    if (given == trips_.end() && known != program.notes.trip_counts.end()) return known->second;
    if (given == trips_.end()) given = trips_.find("");
    if (given == trips_.end()) return std::nullopt;
    unused.erase(given->first);
    return given->second;
  };
  const Forecast forecast = stretto::forecast(*program.module.entry, *model_, flags,
                                              {.donated_parameters = program.module.donated_parameters,
                                               .trip_count = trip_count,
                                               .with_timeline = with_timeline});
  for (const auto& [name, trips] : unused)
    warn("--trips has no effect: there is no loop {}.", name.empty() ? "of unknown length" : "named " + name);

  Plan plan = summarise(forecast, setting_.cluster.device);
  for (const Instruction* loop : forecast.loops_of_unknown_length)
    plan.unknown_loops.push_back({loop->name, loop->origin ? *loop->origin : Origin{}, kAssumedTrips});
  plan.module = module_.name.empty() ? module_.entry->name : module_.name;
  plan.cluster = setting_.cluster.name;
  plan.flags = trim(code_flags_text(flags));
  plan.is_gpu = is_gpu();
  plan.hosts = setting_.hosts;
  plan.devices = distribution_.device_count;
  plan.network_bytes_per_second = setting_.cluster.network.bytes_per_second;
  plan.advice = advise(plan, flags);
  return plan;
}

}  // namespace stretto::plan
