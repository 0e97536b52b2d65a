// Gives each heavy kernel its settings: from stored results, or else by timing, as the flags ask.
#pragma once

#include "base/flags.h"
#include "runtime/tunable.h"
#include "tune/search.h"
#include "tune/stores.h"

namespace stretto::tune {

// How one distinct kernel got its settings.
struct Outcome {
  // In the order in which they are tried.
  enum class Source : uint8_t { kExecutable, kFile, kDirectory, kProcess, kTimed, kDefault };

  Key key;
  std::string name;  // of its main instruction, with the shape
  Source source = Source::kDefault;
  Measurement measurement;  // only the settings, and perhaps the seconds, unless it was timed
};

// On a GPU, or where the user asks for tuning, if no level is given.
constexpr int kUsualLevel = 4;

// The level that holds once the other flags have had their say.
int tuning_level(const Flags& flags);
bool updates_directory(const Flags& flags);

// Null if the flags and the stored code leave nothing to do. `listener` hears of each outcome. It throws if the file
// to load cannot be, or the directory cannot be made.
std::unique_ptr<Tuner> make_tuner(const Flags& flags, std::string_view stored_code,
                                  std::function<void(const Outcome&)> listener = {});

}  // namespace stretto::tune
