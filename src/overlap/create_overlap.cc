#include "overlap/create_overlap.h"

#include <cmath>
#include <set>

#include "base/error.h"
#include "overlap/combine_collectives.h"
#include "overlap/editing.h"
#include "overlap/fuse_collectives.h"
#include "overlap/pipeline_gathers.h"
#include "overlap/pipeline_reductions.h"
#include "overlap/unroll_loops.h"
#include "overlap/windowed_einsum.h"
#include "schedule/forecast.h"

namespace stretto {
namespace {

using namespace overlap;

constexpr int64_t kMostForms = 60;
// A form that the model finds only a little faster is as likely to be slower, and is more to compile.
constexpr double kLeastGain = 0.005;
constexpr double kSlowNetworkFactor = 10;

class SlowerNetwork final : public CostModel {
 public:
  explicit SlowerNetwork(const CostModel& model) : model_(model) {}

  KernelCost kernel(const Instruction& instruction) const override { return model_.kernel(instruction); }
  TransferCost transfer(const Instruction& collective) const override {
    TransferCost cost = model_.transfer(collective);
    if (cost.link == Link::kCrossHost) cost.wire_seconds *= kSlowNetworkFactor;
    return cost;
  }
  int64_t device_memory_bytes() const override { return model_.device_memory_bytes(); }

 private:
  const CostModel& model_;
};

// The program as one set of answers leaves it.
struct Form {
  Answers answers;
  std::unique_ptr<Computation> entry;
  std::vector<Question> questions;
  std::vector<std::string> changes;
  // On two networks, the geometric mean and the sum.
  double seconds = 0, exposed_seconds = 0;
  int64_t peak_bytes = 0;
};

class Search {
 public:
  Search(const Module& module, const CostModel& model, const Flags& flags, const OverlapOptions& options)
      : module_(module), model_(model), flags_(flags), options_(options), budget_(options.budget) {}

  Form run() {
    Form best = build({});
    if (best.questions.empty() || !flags_.latency_hiding || budget_ < 2 * count_instructions(*best.entry)) return best;
    simulate(best);
    memory_limit_ = std::max(memory_limit_, best.peak_bytes);
    const std::vector<Question> first_questions = best.questions;
    descend(best);
    for (const Question& question : first_questions) {
      if (!question.forks || !may_continue(best)) continue;
      Form other = build({{question.key, question.alternatives[0]}});
      simulate(other);
      descend(other);
      if (is_better(other, best, kLeastGain)) best = std::move(other);
    }
    return best;
  }

  int64_t forms_simulated() const { return forms_simulated_; }

 private:
  // A later change can make an earlier one pay.
  void descend(Form& best) {
    tried_.clear();
    for (int round = 0; round < 2; ++round) improve(best);
  }

  void improve(Form& best) {
    asked_.clear();
    while (const std::optional<Question> question = next_question(best)) {
      for (int64_t alternative : question->alternatives) {
        if (!may_continue(best)) return;
        Answers answers = best.answers;
        answers[question->key] = alternative;
        if (!tried_.insert(answers).second) continue;
        Form form = build(std::move(answers));
        if (form.changes == best.changes && form.entry->size() == best.entry->size()) break;
        simulate(form);
        if (is_better(form, best, alternative == question->favourite ? -kLeastGain / 10 : kLeastGain))
          best = std::move(form);
      }
    }
  }

  Form build(Answers answers) const {
    std::unique_ptr<Computation> entry = module_.entry->clone();
    Policy policy{flags_, model_, answers, options_.has_tensor_cores};
    pipeline_gathers(*entry, policy);
    pipeline_reductions(*entry, policy);
    unroll_loops(*entry, policy);
    window_einsums(*entry, policy);
    combine_as_flagged(*entry, policy);
    fuse_collectives(*entry, policy);
    combine_as_chosen(*entry, policy);
    return {std::move(answers), std::move(entry), std::move(policy.questions), std::move(policy.changes)};
  }

  void simulate(Form& form) {
    const auto forecast_on = [&](const CostModel& model) {
      budget_ -= count_instructions(*form.entry);
      Forecast result = forecast(*form.entry, model, flags_, {Effort::kList, module_.donated_parameters});
      const Estimate& estimate = result.scheduled;
      form.peak_bytes = std::max(form.peak_bytes, estimate.peak_bytes);
      form.exposed_seconds += estimate.exposed_seconds;
      return result;
    };
    ++forms_simulated_;
    const Forecast described = forecast_on(model_);
    memory_limit_ = std::max(memory_limit_, described.capacity_bytes);
    form.seconds = described.scheduled.step_seconds;
    const auto crosses_hosts = [](const CollectiveTime& time) { return time.cost.link == Link::kCrossHost; };
    const auto speed = flags_.estimator_options.find("nic_speed_gbps");
    const bool is_given = speed != flags_.estimator_options.end() && speed->second != "-1";
    if (options_.doubts_network && !is_given && std::ranges::any_of(described.scheduled.collectives, crosses_hosts))
      form.seconds = std::sqrt(form.seconds * forecast_on(SlowerNetwork(model_)).scheduled.step_seconds);
  }

  // A program is not reshaped for the sake of its kernels alone.
  bool is_better(const Form& form, const Form& best, double gain) const {
    const double least_saved = gain * best.seconds;
    return form.seconds < best.seconds - least_saved && form.exposed_seconds < best.exposed_seconds - least_saved &&
           form.peak_bytes <= memory_limit_;
  }

  bool may_continue(const Form& best) const {
    return budget_ > 0 && forms_simulated_ < kMostForms && best.exposed_seconds > 2 * kLeastGain * best.seconds;
  }

  std::optional<Question> next_question(const Form& form) {
    for (bool is_detail : {false, true}) {
      for (const Question& question : form.questions) {
        if (question.is_detail == is_detail && asked_.insert(question.key).second) return question;
      }
    }
    return std::nullopt;
  }

  const Module& module_;
  const CostModel& model_;
  const Flags& flags_;
  const OverlapOptions& options_;
  int64_t budget_;
  int64_t forms_simulated_ = 0;
  int64_t memory_limit_ = 0;     // a program that does not fit may at least not grow
  std::set<std::string> asked_;  // in this round
  std::set<Answers> tried_;
};

}  // namespace

OverlapReport create_overlap(Module& module, const CostModel& model, const Flags& flags,
                             const OverlapOptions& options) {
  if (module.distribution.device_count == 1 && flags.double_buffering != true) return {};
  Search search(module, model, flags, options);
  Form form = search.run();
  if (!form.changes.empty()) module.entry = std::move(form.entry);
  return {std::move(form.changes), search.forms_simulated()};
}

std::string to_string(const OverlapReport& report) {
  std::string text = fmt::format("{} forms of the program were simulated.\n", report.forms_simulated);
  for (const std::string& change : report.changes) text += change + "\n";
  return text;
}

}  // namespace stretto
