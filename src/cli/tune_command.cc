#include "cli/tune_command.h"

#include "cli/flag_options.h"
#include "cli/tuning.h"

namespace stretto::cli {
namespace {

struct Arguments {
  std::vector<std::string> programs, stores;
  std::string store;
  Pruning pruning;
};

constexpr const char* kStoreHelp = "A directory of results, or a single file";
constexpr const char* kProgramHelp = "HLO text modules, or StableHLO bytecode";

}  // namespace

void add_tune_command(CLI::App& app, Flags& flags, int& status) {
  const auto given = std::make_shared<Arguments>();
  CLI::App* tune = app.add_subcommand("tune", "Time candidates for programs' kernels, and keep the quickest");
  tune->require_subcommand(0, 1);
  tune->add_option("FILE", given->programs, kProgramHelp);
  tune->add_option("-s,--store", given->store, "Add the results to this directory, or single file")->type_name("STORE");
  add_flag_options(*tune, flags);
  tune->callback([tune, given, &flags] {
    if (!tune->get_subcommands().empty()) return;
    if (given->programs.empty()) throw CLI::RequiredError("FILE");
    tune_programs(given->programs, given->store.empty() ? flags : with_store(flags, given->store));
  });

  CLI::App* list = tune->add_subcommand("list", "Show the entries of stores");
  list->add_option("STORE", given->stores, kStoreHelp)->required();
  add_flag_options(*list, flags);
  list->callback([given, &flags] { list_stores(given->stores, flags); });

  CLI::App* merge = tune->add_subcommand("merge", "Add the entries of stores to another; of two, the later one wins");
  merge->add_option("STORE", given->stores, kStoreHelp)->required();
  merge->add_option("-o,--output", given->store, "The store to add to, or to make")->type_name("STORE")->required();
  merge->callback([given] { merge_stores(given->stores, given->store); });

  CLI::App* prune = tune->add_subcommand("prune", "Remove damaged entries, and those of other versions of Stretto");
  prune->add_option("STORE", given->store, kStoreHelp)->required();
  prune->add_flag("--other-devices", given->pruning.other_devices, "Also remove those of other devices than this one");
  prune->add_option("--keep-for", given->pruning.programs, "Also remove this device's that none of these programs uses")
      ->type_name("FILE");
  prune->add_flag("-n,--dry-run", given->pruning.is_dry_run, "Only show what would be removed");
  add_flag_options(*prune, flags);
  prune->callback([given, &flags] { prune_store(given->store, given->pruning, flags); });

  CLI::App* misses = tune->add_subcommand(
      "misses", "Show the entries that this machine and version would miss, or the programs' kernels that have none");
  misses->add_option("STORE", given->store, kStoreHelp)->required();
  misses->add_option("FILE", given->programs, kProgramHelp);
  add_flag_options(*misses, flags);
  misses->callback([given, &flags, &status] { status = show_misses(given->store, given->programs, flags) ? 1 : 0; });
}

}  // namespace stretto::cli
