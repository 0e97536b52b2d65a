// The values of the flags in `flag_table.h`, and their syntax, which is that of XLA_FLAGS.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/flag_table.h"

namespace stretto {

enum class TriState : uint8_t { kAuto, kEnabled, kDisabled };
using WordList = std::vector<std::string>;  // in capitals, each once
using KeyValues = std::map<std::string, std::string>;

struct Flags {
#define STRETTO_MEMBER(type, member, name, initial, ...) type member = initial;
  STRETTO_FLAG_TABLE(STRETTO_MEMBER)
#undef STRETTO_MEMBER

  // By name, for the flags that were given: where, as in "XLA_FLAGS".
  std::map<std::string_view, std::string> sources;

  bool flushes_subnormals() const { return subnormals == "flush"; }
  bool interprets() const { return backend == "interpreter"; }
  bool uses_gpus() const { return device == "cuda" && !interprets(); }
  // JAX passes a directory of its own accord, which is no request to tune.
  bool user_named_autotune_cache() const;
  // What xla_gpu_enable_command_buffer and xla_gpu_graph_level come to.
  WordList recorded_step_kinds() const;

  bool operator==(const Flags&) const = default;
};

// The source of what comes in a compile's DebugOptions.
inline constexpr std::string_view kSetByJax = "JAX";

enum FlagTrait : uint8_t {
  kAffectsCode = 1,    // it can change the compiled program
  kKnownToJaxlib = 2,  // jaxlib accepts it in XLA_FLAGS
};

// A row of the table, or an alias of one.
struct FlagInfo {
  std::string_view name, topic, type, values, help;
  int traits;
  std::string_view alias_of;
  std::optional<std::string> (*get)(const Flags& flags);  // nothing if it is unset
  void (*set)(Flags& flags, const FlagInfo& info, std::string_view value);

  std::string_view first_name() const { return alias_of.empty() ? name : alias_of; }
};

std::span<const FlagInfo> flag_table();
// `name` has no dashes. Null if there is no such flag.
const FlagInfo* flag_named(std::string_view name);
// The name of the flag that is spelt most like `name`.
std::string_view nearest_flag(std::string_view name);
// For a name that may be one of XLA's other flags, and so is no error: warns if it is nearly one of Stretto's.
void warn_if_misspelt(std::string_view name, std::string_view source);

// Returns false if there is no such flag. A bad value throws INVALID_ARGUMENT.
bool set_flag(Flags& flags, std::string_view name, std::string_view value, std::string_view source = "options");

enum class UnknownFlags { kReject, kSkip };

// `text` is a list of --name=value, or the name of a file that holds one. Errors mention `source`.
void parse_flags(Flags& flags, std::string_view text, std::string_view source, UnknownFlags unknown);

// In rising precedence: XLA_FLAGS, LIBTPU_INIT_ARGS, STRETTO_FLAGS.
Flags flags_from_environment();

// Whether `word`, a flag and its value in XLA_FLAGS, is Stretto's to read and one that jaxlib would exit on.
bool would_end_jaxlib(std::string_view word);

// --name=value, quoted so that `parse_flags` reads it back.
std::string flag_text(std::string_view name, std::string_view value);
// The `flag_text` of each flag that is not at its default and has all of `traits`.
std::vector<std::string> changed_flags(const Flags& flags, int traits);
// The flags that affect code and are not at their defaults, as `parse_flags` reads them.
std::string code_flags_text(const Flags& flags);

}  // namespace stretto
