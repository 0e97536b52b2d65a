// What `stretto tune` and its subcommands do. A store is a directory of results, or a single file.
#pragma once

#include "tune/autotuner.h"

namespace stretto::cli {

// The flags that read from the store, if it exists, and add to it.
Flags with_store(Flags flags, const std::string& store);
// The distinct kernels of the programs that can be tuned, and which have a result in `store`, unless that is empty.
// It times nothing.
std::vector<tune::Outcome> survey_programs(const std::vector<std::string>& programs, const std::string& store,
                                           Flags flags);
void tune_programs(const std::vector<std::string>& programs, Flags flags);

void list_stores(const std::vector<std::string>& stores, const Flags& flags);
void merge_stores(const std::vector<std::string>& stores, const std::string& output);
// Returns whether there are any.
bool show_misses(const std::string& store, const std::vector<std::string>& programs, const Flags& flags);

struct Pruning {
  bool other_devices = false;
  std::vector<std::string> programs;
  bool is_dry_run = false;
};
void prune_store(const std::string& store, const Pruning& pruning, const Flags& flags);

// One that exists is what it is. A new one is a file if its name has an extension of protocol buffers.
bool is_directory_store(const std::string& store);

}  // namespace stretto::cli
