#include "plan/request.h"

#include "base/log.h"
#include "compiler/pipeline.h"
#include "numerics/float_mode.h"
#include "plan/search.h"
#include "spmd/partition.h"

namespace stretto::plan {
namespace {

void warn_of_unused_costs(const Module& module, const std::vector<std::string>& costs) {
  for (const std::string& cost : costs) {
    const std::string target = cost.substr(0, cost.rfind('='));
    bool is_called = false;
    for_each_sequence(*module.entry, [&](const Computation& computation) {
      for (const auto& it : computation.instructions())
        is_called |= it->is(Opcode::kCustomCall) && it->get<CustomCall>().target == target;
    });
    if (!is_called) warn("--cost has no effect: nothing calls {}.", target);
  }
}

}  // namespace

Report make_report(Module module, const Request& request) {
  // Whatever is wrong with the request is found before any long work.
  Setting setting = make_setting(request, module.distribution);
  std::vector<Setting> changed;
  for (const std::string& change : request.what_ifs)
    changed.push_back(make_setting(request, module.distribution, change));
  warn_of_unused_costs(module, request.costs);

  const FloatModeScope mode(request.flags.flushes_subnormals() ? Subnormals::kFlush : Subnormals::kKeep);
  partition(module, request.flags);
  Dumps no_dumps({}, "");
  prepare(module, no_dumps, request.lacks_constants);

  const Planner planner(module, std::move(setting), request);
  Report report{planner.plan(planner.flags(), request.with_timeline)};
  for (size_t i = 0; i < changed.size(); ++i) {
    const Planner other(module, std::move(changed[i]), request);
    report.what_ifs.push_back({request.what_ifs[i], other.plan(other.flags(), false)});
  }
  if (request.search) report.search = search_flags(planner, request);
  return report;
}

}  // namespace stretto::plan
