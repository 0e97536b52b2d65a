#include "cli/calibrate_command.h"

#include <CLI/App.hpp>

#include "base/error.h"
#include "base/integers.h"
#include "calibrate/calibrate.h"
#include "cli/flag_options.h"
#include "job/job.h"

namespace stretto::cli {
namespace {

JobStarter job_starter = nullptr;

struct Request {
  calibrate::Options options;
  std::vector<std::string> parts;
  std::string coordinator;
  int processes = -1, process = -1;
};

std::shared_ptr<Fabric> join(const Request& request, const Flags& flags) {
  const std::string given = given_flags_text(flags);
  const bool started = job_starter != nullptr &&
                       job_starter(request.coordinator.c_str(), request.processes, request.process, given.c_str());
  std::shared_ptr<Fabric> fabric = started ? job::latest_fabric() : nullptr;
  if (fabric == nullptr) {
    fail(ErrorCode::kFailedPrecondition,
         "measuring the network needs a job of several processes: run this in each, under a cluster's launcher or with "
         "--coordinator, --processes and --process");
  }
  return fabric;
}

void run(const Request& request, const Flags& flags) {
  std::vector<std::string> parts = request.parts;
  if (parts.empty() && !request.coordinator.empty()) parts = {"network"};
  if (parts.empty()) parts = {"gemms", "collectives"};
  calibrate::Options options = request.options;
  options.gemms = contains(parts, "gemms");
  options.collectives = contains(parts, "collectives");
  if (contains(parts, "network")) options.network = join(request, flags);
  calibrate::calibrate(options, flags);
}

}  // namespace

void set_job_starter(JobStarter starter) { job_starter = starter; }

void add_calibrate_command(CLI::App& app, Flags& flags) {
  const auto request = std::make_shared<Request>();
  CLI::App* command = app.add_subcommand("calibrate", "Measure this machine, or a job's network, for the cost model");
  command
      ->add_option("PART", request->parts,
                   "What to measure. The default is the first two, or with --coordinator the last")
      ->check(CLI::IsMember({"gemms", "collectives", "network"}));
  command->add_flag("--quick", request->options.quick, "A coarser grid, which takes up to about a minute");
  command->add_option("-o,--output", request->options.directory, "Store the results here, where compiles do not look")
      ->type_name("DIR");
  command->add_option("--export", request->options.export_file, "Also write the whole description as one file")
      ->type_name("FILE");
  CLI::Option* coordinator =
      command->add_option("--coordinator", request->coordinator, "Where process 0 listens")->type_name("HOST:PORT");
  command->add_option("--processes", request->processes, "How many the job has")
      ->check(CLI::Range(2, 1 << 20))
      ->needs(coordinator);
  command->add_option("--process", request->process, "This one's number, from 0")
      ->check(CLI::Range(0, 1 << 20))
      ->needs(coordinator);
  add_flag_options(*command, flags);
  command->callback([request, &flags] { run(*request, flags); });
}

}  // namespace stretto::cli
