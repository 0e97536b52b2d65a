#include "cli/plan_command.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "cli/flag_options.h"
#include "cli/module_file.h"
#include "plan/page.h"
#include "plan/read_back.h"
#include "plan/report.h"
#include "plan/request.h"
#include "plan/trace_file.h"

namespace stretto::cli {
namespace {

struct PlanCommand {
  std::string file, profile;
  std::string page_file, trace_file, json_file;
  plan::Request request;
  bool json = false;
};

// A terminal gets one line that is rewritten, and a log a line for each tenth.
void show_progress(int64_t tried, int64_t most, double best_seconds) {
  const bool is_terminal = isatty(STDERR_FILENO) != 0;
  if (!is_terminal && tried * 10 / most == (tried - 1) * 10 / most) return;
  fmt::print(stderr, "{}searching: {:3}%, best so far {}{}", is_terminal ? "\r\x1b[K" : "", 100 * tried / most,
             duration_text(best_seconds), is_terminal && tried < most ? "" : "\n");
}

bool are_one_file(const std::string& one, const std::string& other) {
  struct stat first = {}, second = {};
  return stat(one.c_str(), &first) == 0 && stat(other.c_str(), &second) == 0 && first.st_dev == second.st_dev &&
         first.st_ino == second.st_ino;
}

// Before any long work.
void check_output(const std::string& path, const PlanCommand& command) {
  if (path.empty()) return;
  const size_t slash = path.rfind('/');
  if (is_directory(path) || (slash != std::string::npos && !is_directory(path.substr(0, slash + 1)))) {
    fail(ErrorCode::kInvalidArgument, "cannot write '{}': it must name a file in a directory that exists", path);
  }
  const std::pair<std::string, const char*> inputs[] = {{command.file, "program"},
                                                        {command.profile, "profile"},
                                                        {command.request.cluster, "cluster's description"},
                                                        {command.request.tables, "tables"}};
  for (const auto& [input, what] : inputs) {
    if (are_one_file(path, input)) fail(ErrorCode::kInvalidArgument, "writing '{}' would overwrite the {}", path, what);
  }
}

void run(PlanCommand& command) {
  for (const std::string& path : {command.page_file, command.trace_file, command.json_file})
    check_output(path, command);
  std::vector<plan::RecordedEvent> events;
  if (!command.profile.empty()) events = plan::read_recorded_run(command.profile);
  plan::Request& request = command.request;
  request.progress = show_progress;
  request.with_timeline = !command.page_file.empty() || !command.trace_file.empty();
  std::vector<std::string> inexact;  // no value matters to a plan
  Module module = load_module(command.file, inexact, true);
  request.lacks_constants = !inexact.empty();
  plan::Report report = plan::make_report(std::move(module), request);
  if (!command.profile.empty()) {
    report.measured = compare_with_run(report.plan, events);
    report.plan.advice = joined(diagnose_transport(report.plan, events, request.flags), report.plan.advice);
  }
  if (!command.page_file.empty()) write_file(command.page_file, to_html(report));
  if (!command.trace_file.empty()) write_file(command.trace_file, to_trace(report.plan));
  if (!command.json_file.empty()) write_file(command.json_file, to_json(report));
  fmt::print("{}", command.json ? to_json(report) : to_text(report));
}

}  // namespace

void add_plan_command(CLI::App& app, Flags& flags) {
  const auto command = std::make_shared<PlanCommand>();
  plan::Request& request = command->request;
  CLI::App* plan = app.add_subcommand("plan", "Predict a step on a cluster, and find the flags that shorten it");
  const auto add_repeated = [&](const char* name, std::vector<std::string>& values, const char* type,
                                const char* help) {
    plan->add_option(name, values, help)->type_name(type)->allow_extra_args(false);
  };
  plan->add_option("FILE", command->file, "An HLO text module, partitioned or not, or StableHLO bytecode")->required();
  plan->add_option("--cluster", request.cluster, "h100 (the default), h200, b200, gb200, gb300, local, or a file")
      ->type_name("NAME");
  plan->add_option("--hosts", request.hosts, "By default, as many as the module's devices need")
      ->check(CLI::Range(1, 1 << 20).description(""))
      ->type_name("N");
  plan->add_option("--tables", request.tables, "Measured GEMMs and collectives, in XLA's formats")->type_name("DIR");
  add_repeated("--trips", request.trips, "[LOOP=]N", "The trip count of a loop that does not show it");
  add_repeated("--cost", request.costs, "TARGET=TIME", "The time of a custom call, as in my_kernel=2.5ms");
  add_repeated("--what-if", request.what_ifs, "CHANGE",
               "Adds a column, as for network=100GB/s, gpu=b200 or memory=141GB");
  plan->add_flag("--search", request.search, "Try flags, and print the best as lines to paste");
  plan->add_flag("--json", command->json, "Print one JSON object, and nothing else");
  const auto add_path = [&](const char* name, std::string& path, const char* help) {
    plan->add_option(name, path, help)->type_name("FILE");
  };
  add_path("--json-to", command->json_file, "Write that object to a file, beside the report");
  add_path("--html", command->page_file, "Write a page with the timelines, memory and advice");
  add_path("--trace", command->trace_file, "Write the timelines for Perfetto");
  add_path("--profile", command->profile, "Compare with a JAX profile of a real run, and diagnose its transport");
  add_flag_options(*plan, flags);
  plan->callback([command, &flags] {
    command->request.flags = flags;
    run(*command);
  });
}

}  // namespace stretto::cli
