// The search and the stored forms, on a back end whose times are made up.
#include "tune/search.h"

#include <random>

#include <gtest/gtest.h>

#include "base/error.h"
#include "tune/results.h"

namespace stretto::tune {
namespace {

// It has knobs a and b, each with the values 1 to 3, and 4, which is predicted to be hopeless.
struct Model {
  std::map<std::string, double> factors;  // on the time, by setting
  double noise = 0;
  std::string wrong;  // a setting that changes the output

  std::mt19937_64 random;
  std::vector<int> timed;
  std::set<std::string> built;
  int resets = 0;
  bool has_zeros = false;
  float wrong_output = -0.0F;
  bool has_fixed_bits = true;
};

class ModelRig final : public Rig {
 public:
  explicit ModelRig(Model& model) : model_(model) {}

  int add(std::span<const Settings> candidates) override {
    for (const Settings& settings : candidates) model_.built.insert(texts_.emplace_back(to_string(settings)));
    return static_cast<int>(texts_.size() - candidates.size());
  }
  double time(int candidate, int /*stage*/) override {
    model_.timed.push_back(candidate);
    double seconds = 1e-3 * (1 + model_.noise * std::uniform_real_distribution()(model_.random));
    for (const auto& [setting, factor] : model_.factors) seconds *= has(candidate, setting) ? factor : 1;
    return seconds;
  }
  void reset_outputs() override { ++model_.resets; }
  void run(int candidate) override {
    output_[0] = candidate % 2 == 0 ? NAN : -NAN;
    output_[1] = !model_.wrong.empty() && has(candidate, model_.wrong) ? model_.wrong_output : 0.0F;
  }
  std::vector<Output> outputs() override { return {{{ElementType::kF32, {2}}, reinterpret_cast<std::byte*>(output_)}}; }

 private:
  bool has(int candidate, const std::string& setting) const {
    return texts_[candidate].find(setting) != std::string::npos;
  }

  Model& model_;
  std::vector<std::string> texts_;
  float output_[2] = {};
};

class ModelKernel final : public Tunable {
 public:
  explicit ModelKernel(Model& model) : model_(model) {}

  bool is_heavy() const override { return true; }
  bool has_fixed_bits() const override { return model_.has_fixed_bits; }
  const Instruction& instruction() const override { return instruction_; }
  std::string device() const override { return "model"; }
  std::string text() const override { return "model"; }
  void plan(KnobPanel& panel) const override {
    const auto options = [] { return std::vector<Option<int>>{{1}, {2}, {3}, {4, 10}}; };
    for (const char* name : {"a", "b"}) Knobs(&panel).choose(name, 0, options, [](int n) { return std::to_string(n); });
  }
  std::unique_ptr<Rig> rig(const std::function<Literal(const Shape&)>& contents) const override {
    model_.has_zeros = contents({ElementType::kF32, {100}}).is_splat();
    return std::make_unique<ModelRig>(model_);
  }

 private:
  Model& model_;
  Instruction instruction_;
};

std::string found_in(Model& model, int level = 4) { return to_string(search(ModelKernel(model), level).settings); }

TEST(Search, CombinesTheBestOfEachKnobAndPrunesByCost) {
  Model model{{{"a=1", 1.5}, {"a=2", 0.8}, {"b=3", 0.9}, {"a=4", 0.1}}, 0.02};
  const Measurement found = search(ModelKernel(model), 4);
  EXPECT_EQ(to_string(found.settings), "a=2 b=3");
  EXPECT_NEAR(found.seconds / found.default_seconds, 0.72, 0.02);
  EXPECT_EQ(found.candidates, 7);
  EXPECT_FALSE(model.built.contains("a=4"));
  EXPECT_EQ(std::vector(model.timed.begin() + 1, model.timed.begin() + 5), std::vector({0, 1, 2, 3}));
}

TEST(Search, KeepsTheDefaultUnlessAnotherIsClearlyBetter) {
  Model close{{{"a=1", 0.975}}};
  EXPECT_EQ(found_in(close), "");
  int misled = 0;
  for (int seed = 0; seed < 200; ++seed) {
    Model noisy{{{"a=", 1.05}, {"b=", 1.05}}, 0.3, "", std::mt19937_64(seed)};
    misled += found_in(noisy).empty() ? 0 : 1;
  }
  EXPECT_LE(misled, 2);
}

TEST(Search, ALibrarysAlgorithmsMayDifferInTheirRounding) {
  for (const auto& [output, expected] : {std::pair(0.01F, "a=1"), {0.1F, ""}, {INFINITY, ""}, {NAN, ""}}) {
    Model model{.factors = {{"a=1", 0.5}}, .wrong = "a=1", .wrong_output = output, .has_fixed_bits = false};
    EXPECT_EQ(found_in(model), expected) << output;
  }
}

TEST(Search, EachLevelAddsACheck) {
  const char* expected[] = {"", "a=1 b=2", "a=1 b=2", "a=1 b=2", "", "a=3 b=2"};
  for (int level = 1; level <= 5; ++level) {
    Model model{{{"a=1", 0.5}, {"a=3", 0.7}, {"b=2", 0.8}}, 0, "a=1"};
    EXPECT_EQ(found_in(model, level), expected[level]) << level;
    EXPECT_EQ(model.has_zeros, level == 1);
    EXPECT_EQ(model.resets > 0, level >= 3);
  }
}

TEST(Results, SurviveBothFormsAndNoDamageCrashes) {
  const Results results = {{{"b", "x\n\"\xff"}, make_result({{"tiles", "8along0"}}, 2.5)},
                           {{"a", "y", 7}, make_result({}, 0)}};
  const std::string text = print_results(results, Format::kText);
  for (Format format : {Format::kText, Format::kBinary}) {
    const std::string bytes = print_results(results, format);
    const Results read = parse_results(bytes, format, "sample");
    EXPECT_EQ(print_results(read, Format::kText), text);
    EXPECT_EQ(find_result(read, {"a", "y"}), nullptr);
    const Result* result = find_result(read, {"b", "x\n\"\xff"});
    ASSERT_NE(result, nullptr);
    EXPECT_EQ(to_string(settings_of(*result).value()), "tiles=8along0");
    EXPECT_EQ(seconds_of(*result), 2.5);

    for (size_t place = 0; place < bytes.size(); ++place) {
      std::string changed = bytes;
      changed[place] = static_cast<char>(changed[place] ^ (1 << place % 8));
      for (const std::string& damaged : {changed, bytes.substr(0, place)}) {
        try {
          for (const auto& [key, entry] : parse_results(damaged, format, "sample")) settings_of(entry);
        } catch (const Error& error) {
          EXPECT_EQ(error.code(), ErrorCode::kInvalidArgument);
          EXPECT_TRUE(std::string_view(error.what()).starts_with("sample")) << error.what();
        }
      }
    }
  }
}

}  // namespace
}  // namespace stretto::tune
