#include <fmt/core.h>

#include "base/text.h"
#include "plan/report.h"

namespace stretto::plan {
namespace {

constexpr size_t kListed = 8;
constexpr size_t kLineWidth = 100;

std::string printable(std::string_view text) {
  std::string result;
  for (const char character : text) {
    const auto byte = static_cast<unsigned char>(character);
    result += byte < ' ' || byte == 0x7f ? fmt::format("\\x{:02x}", byte) : std::string(1, character);
  }
  return result;
}

std::string size_text(int64_t bytes) { return bytes_text(static_cast<double>(bytes)); }
std::string percent(double part, double whole) { return fmt::format("{:.0f}%", whole > 0 ? 100 * part / whole : 0); }
std::string counted(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string wrapped(std::string_view first_indent, std::string_view text) {
  std::string lines(first_indent);
  size_t width = first_indent.size();
  for (const std::string_view word : split(text, ' ')) {
    if (width > first_indent.size()) {
      const bool breaks = width + 1 + word.size() > kLineWidth;
      lines += breaks ? "\n" + std::string(first_indent.size(), ' ') : " ";
      width = breaks ? first_indent.size() : width + 1;
    }
    lines += printable(word);
    width += word.size();
  }
  return lines + '\n';
}

// `alignments` has < or > for each column.
std::string table(std::string_view alignments, const std::vector<std::vector<std::string>>& rows) {
  std::vector<size_t> widths(rows[0].size());
  for (const auto& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], printable(row[i]).size());
  }
  std::string text;
  for (const auto& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string cell = printable(row[i]);
      const std::string padding(widths[i] - cell.size(), ' ');
      text += "  " + (alignments[std::min(i, alignments.size() - 1)] == '<' ? cell + padding : padding + cell);
    }
    text.erase(text.find_last_not_of(' ') + 1) += '\n';
  }
  return text;
}

std::string place_of(const Operation& operation) {
  const Origin& origin = operation.origin;
  return operation.source_name() + (origin.file.empty() ? "" : fmt::format(" ({}:{})", origin.file, origin.line));
}

struct Column {
  std::string title;
  const Plan& plan;
  const Step& step;
};

std::string figures(const Report& report) {
  const Plan& plan = report.plan;
  std::vector<Column> columns = {{"scheduled", plan, plan.scheduled}, {"unscheduled", plan, plan.unscheduled}};
  if (report.search) columns.push_back({"best flags", report.search->best, report.search->best.scheduled});
  for (const WhatIf& what_if : report.what_ifs)
    columns.push_back({what_if.change, what_if.plan, what_if.plan.scheduled});

  std::vector<std::vector<std::string>> rows;
  const auto add = [&](std::string_view label, const std::function<std::string(const Column&)>& cell) {
    rows.push_back({std::string(label)});
    for (const Column& column : columns) rows.back().push_back(cell(column));
  };
  const auto add_time = [&](std::string_view label, double Step::* time) {
    add(label, [&](const Column& column) { return duration_text(column.step.*time); });
  };
  add("", [](const Column& column) { return column.title; });
  add_time("Step time", &Step::step_seconds);
  add_time("  compute", &Step::compute_seconds);
  add_time("  exposed communication", &Step::exposed_communication_seconds);
  add_time("Communication", &Step::communication_seconds);
  add_time("Lower bound", &Step::lower_bound_seconds);
  add_time("  busiest link", &Step::busiest_link_seconds);
  add_time("  critical path", &Step::critical_path_seconds);
  add("FLOP utilisation", [](const Column& column) {
    return percent(column.plan.flop_utilisation * column.plan.scheduled.step_seconds, column.step.step_seconds);
  });
  add("Peak memory", [](const Column& column) { return size_text(column.step.peak_bytes); });
  add("  capacity", [](const Column& column) { return size_text(column.plan.capacity_bytes); });
  add("  fits",
      [](const Column& column) { return column.step.peak_bytes <= column.plan.capacity_bytes ? "yes" : "no"; });
  return table("<>", rows);
}

std::string sources(const Plan& plan) {
  double total = 0;
  for (const SourceShare& share : plan.sources) total += share.seconds;
  std::vector<std::string> parts;
  for (const SourceShare& share : plan.sources)
    parts.push_back(fmt::format("{} {}", name_of(share.source), percent(share.seconds, total)));
  return parts.empty() ? "" : fmt::format("Priced by: {}.\n", join(parts, ", "));
}

std::string exposures(const Plan& plan) {
  std::vector<std::vector<std::string>> rows = {{"exposed", "of", "runs", "size", "group", "link", "kind", "source"}};
  for (const Exposure& exposure : plan.scheduled.collectives) {
    if (rows.size() > kListed || exposure.exposed_seconds <= 1e-6 * plan.scheduled.step_seconds) break;
    const Operation& operation = plan.operations[exposure.operation];
    rows.push_back({duration_text(exposure.exposed_seconds), duration_text(operation.runs * operation.seconds),
                    fmt::format("{:.0f}", operation.runs), size_text(operation.transfer_bytes),
                    std::to_string(operation.group_size), operation.link == Link::kInHost ? "in-host" : "network",
                    operation.opcode, place_of(operation)});
  }
  return rows.size() == 1 ? "" : "\nThe collectives that expose the most:\n" + table(">>>>><", rows);
}

std::string overflow(const Plan& plan) {
  if (plan.fits()) return "";
  std::vector<std::vector<std::string>> rows;
  for (const Holding& holding : plan.scheduled.live_at_peak) {
    const Operation& operation = plan.operations[holding.operation];
    if (rows.size() < kListed)
      rows.push_back({size_text(holding.bytes), operation.shape.substr(0, 40), place_of(operation)});
  }
  return fmt::format("\nIt does not fit: it needs {}, and a device has {}. The largest buffers at the peak:\n{}",
                     size_text(plan.scheduled.peak_bytes), size_text(plan.capacity_bytes),
                     rows.empty() ? "" : table("><", rows));
}

// For a shell. A flag's value may be a path, with quotes of its own.
std::string in_double_quotes(std::string_view text) {
  std::string quoted = "\"";
  for (const char character : text) {
    if (std::string_view("\"$\\`").find(character) != std::string_view::npos) quoted += '\\';
    quoted += character;
  }
  return quoted + '"';
}

std::string search_result(const Search& search) {
  const std::string_view start = search.best.is_gpu ? "XLA's defaults and the flags given" : "the flags given";
  if (search.gains.empty()) {
    return fmt::format("\nNone of {} settings beats {}, at {}.\n", search.settings_tried, start,
                       duration_text(search.start_seconds));
  }
  std::string text =
      fmt::format("\nThe best of {} settings takes {}{}, against {} with {}.\n", search.settings_tried,
                  duration_text(search.best.scheduled.step_seconds),
                  search.best.fits() ? "" : " and still does not fit", duration_text(search.start_seconds), start);
  std::vector<std::vector<std::string>> rows = {{"gain", "memory", "flag"}};
  for (const Gain& gain : search.gains) {
    rows.push_back({(gain.seconds < 0 ? "-" : "") + duration_text(std::abs(gain.seconds)),
                    (gain.bytes <= 0 ? "+" : "") + size_text(-gain.bytes), gain.flag});
  }
  text += table(">><", rows) + '\n';
  for (const bool known : {true, false}) {
    const std::string flags = chosen_flags(search, known);
    if (!flags.empty())
      text += fmt::format("export {}={}\n", known ? "XLA_FLAGS" : "STRETTO_FLAGS", in_double_quotes(flags));
  }
  return text;
}

std::string measurements(const std::vector<Measured>& parts) {
  if (parts.empty()) return "";
  std::vector<std::vector<std::string>> rows = {{"predicted", "measured", ""}};
  for (const Measured& part : parts)
    rows.push_back({duration_text(part.predicted_seconds), duration_text(part.measured_seconds), part.name});
  return "\nBeside the profile's median run:\n" + table(">><", rows);
}

}  // namespace

std::string chosen_flags(const Search& search, bool known_to_jaxlib) {
  std::vector<std::string> flags;
  for (const std::vector<Gain>* list : {&search.gains, &search.kept}) {
    for (const Gain& gain : *list) {
      if (gain.is_known_to_jaxlib == known_to_jaxlib) flags.push_back(gain.flag);
    }
  }
  return join(flags, " ");
}

std::string to_text(const Report& report) {
  const Plan& plan = report.plan;
  std::string text = fmt::format("{} on {}: {}, {}", printable(plan.module), printable(plan.cluster),
                                 counted(plan.hosts, "host"), counted(plan.devices, "device"));
  if (plan.hosts > 1) text += fmt::format(", {:.4g} GB/s of network each", plan.network_bytes_per_second * 1e-9);
  text += plan.flags.empty() ? "\n\n" : fmt::format("\nFlags: {}\n\n", printable(plan.flags));
  text += figures(report);
  const bool is_large = plan.flops >= 1e12;
  text += fmt::format("\nEach device does {:.1f} {} a step. ", plan.flops / (is_large ? 1e12 : 1e9),
                      is_large ? "TFLOP" : "GFLOP");
  text += sources(plan) + exposures(plan) + overflow(plan) + measurements(report.measured);
  if (!plan.advice.empty()) text += "\nAdvice:\n";
  for (const Advice& advice : plan.advice)
    text += wrapped("- ", advice.text) + (advice.flags.empty() ? "" : "    " + printable(advice.flags) + '\n');
  if (report.search) text += search_result(*report.search);
  return text + '\n' + wrapped("", plan.is_gpu ? kGpuCaveat : "These are predictions, not measurements.");
}

}  // namespace stretto::plan
