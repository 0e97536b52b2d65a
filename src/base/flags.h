// The one table of flags, and their syntax, which is that of XLA_FLAGS.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace stretto {

// Type, member, name, default, the values allowed (empty for any), whether it can change the code that is
// generated, and help.
#define STRETTO_FLAG_TABLE(X)                                                                                   \
  X(int, threads, "stretto_threads", 0, "", true,                                                               \
    "Threads that one program may use. 0 is every core that the process is allowed.")                           \
  X(std::string, max_isa, "stretto_max_isa", "", "|avx2|avx512|amx|neon", true,                                 \
    "The newest instruction set to use. Empty is the machine's best; another architecture's is ignored.")       \
  X(std::string, subnormals, "stretto_subnormals", "flush", "flush|keep", true,                                 \
    "Whether subnormal f32, bf16 and f64 values count as zero, as on XLA:CPU, or are kept, which can be slow.") \
  X(std::string, backend, "stretto_backend", "compiled", "compiled|interpreter", true,                          \
    "What runs programs. The interpreter is slow and gives the same bits.")                                     \
  X(std::string, dump_to, "xla_dump_to", "", "", false,                                                         \
    "A directory that receives each program as HLO text, before and after optimisation. - is standard output.")

struct Flags {
#define STRETTO_MEMBER(type, member, name, initial, ...) type member = initial;
  STRETTO_FLAG_TABLE(STRETTO_MEMBER)
#undef STRETTO_MEMBER

  bool flushes_subnormals() const { return subnormals == "flush"; }
  bool interprets() const { return backend == "interpreter"; }

  bool operator==(const Flags&) const = default;
};

// A row of the table.
struct FlagInfo {
  std::string_view name, choices, help;
  bool affects_code;
  std::string (*get)(const Flags& flags);
  void (*set)(Flags& flags, const FlagInfo& info, std::string_view value);
};

std::span<const FlagInfo> flag_table();

// `name` has no dashes. Returns false if there is no such flag. A bad value throws INVALID_ARGUMENT.
bool set_flag(Flags& flags, std::string_view name, std::string_view value);

enum class UnknownFlags { kReject, kSkip };

// `text` is a list of --name=value, or the name of a file that holds one. Errors mention `source`.
void parse_flags(Flags& flags, std::string_view text, std::string_view source, UnknownFlags unknown);

// In rising precedence: XLA_FLAGS, LIBTPU_INIT_ARGS, STRETTO_FLAGS.
Flags flags_from_environment();

// The flags that affect code and are not at their defaults, as `parse_flags` reads them.
std::string code_flags_text(const Flags& flags);

}  // namespace stretto
