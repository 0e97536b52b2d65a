#include "plan/page.h"

#include <cmath>

#include <fmt/core.h>

#include "plan/json_list.h"

namespace stretto {

// The files of `page/`, which the build embeds.
std::string_view page_file(std::string_view name);

namespace plan {
namespace {

constexpr size_t kRowsListed = 15;

int64_t nanoseconds(double seconds) { return std::llround(std::min(seconds * 1e9, 0x1p62)); }

// As `eventsOf` in timeline.js reads them.
std::vector<int64_t> packed(std::vector<Event> events) {
  std::ranges::sort(events, {}, [](const Event& event) { return std::pair(event.start, event.depth); });
  std::vector<int64_t> numbers;
  int64_t last_start = 0;
  for (const Event& event : events) {
    const int64_t start = nanoseconds(event.start);
    numbers.insert(numbers.end(), {event.operation, static_cast<int64_t>(event.kind), start - last_start,
                                   nanoseconds(event.end) - start, event.critical ? 1 : 0});
    last_start = start;
  }
  return numbers;
}

Json data_of(const Step& step) {
  const auto exposure = [](const Exposure& it) {
    return Json{{"operation", it.operation},
                {"in_flight_seconds", it.in_flight_seconds},
                {"exposed_seconds", it.exposed_seconds}};
  };
  const auto holding = [](const Holding& it) { return Json{it.operation, it.bytes}; };
  const auto sample = [](const MemorySample& it) { return Json{nanoseconds(it.seconds), it.bytes}; };
  return {{"step_seconds", step.step_seconds},
          {"compute_seconds", step.compute_seconds},
          {"communication_seconds", step.communication_seconds},
          {"exposed_seconds", step.exposed_communication_seconds},
          {"busiest_link_seconds", step.busiest_link_seconds},
          {"critical_path_seconds", step.critical_path_seconds},
          {"lower_bound_seconds", step.lower_bound_seconds},
          {"peak_bytes", step.peak_bytes},
          {"collectives", list_of(step.collectives, exposure, kRowsListed)},
          {"live_at_peak", list_of(step.live_at_peak, holding, kRowsListed)},
          {"events", packed(step.timeline)},
          {"memory", list_of(step.memory, sample)}};
}

Json data_of(const Operation& operation) {
  const Origin& origin = operation.origin;
  Json data = {{"name", operation.name},
               {"opcode", operation.opcode},
               {"shape", operation.shape},
               {"op_name", origin.op_name},
               {"place", origin.file.empty() ? "" : fmt::format("{}:{}", origin.file, origin.line)},
               {"source", name_of(operation.source)}};
  if (operation.is_collective) {
    data.update({{"link", operation.link == Link::kInHost ? "in-host" : "cross-host"},
                 {"bytes", operation.transfer_bytes},
                 {"group", operation.group_size},
                 {"runs", operation.runs},
                 {"seconds", operation.seconds}});
  }
  return data;
}

Json data_of(const Search& search) {
  const auto gain = [](const Gain& it) {
    return Json{{"flag", it.flag},
                {"variable", it.is_known_to_jaxlib ? "XLA_FLAGS" : "STRETTO_FLAGS"},
                {"seconds", it.seconds},
                {"bytes", it.bytes}};
  };
  return {{"step_seconds", search.best.scheduled.step_seconds},
          {"settings_tried", search.settings_tried},
          {"gains", list_of(search.gains, gain)}};
}

Json data_of(const WhatIf& what_if) {
  const Step& step = what_if.plan.scheduled;
  return {{"change", what_if.change},
          {"step_seconds", step.step_seconds},
          {"exposed_seconds", step.exposed_communication_seconds},
          {"peak_bytes", step.peak_bytes},
          {"fits", what_if.plan.fits()}};
}

Json data_of(const Report& report) {
  const Plan& plan = report.plan;
  const auto whole = [](const auto& it) { return data_of(it); };
  const auto advice = [](const Advice& it) { return Json{{"text", it.text}, {"flags", it.flags}}; };
  const auto share = [](const SourceShare& it) {
    return Json{{"source", name_of(it.source)}, {"seconds", it.seconds}};
  };
  const auto call = [](const UnknownCall& it) {
    return Json{{"target", it.target}, {"runs", it.runs}, {"seconds", it.seconds}};
  };
  const auto loop = [](const UnknownLoop& it) { return Json{{"name", it.name}, {"trips", it.assumed_trips}}; };
  const auto pair = [](const Measured& it) {
    return Json{{"name", it.name}, {"predicted", it.predicted_seconds}, {"measured", it.measured_seconds}};
  };
  return {{"module", plan.module},
          {"cluster", plan.cluster},
          {"flags", plan.flags},
          {"caveat", plan.is_gpu ? kGpuCaveat : "These are predictions."},
          {"hosts", plan.hosts},
          {"devices", plan.devices},
          {"capacity_bytes", plan.capacity_bytes},
          {"flop_utilisation", plan.flop_utilisation},
          {"scheduled", data_of(plan.scheduled)},
          {"unscheduled", data_of(plan.unscheduled)},
          {"operations", list_of(plan.operations, whole)},
          {"advice", list_of(plan.advice, advice)},
          {"sources", list_of(plan.sources, share)},
          {"unknown_calls", list_of(plan.unknown_calls, call)},
          {"unknown_loops", list_of(plan.unknown_loops, loop)},
          {"search", report.search ? data_of(*report.search) : Json()},
          {"what_ifs", list_of(report.what_ifs, whole)},
          {"measured", list_of(report.measured, pair)}};
}

// Without a <, no name can end the element that holds the data.
std::string script_safe(const Json& data) {
  std::string text;
  for (const char character : data.dump(-1, ' ', false, Json::error_handler_t::replace)) {
    if (character == '<') {
      text += "\\u003c";
    } else {
      text += character;
    }
  }
  return text;
}

}  // namespace

std::string to_html(const Report& report) {
  std::string page(page_file("page.html"));
  const auto fill = [&](std::string_view gap, std::string_view text) {
    page.replace(page.find(gap), gap.size(), text);
  };
  std::string script;
  for (const char* file : {"format.js", "timeline.js", "controls.js", "report.js"}) script += page_file(file);
  fill("{{style}}", page_file("page.css"));
  fill("{{script}}", script);
  // Last, since a name may look like a gap.
  fill("{{data}}", script_safe(data_of(report)));
  return page;
}

}  // namespace plan
}  // namespace stretto
