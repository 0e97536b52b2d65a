// Tuning results, in the schema of XLA's AutotuneResults.
#pragma once

#include <optional>

#include "base/knobs.h"
#include "base/text_proto.h"

namespace stretto::tune {

// Raise it when kernels change so much that earlier picks are no guide, or when a knob changes its meaning.
constexpr int64_t kGeneratorVersion = 1;

struct Key {
  std::string device, kernel;
  int64_t version = kGeneratorVersion;  // 0 where a file leaves it out, which stands for the current one

  bool is_current() const { return version == 0 || version == kGeneratorVersion; }
  // Sixteen hexadecimal digits.
  std::string digest() const;
  auto operator<=>(const Key&) const = default;
};

// An AutotuneResult, which may be XLA's own.
using Result = TextProto;
using Results = std::map<Key, Result>;

// `seconds` is 0 if it is not known.
Result make_result(const Settings& settings, double seconds);
// Nothing if it is not one of Stretto's.
std::optional<Settings> settings_of(const Result& result);
double seconds_of(const Result& result);

// Null if there is none for the key's device and kernel at the current version.
const Result* find_result(const Results& results, Key key);

// Replaces any that it would be found in place of.
void put_result(Results& results, const Key& key, const Result& result);

enum class Format : bool { kText, kBinary };

std::string print_results(const Results& results, Format format);
// Throws INVALID_ARGUMENT, naming `source`.
Results parse_results(std::string_view bytes, Format format, std::string_view source);

}  // namespace stretto::tune
