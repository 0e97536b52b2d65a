#include "tune/search.h"

#include <chrono>
#include <cmath>

#include "base/cancellation.h"
#include "base/log.h"
#include "ir/elements.h"

namespace stretto::tune {
namespace {

// Pruning, by what the back end predicts.
constexpr double kLeastShare = 0.08;
constexpr double kMostCost = 1.7;
constexpr size_t kMostChallengers = 8;

// After each turn, those that are this much slower than the quickest leave.
constexpr double kSlack[] = {1.25, 1.08, 1.04, 1.03, 1.03};
constexpr double kGainToLead = 1.02;
// The winner is chosen from many noisy times, so it meets the default again in turns of their own.
constexpr int kFinalTurns = 9;
constexpr double kGainToKeep = 1.03;

// Only kernels that take tens of milliseconds reach these.
constexpr double kKnobSeconds = 1.5;
constexpr double kSearchSeconds = 5;

// Positive floats keep most functions finite, and small integers make sense as indices.
Literal random_pattern(const Shape& shape) {
  constexpr int64_t kPeriod = 4099;
  const Literal pattern({shape.type, {std::clamp<int64_t>(shape.elements(), 1, kPeriod)}});
  const int integer_bits = std::min(6, bit_width(shape.type) - (is_signed(shape.type) ? 1 : 0));
  for (int64_t i = 0, count = part_count(pattern.shape()); i < count; ++i) {
    const uint64_t bits = hash_combine(hash_combine(shape.elements(), i), i + 1);
    if (is_inexact(shape.type)) {
      set_element_value(pattern, i, 0.01 + static_cast<double>(bits) * 0x1p-65);
    } else {
      set_element_bits(pattern, i, bits >> (64 - std::max(integer_bits, 1)));
    }
  }
  return pattern;
}

Literal zero_pattern(const Shape& shape) {
  constexpr int64_t kPeriod = 4096;
  return Literal({shape.type, {kPeriod}});
}

// Any NaN stands for any other.
bool has_same_bits(const Literal& expected, const Rig::Output& output) {
  if (std::memcmp(expected.data(), output.data, output.shape.bytes()) == 0) return true;
  const Literal actual(output.shape, output.data);
  for (int64_t i = 0, count = part_count(output.shape); i < count; ++i) {
    if (element_bits(expected, i) == element_bits(actual, i)) continue;
    if (!std::isnan(element_value(expected, i)) || !std::isnan(element_value(actual, i))) return false;
  }
  return true;
}

// A library's algorithms add in different orders, and may round their partial sums.
bool is_close(const Literal& expected, const Rig::Output& output) {
  constexpr double kTolerance = 0.05;
  if (!is_inexact(output.shape.type)) return has_same_bits(expected, output);
  const Literal actual(output.shape, output.data);
  for (int64_t i = 0, count = part_count(output.shape); i < count; ++i) {
    const double a = element_value(expected, i), b = element_value(actual, i);
    if (a == b || (std::isnan(a) && std::isnan(b))) continue;
    if (!std::isfinite(a - b) || std::abs(a - b) > kTolerance * (std::abs(a) + 1)) return false;
  }
  return true;
}

struct Runner {
  int candidate = 0;
  Settings settings;
  std::vector<double> times;  // by turn

  double least() const { return std::ranges::min(times); }
};

// The quantile of how many times quicker `runner` was than `other` in the same turn.
double gain(const Runner& runner, const Runner& other, double quantile = 0.5) {
  std::vector<double> ratios;
  for (size_t turn = 0; turn < runner.times.size(); ++turn) ratios.push_back(other.times[turn] / runner.times[turn]);
  std::ranges::sort(ratios);
  return ratios[static_cast<size_t>(quantile * static_cast<double>(ratios.size() - 1))];
}

class Search {
 public:
  Search(const Tunable& kernel, int level)
      : kernel_(kernel), level_(level), rig_(kernel.rig(level >= 2 ? random_pattern : zero_pattern)) {}

  Measurement run() {
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::duration<double>(kSearchSeconds);
    const Runner usual = leader_ = {rig_->add({{Settings()}})};
    rig_->run(usual.candidate);
    for (const Rig::Output& output : level_ >= 4 ? rig_->outputs() : std::vector<Rig::Output>())
      expected_.emplace_back(output.shape, output.data);
    default_seconds_ = rig_->time(usual.candidate);

    while (std::chrono::steady_clock::now() < deadline) {
      const std::optional<Knob> knob = next_knob();
      if (!knob) break;
      std::vector<Runner> field = challengers(*knob);
      const size_t wrong = std::erase_if(field, [&](const Runner& runner) { return !passes_first_run(runner); });
      if (wrong > 0 && level_ == 4) return {{}, default_seconds_, default_seconds_, candidates_};
      race(std::move(field), knob->stage, usual.candidate);
    }
    return confirm(usual);
  }

 private:
  std::optional<Knob> next_knob() {
    if (!panel_.lists || panel_.settings != leader_.settings) {
      panel_ = {leader_.settings, true};
      kernel_.plan(panel_);
    }
    for (const Knob& knob : panel_.knobs) {
      if (turned_.insert(knob.name).second && knob.share >= kLeastShare) return knob;
    }
    return std::nullopt;
  }

  std::vector<Runner> challengers(Knob knob) {
    std::erase_if(knob.alternatives, [](const Knob::Alternative& it) { return it.cost > kMostCost; });
    std::ranges::sort(knob.alternatives, {}, [](const Knob::Alternative& it) { return std::tie(it.cost, it.value); });
    const double affordable = std::clamp<double>(kKnobSeconds / (4 * default_seconds_), 1, kMostChallengers);
    knob.alternatives.resize(std::min(knob.alternatives.size(), static_cast<size_t>(affordable)));
    std::vector<Settings> all;
    for (const Knob::Alternative& alternative : knob.alternatives)
      all.emplace_back(leader_.settings)[knob.name] = alternative.value;
    candidates_ += static_cast<int>(all.size());
    std::vector<Runner> field;
    for (int candidate = rig_->add(all); Settings & settings : all) field.push_back({candidate++, std::move(settings)});
    return field;
  }

  // It also takes the page faults and cache misses that the code's first run has.
  bool passes_first_run(const Runner& runner) {
    stop_if_cancelled();
    if (level_ >= 3) rig_->reset_outputs();
    rig_->run(runner.candidate);
    const bool is_exact = kernel_.has_fixed_bits();
    if (level_ < 4 || std::ranges::equal(expected_, rig_->outputs(), is_exact ? has_same_bits : is_close)) return true;
    warn("{} gives other {} with {}, which is left out. Please report this fault", describe(kernel_.instruction()),
         is_exact ? "bits" : "values", to_string(runner.settings));
    return false;
  }

  // Each turn starts with another runner, so that none always follows the same one.
  void take_turn(std::vector<Runner>& field, size_t turn, int stage = -1) {
    for (size_t i = 0; i < field.size(); ++i) {
      stop_if_cancelled();
      Runner& runner = field[(i + turn) % field.size()];
      runner.times.push_back(rig_->time(runner.candidate, stage));
    }
  }

  // A stage's gain would be lost in the noise of the whole kernel.
  void race(std::vector<Runner> field, int stage, int usual) {
    field.insert(field.begin(), {leader_.candidate, leader_.settings});
    for (size_t turn = 0; turn < std::size(kSlack) && field.size() > 1; ++turn) {
      take_turn(field, turn, stage);
      if (stage < 0 && field[0].candidate == usual) default_seconds_ = std::min(default_seconds_, field[0].least());
      const double limit = std::min(kSlack[turn] * std::ranges::min(field, {}, &Runner::least).least(),
                                    turn < 2 ? INFINITY : field[0].least());
      const auto is_out = [&](const Runner& runner) { return runner.least() > limit; };
      field.erase(std::remove_if(field.begin() + 1, field.end(), is_out), field.end());
    }
    if (field.size() == 1) return;
    const Runner& best =
        *std::ranges::max_element(field, {}, [&](const Runner& runner) { return gain(runner, field[0]); });
    if (gain(best, field[0]) >= kGainToLead) leader_ = {best.candidate, best.settings};
  }

  Measurement confirm(const Runner& usual) {
    if (leader_.candidate == usual.candidate) return {{}, default_seconds_, default_seconds_, candidates_};
    std::vector<Runner> pair = {usual, leader_};
    const double turns = std::clamp<double>(kKnobSeconds / default_seconds_, 3, kFinalTurns);
    for (size_t turn = 0; turn < static_cast<size_t>(turns); ++turn) take_turn(pair, turn);
    const double seconds = pair[0].least();
    const double median = gain(pair[1], pair[0]);
    const bool is_clear = median >= kGainToKeep && gain(pair[1], pair[0], 0.25) > 1 && pair[1].least() < seconds;
    if (!is_clear) return {{}, seconds, seconds, candidates_};
    return {leader_.settings, seconds / median, seconds, candidates_};
  }

  const Tunable& kernel_;
  const int level_;
  const std::unique_ptr<Rig> rig_;
  std::vector<Literal> expected_;
  KnobPanel panel_;
  std::set<std::string> turned_;
  Runner leader_;
  double default_seconds_ = 0;
  int candidates_ = 1;
};

}  // namespace

Measurement search(const Tunable& kernel, int level) { return Search(kernel, level).run(); }

}  // namespace stretto::tune
