// The points at which planning a kernel could go another way. Code that plans calls `choose` with what it would pick
// by itself and the alternatives. That one call lists candidates for the tuner, applies a setting, and checks a stored
// one: a value that is not among the alternatives is never used.
#pragma once

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <vector>

namespace stretto {

// By knob. Those that are left out have their defaults. Neither names nor values hold white space, and no name a `=`.
using Settings = std::map<std::string, std::string>;

// name=value name=value ...
std::string to_string(const Settings& settings);
// A word with no `=` is a name with an empty value.
Settings parse_settings(std::string_view text);

struct Knob {
  struct Alternative {
    std::string value;
    double cost = 1;  // predicted, where the default's is 1
  };

  std::string name;
  int stage = -1;    // if it belongs to one of a kernel's several, whose number then starts its name
  double share = 1;  // of the kernel's predicted time that depends on it
  std::vector<Alternative> alternatives;
};

// What one pass of planning was asked for, and met.
struct KnobPanel {
  Settings settings;
  bool lists = false;
  std::vector<Knob> knobs;  // if `lists`. Each may depend on the settings of those before it.
  std::set<std::string> applied;
};

template <typename T>
struct Option {
  T value;
  double cost = 1;
};

// One part's view of a panel. Without a panel, everything is at its default.
class Knobs {
 public:
  Knobs() = default;
  explicit Knobs(KnobPanel* panel, int stage = -1, double share = 1) : panel_(panel), stage_(stage), share_(share) {}

  bool are_all_default() const { return panel_ == nullptr; }

  // `options()` gives a list of Option<T>, and is called only if they matter. `label` turns a T into a setting's value.
  // Parts that use one name share its setting, wherever it is among their options.
  template <typename T, typename Options, typename Label>
  T choose(const char* name, T usual, const Options& options, const Label& label) const {
    if (panel_ == nullptr) return usual;
    Knob knob{stage_ < 0 ? name : std::to_string(stage_) + "." + name, stage_, share_};
    const auto setting = panel_->settings.find(knob.name);
    const bool is_set = setting != panel_->settings.end();
    if (!is_set && !panel_->lists) return usual;
    const std::string usual_label = label(usual);
    if (is_set && setting->second == usual_label) panel_->applied.insert(knob.name);
    for (Option<T>& option : options()) {
      std::string value = label(option.value);
      const auto& known = knob.alternatives;
      if (value == usual_label || std::ranges::count(known, value, &Knob::Alternative::value) > 0) continue;
      if (is_set && value == setting->second) {
        usual = std::move(option.value);
        panel_->applied.insert(knob.name);
      }
      if (panel_->lists) knob.alternatives.push_back({std::move(value), option.cost});
    }
    if (!knob.alternatives.empty() && std::ranges::count(panel_->knobs, knob.name, &Knob::name) == 0)
      panel_->knobs.push_back(std::move(knob));
    return usual;
  }

 private:
  KnobPanel* panel_ = nullptr;
  int stage_ = -1;
  double share_ = 1;
};

}  // namespace stretto
