#include "cli/command_line.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "base/error.h"
#include "base/version.h"
#include "cli/calibrate_command.h"
#include "cli/commands.h"
#include "cli/doctor_command.h"
#include "cli/flag_options.h"
#include "cli/flags_command.h"
#include "cli/plan_command.h"
#include "cli/tune_command.h"

namespace stretto::cli {
namespace {

constexpr int kDiffers = 1;
constexpr int kFailed = 2;

CLI::App* add_command(CLI::App& app, const char* name, const char* help, Request& request) {
  CLI::App* command = app.add_subcommand(name, help);
  command->add_option("FILE", request.file, "An HLO text module, or StableHLO bytecode")->required();
  add_flag_options(*command, request.flags);
  return command;
}

void add_run_options(CLI::App& run, Request& request) {
  run.add_option("-i,--input", request.inputs, "A .npy file, or `random`: once for each parameter, in order")
      ->type_name("FILE")
      ->allow_extra_args(false);
  run.add_option("-o,--output", request.output_directory, "Write result_0.npy, result_1.npy, ... here")
      ->type_name("DIR");
  run.add_option("--seed", request.seed, "The seed of random inputs");
  run.add_option("--repeat", request.repeats, "Time this many further runs")
      ->check(CLI::Range(1, 100'000'000))
      ->type_name("N");
  run.add_flag("--check", request.check, "Compare with the interpreter, and exit with 1 if any bit differs");
  run.add_flag("--profile", request.profile, "Show the time of each kernel");
}

void add_compile_options(CLI::App& compile, Request& request) {
  compile.add_flag("--metadata", request.metadata, "Show where in the source each instruction came from");
  compile
      .add_option_function<std::string>(
          "--target", [&](const std::string& target) { request.target = target; },
          "Compile for a GPU that need not be here, such as cuda:sm_90")
      ->type_name("TARGET");
  compile.add_option("-o,--out", request.output_directory, "Write a GPU's .ptx files and launch plan here")
      ->check([](const std::string& path) { return path.empty() ? "the directory's name is empty" : ""; })
      ->type_name("DIR");
}

void add_flags_command(CLI::App& app, Flags& flags) {
  CLI::App* command = app.add_subcommand("flags", "List every flag, with its value and where that came from");
  CLI::Option* json = command->add_flag("--json")->description("As a list of objects, with types, defaults and help");
  CLI::Option* markdown =
      command->add_flag("--markdown")->description("As the tables of the flag reference")->excludes(json);
  add_flag_options(*command, flags);
  command->callback([&flags, json, markdown] {
    fmt::print("{}", *json ? flags_as_json(flags) : *markdown ? flags_as_markdown() : flags_as_table(flags));
  });
}

int dispatch(int argc, const char* const* argv) {
  Request request{flags_from_environment()};
  CLI::App app("Compiles and runs programs that XLA or JAX has written to a file.", "stretto");
  app.require_subcommand(1);
  app.set_version_flag("--version", fmt::format("Stretto {}", version()));
  int status = 0;
  CLI::App* run = add_command(app, "run", "Run a program and show its results", request);
  add_run_options(*run, request);
  run->callback([&] { status = run_program(request) ? 0 : kDiffers; });
  CLI::App* compile = add_command(app, "compile", "Show a program as it is scheduled, and its memory", request);
  add_compile_options(*compile, request);
  compile->callback([&] { show_compiled(request); });
  add_tune_command(app, request.flags, status);
  add_calibrate_command(app, request.flags);
  add_plan_command(app, request.flags);
  add_flags_command(app, request.flags);
  add_doctor_command(app, request.flags, status);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    for (const std::string& word : app.remaining(true)) warn_if_misspelt(word.substr(0, word.find('=')), "options");
    return app.exit(error) == 0 ? 0 : kFailed;
  }
  return status;
}

}  // namespace

int run_command_line(int argc, const char* const* argv) {
  int status = kFailed;
  try {
    status = dispatch(argc, argv);
  } catch (const std::exception& error) {
    std::fflush(stdout);
    std::fprintf(stderr, "stretto: %s\n", error.what());
  }
  std::fflush(stdout);
  return status;
}

}  // namespace stretto::cli
