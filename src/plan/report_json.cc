#include "plan/json_list.h"
#include "plan/report.h"

namespace stretto::plan {
namespace {

constexpr size_t kListed = 20;

Json figures_of(const Step& step) {
  return {{"step_seconds", step.step_seconds},
          {"compute_seconds", step.compute_seconds},
          {"communication_seconds", step.communication_seconds},
          {"exposed_communication_seconds", step.exposed_communication_seconds},
          {"busiest_link_seconds", step.busiest_link_seconds},
          {"critical_path_seconds", step.critical_path_seconds},
          {"lower_bound_seconds", step.lower_bound_seconds},
          {"peak_bytes", step.peak_bytes}};
}

Json identity_of(const Operation& operation) {
  return {{"name", operation.name},
          {"opcode", operation.opcode},
          {"source_name", operation.source_name()},
          {"file", operation.origin.file},
          {"line", operation.origin.line}};
}

Json json_of(const Plan& plan) {
  Json json = {{"module", plan.module}, {"cluster", plan.cluster},
               {"hosts", plan.hosts},   {"devices", plan.devices},
               {"flags", plan.flags},   {"network_bytes_per_second", plan.network_bytes_per_second}};
  json.update(figures_of(plan.scheduled));
  json["capacity_bytes"] = plan.capacity_bytes;
  json["fits"] = plan.fits();
  json["flops"] = plan.flops;
  json["gemm_flops"] = plan.gemm_flops;
  json["flop_utilisation"] = plan.flop_utilisation;
  json["unscheduled"] = figures_of(plan.unscheduled);
  Json& sources = json["seconds_by_source"] = Json::object();
  for (const SourceShare& share : plan.sources) sources[std::string(name_of(share.source))] = share.seconds;
  const auto collective = [&](const Exposure& exposure) {
    const Operation& operation = plan.operations[exposure.operation];
    Json entry = identity_of(operation);
    entry["link"] = operation.link == Link::kInHost ? "in-host" : "network";
    entry["bytes"] = operation.transfer_bytes;
    entry["group_size"] = operation.group_size;
    entry["runs"] = operation.runs;
    entry["seconds"] = operation.runs * operation.seconds;
    entry["exposed_seconds"] = exposure.exposed_seconds;
    return entry;
  };
  json["most_exposed"] = list_of(plan.scheduled.collectives, collective, kListed);
  const auto buffer = [&](const Holding& holding) {
    Json entry = identity_of(plan.operations[holding.operation]);
    entry["bytes"] = holding.bytes;
    return entry;
  };
  json["largest_buffers"] = list_of(plan.scheduled.live_at_peak, buffer, kListed);
  json["unknown_custom_calls"] = list_of(plan.unknown_calls, [](const UnknownCall& call) {
    return Json{{"target", call.target}, {"runs", call.runs}, {"seconds", call.seconds}};
  });
  json["unknown_loops"] = list_of(plan.unknown_loops, [](const UnknownLoop& loop) {
    return Json{{"name", loop.name}, {"assumed_trips", loop.assumed_trips}};
  });
  json["advice"] = list_of(plan.advice, [](const Advice& it) { return Json{{"text", it.text}, {"flags", it.flags}}; });
  return json;
}

Json json_of(const Search& search) {
  const auto gain = [](const Gain& it) {
    return Json{{"flag", it.flag}, {"gain_seconds", it.seconds}, {"gain_bytes", it.bytes}};
  };
  return {{"settings_tried", search.settings_tried}, {"start_seconds", search.start_seconds},
          {"xla_flags", chosen_flags(search, true)}, {"stretto_flags", chosen_flags(search, false)},
          {"gains", list_of(search.gains, gain)},    {"best", json_of(search.best)}};
}

}  // namespace

std::string to_json(const Report& report) {
  Json json = json_of(report.plan);
  if (report.search) json["search"] = json_of(*report.search);
  for (const WhatIf& what_if : report.what_ifs) {
    Json entry = {{"change", what_if.change}};
    entry.update(json_of(what_if.plan));
    json["what_if"].push_back(std::move(entry));
  }
  for (const Measured& part : report.measured) {
    json["profile"].push_back({{"name", part.name},
                               {"predicted_seconds", part.predicted_seconds},
                               {"measured_seconds", part.measured_seconds}});
  }
  if (report.plan.is_gpu) json["caveat"] = kGpuCaveat;
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace stretto::plan
