// The parsers, as functions of arbitrary bytes. None opens a socket, runs machine code, or follows a path in its input.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace stretto::fuzz {

using Seeds = std::vector<std::string>;

struct Target {
  std::string_view name;
  // Whether the input was accepted. A refusal is no fault, but anything that this throws is.
  bool (*run)(std::string_view input);
  // jax_seeds.py writes more.
  Seeds (*seeds)();
  bool is_text = false;
};

std::span<const Target> targets();

// False if `work` refuses its input. An internal error, or an exception that is not Stretto's, goes through.
bool accepts(const std::function<void()>& work);
// For what follows from an accepted input, where even a refusal is a fault.
void must_succeed(const std::function<void()>& work);
// The path of this process's one scratch file, which then holds `contents`. Its name ends in `suffix`.
std::string file_holding(std::string_view contents, std::string_view suffix = "");
// `path` is relative to tests/.
std::string stored_sample(std::string_view path);

bool run_bytecode(std::string_view input);
bool run_hlo(std::string_view input);
bool run_executable(std::string_view input);
bool run_flags(std::string_view input);
bool run_cluster(std::string_view input);
bool run_network(std::string_view input);
bool run_protos(std::string_view input);
bool run_npy(std::string_view input);

Seeds bytecode_seeds();
Seeds hlo_seeds();
Seeds executable_seeds();
Seeds flags_seeds();
Seeds cluster_seeds();
Seeds network_seeds();
Seeds protos_seeds();
Seeds npy_seeds();

}  // namespace stretto::fuzz
