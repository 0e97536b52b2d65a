#include "cuda/candidates.h"

#include "base/error.h"
#include "cuda/real_kernels.h"
#include "cuda/tensor_core_oracle.h"
#include "ir/hlo_printer.h"
#include "random/check.h"
#include "random/random.h"
#include "reference/interpreter.h"

namespace stretto::cuda {
namespace {

std::vector<Knob> knobs_after(const Instruction& fusion, const Target& target, const Settings& settings) {
  KnobPanel panel{settings, true};
  plan_fusion(fusion, {}, target, Knobs(&panel));
  STRETTO_CHECK(panel.applied.size() == settings.size());
  return panel.knobs;
}

// A setting can change the alternatives of the knobs after it.
Settings random_mixture(const Instruction& fusion, const Target& target, random::Random& random) {
  Settings settings;
  for (std::set<std::string> passed;;) {
    const std::vector<Knob> knobs = knobs_after(fusion, target, settings);
    const auto knob = std::ranges::find_if(
        knobs, [&](const Knob& it) { return passed.insert(it.name).second && random.percent(70); });
    if (knob == knobs.end()) return settings;
    settings[knob->name] = random.one_of(knob->alternatives).value;
  }
}

std::set<Settings> candidates_of(const Instruction& fusion, const CandidateSweep& sweep) {
  std::set<Settings> candidates = {Settings()};
  for (const Knob& knob : sweep.tries_each ? knobs_after(fusion, sweep.target, {}) : std::vector<Knob>()) {
    for (const Knob::Alternative& alternative : knob.alternatives)
      candidates.insert(Settings{{knob.name, alternative.value}});
  }
  random::Random random(sweep.seed);
  for (int i = 0; i < sweep.mixtures; ++i) candidates.insert(random_mixture(fusion, sweep.target, random));
  return candidates;
}

void check_fusion(const Instruction& fusion, const std::vector<Literal>& operands, const std::vector<Literal>& expected,
                  CandidateSweep& sweep) {
  std::map<std::string, std::string> codes;  // by the signatures of a plan's launches
  for (const Settings& settings : candidates_of(fusion, sweep)) {
    for (const auto& setting : settings) sweep.tried.insert(to_string(Settings{setting}));
    try {
      KnobPanel panel{settings};
      const std::optional<FusionPlan> plan = plan_fusion(fusion, {}, sweep.target, Knobs(&panel));
      if (!plan) fail(ErrorCode::kInternal, "it has no kernels");
      // The emulator's tensor cores would not give the GPU's bits.
      if (exceeds_real_gpu(*plan)) continue;
      const KernelRun run = run_kernels(fusion, *plan, operands, sweep.target);
      for (size_t i = 0; i < expected.size(); ++i) {
        const std::string wrong = random::difference(expected[i], run.results[i]);
        if (!wrong.empty()) fail(ErrorCode::kInternal, "result {}: {}", i, wrong);
      }
      std::string signatures;
      for (const KernelLaunch& launch : plan->launches) signatures += launch.code.signature;
      if (codes.try_emplace(signatures, run.ptx).first->second != run.ptx)
        fail(ErrorCode::kInternal, "another candidate has its signatures, and other code");
    } catch (const Error& error) {
      fail(error.code(), "with '{}': {}\n{}", to_string(settings), error.what(),
           print_hlo(Module{"fusion", fusion.body().clone()}));
    }
  }
}

}  // namespace

std::string fault_of_candidates(Module module, const std::vector<Literal>& arguments, CandidateSweep& sweep) {
  const FloatModeScope mode(Subnormals::kKeep);
  try {
    fuse_for_gpu(module);
    for_each_fusion(
        *module.entry, arguments, [&](const Instruction& fusion, const auto& operands, const auto& expected) {
          check_fusion(fusion, operands, expected_of_kernels(fusion, operands, expected, sweep.target), sweep);
        });
    return "";
  } catch (const Error& error) {
    return error.what();
  }
}

}  // namespace stretto::cuda
