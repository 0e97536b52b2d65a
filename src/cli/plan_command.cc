#include "cli/plan_command.h"

#include <unistd.h>

#include "base/error.h"
#include "base/text.h"
#include "cli/flag_options.h"
#include "cli/module_file.h"
#include "plan/report.h"
#include "plan/request.h"

namespace stretto::cli {
namespace {

struct PlanCommand {
  std::string file;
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

void run(PlanCommand& command) {
  plan::Request& request = command.request;
  request.progress = show_progress;
  std::vector<std::string> inexact;  // no value matters to a plan
  Module module = load_module(command.file, inexact);
  request.lacks_constants = !inexact.empty();
  const plan::Report report = plan::make_report(std::move(module), request);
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
  add_flag_options(*plan, flags);
  plan->callback([command, &flags] {
    command->request.flags = flags;
    run(*command);
  });
}

}  // namespace stretto::cli
