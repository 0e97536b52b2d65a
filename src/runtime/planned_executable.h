// What the back ends' executables share: a program's steps, its prologue, and code that can be stored.
#pragma once

#include "passes/fused_program.h"
#include "runtime/step_planner.h"

namespace stretto {

class PlannedExecutable : public Executable {
 public:
  const Module& module() const final { return module_; }
  std::string describe_plan() const override;
  std::string describe_schedule() const final;
  std::string describe_memory() const final { return plan_.memory_report; }
  std::string stored_code() const final;

  // Object files, or modules of PTX.
  const std::vector<std::string>& objects() const { return objects_; }

 protected:
  // Takes the module and the prologue, and leaves the notes.
  explicit PlannedExecutable(FusedProgram& program)
      : module_(std::move(program.module)), prologue_(std::move(program.prologue)) {}

  void plan(PlanningTarget target, const Flags& flags);
  // Takes the objects from `stored_code` if it has this key: a line, after the tuner's picks, with all that the code
  // depends on beyond the build, the program and the flags.
  void find_objects(std::string key, std::string_view stored_code,
                    const std::function<std::vector<std::string>()>& generate);

  // Its parameters are the module's, and then the prologue's results.
  Sequence& steps() const { return *plan_.sequence; }
  // Null if there is no prologue.
  const Sequence* prologue_steps() const { return prologue_steps_.get(); }
  // Constants of the module, which hold zeros until a back end writes to them.
  const std::vector<Literal>& prologue_results() const { return prologue_results_; }

 private:
  Module module_;
  std::unique_ptr<Computation> prologue_;
  std::unique_ptr<Sequence> prologue_steps_;
  std::vector<Literal> prologue_results_;
  Plan plan_;
  std::string key_;
  std::vector<std::string> objects_;
  bool was_stored_ = false;
};

}  // namespace stretto
