// Every candidate of every kernel against the interpreter, with arrays against unreadable pages.
#include <random>

#include <gtest/gtest.h>

#include "compiler/pipeline.h"
#include "ir/elements.h"
#include "ir/hlo_parser.h"
#include "random/check.h"

namespace stretto {
namespace {

// Gives each kernel its candidate of a given number, in the list of all the alternatives of all its knobs, unpruned.
// With a seed, the knobs after that one are turned at random.
class WalkingTuner final : public Tuner {
 public:
  WalkingTuner(size_t number, uint64_t seed) : number_(number), is_random_(seed != 0), random_(seed) {}

  Settings pick(const Tunable& kernel) override {
    Settings settings;
    std::set<std::string> passed;
    size_t skipped = number_;
    for (std::vector<Knob> knobs = knobs_of(kernel, settings);;) {
      const auto knob = std::ranges::find_if(knobs, [&](const Knob& it) { return passed.insert(it.name).second; });
      if (knob == knobs.end()) return settings;
      const size_t count = knob->alternatives.size();
      const size_t index = settings.empty() ? skipped : random_() % (count + 1);
      skipped -= std::min(skipped, count);
      if (index >= count) continue;
      settings[knob->name] = knob->alternatives[index].value;
      turned.insert(knob->name.substr(knob->name.find('.') + 1));
      knobs = knobs_of(kernel, settings);
      if (!is_random_) return settings;
    }
  }
  std::string stored_picks() const override { return {}; }
  std::string finish() override { return {}; }

  std::set<std::string> turned;

 private:
  static std::vector<Knob> knobs_of(const Tunable& kernel, const Settings& settings) {
    KnobPanel panel{settings, true};
    kernel.plan(panel);
    EXPECT_EQ(panel.applied.size(), settings.size()) << to_string(settings);
    return panel.knobs;
  }

  const size_t number_;
  const bool is_random_;
  std::mt19937_64 random_;
};

// Returns the knobs that were turned.
std::set<std::string> check(const random::Program& program, const std::vector<Literal>& expected, size_t number,
                            uint64_t seed) {
  Flags flags;
  flags.subnormals = "keep";
  WalkingTuner tuner(number, seed);
  const auto executable =
      compile_for(cpu::detect_machine("", program.threads), program.module.clone(), flags, {}, &tuner);
  EXPECT_EQ(random::fault_of_runs(*executable, program, expected), "") << executable->describe_plan();
  return tuner.turned;
}

random::Program program_of(const std::string& entry) {
  const std::string add = "add { a = f32[] parameter(0)\n b = f32[] parameter(1)\n ROOT c = f32[] add(a, b) }\n";
  random::Program program{parse_hlo(add + "ENTRY main {\n" + entry + "\n}"), {}, 3};
  std::mt19937_64 random(1);
  for (const Instruction* parameter : program.module.entry->parameters) {
    const Literal& array = program.arguments.emplace_back(parameter->shape);
    const int64_t count = part_count(array.shape());
    for (int64_t i = 0; i < count; ++i) set_element_value(array, i, std::normal_distribution(0.0, 3.0)(random));
    if (program.arguments.size() > 1) continue;
    set_element_value(array, count / 2, NAN);
    set_element_value(array, count - 1, INFINITY);
  }
  return program;
}

std::string dot(const std::string& left, const std::string& right, const std::string& result, const char* dims) {
  return "x = " + left + " parameter(0)\n y = " + right + " parameter(1)\n ROOT z = " + result + " dot(x, y), " + dims;
}

std::string convolution(const std::string& input, const std::string& kernel, const std::string& result,
                        const char* attributes) {
  return "x = " + input + " parameter(0)\n y = " + kernel + " parameter(1)\n ROOT z = " + result +
         " convolution(x, y), " + attributes;
}

TEST(Candidates, AllGiveTheInterpretersBits) {
  const char* plain = "lhs_contracting_dims={1}, rhs_contracting_dims={0}";
  const std::string entries[] = {
      dot("f32[37,530]", "f32[530,83]", "f32[37,83]", plain),
      dot("f32[1,1100]", "f32[211,1100]", "f32[1,211]", "lhs_contracting_dims={1}, rhs_contracting_dims={1}"),
      dot("f64[3,70,21]", "f64[3,70,35]", "f64[3,21,35]",
          "lhs_batch_dims={0}, rhs_batch_dims={0}, lhs_contracting_dims={1}, rhs_contracting_dims={1}"),
      dot("bf16[67,300]", "bf16[300,75]", "f32[67,75]", plain),
      dot("s8[19,270]", "s8[270,41]", "s32[19,41]", plain),
      convolution("f32[6,9,11,5]", "f32[3,3,5,19]", "f32[6,9,11,19]",
                  "window={size=3x3 pad=1_1x1_1}, dim_labels=b01f_01io->b01f"),
      convolution("f32[3,7,13]", "f32[17,7,4]", "f32[3,17,25]",
                  "window={size=4 pad=2_1 lhs_dilate=2}, dim_labels=bf0_oi0->bf0"),
      convolution("f32[3,48,23]", "f32[48,1,5]", "f32[3,48,19]",
                  "window={size=5}, dim_labels=bf0_oi0->bf0, feature_group_count=48"),
      R"(x = f32[301,211] parameter(0)
         y = f32[211,301] parameter(1)
         t = f32[301,211] transpose(y), dimensions={1,0}
         s = f32[301,211] add(x, t)
         ROOT z = f32[301,211] tanh(s))",
      R"(q = f32[6,131,24] parameter(0)
         k = f32[6,150,24] parameter(1)
         s = f32[6,131,150] dot(q, k), lhs_batch_dims={0}, rhs_batch_dims={0}, lhs_contracting_dims={2}, rhs_contracting_dims={2}
         e = f32[6,131,150] tanh(s)
         zero = f32[] constant(0)
         r = f32[6,131] reduce(e, zero), dimensions={2}, to_apply=add
         b = f32[6,131,150] broadcast(r), dimensions={0,1}
         p = f32[6,131,150] divide(e, b)
         ROOT o = f32[6,131,24] dot(p, k), lhs_batch_dims={0}, rhs_batch_dims={0}, lhs_contracting_dims={2}, rhs_contracting_dims={1})",
  };
  std::set<std::string> all;
  for (const std::string& entry : entries) {
    SCOPED_TRACE(entry);
    const random::Program program = program_of(entry);
    const std::vector<Literal> expected = random::expected_results(program);
    // The last has generated code and hundreds of candidates, most of which are those of the dots above.
    const size_t stride = &entry == std::end(entries) - 1 ? 5 : 1;
    for (size_t number = 0; !HasFailure(); number += number < 10 ? 1 : stride) {
      std::set<std::string> turned = check(program, expected, number, number % 2 * number);
      ASSERT_TRUE(number > 0 || !turned.empty());
      if (turned.empty()) break;
      all.merge(turned);
    }
  }
  all.erase("unit");  // which only some machines have
  EXPECT_EQ(all, std::set<std::string>({"blocks", "cut", "innermost", "kernel", "lanes", "split", "tiles", "width"}));
}

TEST(Candidates, OfRandomProgramsGiveTheInterpretersBits) {
  const char* asked = std::getenv("STRETTO_RANDOM_PROGRAMS");
  for (int seed = 1, count = asked != nullptr ? std::atoi(asked) : 120; seed <= count; ++seed) {
    SCOPED_TRACE(seed);
    const random::Program program = random::random_program(seed);
    check(program, random::expected_results(program), seed % 3, seed);
  }
}

}  // namespace
}  // namespace stretto
