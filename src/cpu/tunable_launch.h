// A launch as the tuner sees it.
#pragma once

#include "cpu/launch_builder.h"

namespace stretto::cpu {

// The device in the keys of tuning results.
std::string tuning_device(const Machine& machine);

class TunableLaunch final : public Tunable {
 public:
  // The arguments are those of a LaunchBuilder. It keeps references to the stages and the context.
  TunableLaunch(const std::vector<Work*>& stages, const std::function<bool(int value)>& stays_inside,
                const Context& context);

  bool is_heavy() const override;
  const Instruction& instruction() const override;
  std::string device() const override;
  std::string text() const override;
  void plan(KnobPanel& panel) const override;
  std::unique_ptr<Rig> rig(const std::function<Literal(const Shape&)>& contents) const override;

  // A launch of its own has a slot for each of these, and then one for its scratch memory.
  struct Array {
    int value = -1;
    Shape shape;
    bool is_written = false;
    bool is_output = false;
  };
  struct Standalone {
    std::unique_ptr<Launch> launch;
    int64_t scratch_bytes = 0;
    std::vector<int> private_values;  // which need no memory
  };

  const std::vector<Array>& arrays() const { return arrays_; }
  const Context& context() const { return context_; }
  // Builds it from copies of the stages. Its nests are added to `functions`, and called through `code`.
  Standalone standalone(KnobPanel& panel, Functions& functions, const CodeTable& code) const;

 private:
  int64_t slot_of(int value) const;

  const std::vector<Work*>& stages_;
  const Context& context_;
  std::vector<Array> arrays_;
};

}  // namespace stretto::cpu
