// How a back end offers its kernels to the tuner. No setting may change the order of steps.
#pragma once

#include <memory>
#include <span>

#include "base/knobs.h"
#include "ir/graph.h"

namespace stretto {

// One kernel on the live device, with arrays of its own.
class Rig {
 public:
  virtual ~Rig() = default;

  // Builds candidates, and returns the number of the first. They last as long as the rig.
  virtual int add(std::span<const Settings> candidates) = 0;
  // The seconds of one run. For a knob's `stage`, a measure of that stage alone, good only for comparing.
  virtual double time(int candidate, int stage = -1) = 0;

  struct Output {
    Shape shape;
    const std::byte* data = nullptr;  // on the host, until the rig is next used
  };
  // Gives the outputs the contents that they started with.
  virtual void reset_outputs() = 0;
  virtual void run(int candidate) = 0;
  // Of the last `run`.
  virtual std::vector<Output> outputs() = 0;
};

// A fusion, or several that run as one kernel.
class Tunable {
 public:
  virtual ~Tunable() = default;

  // Whether tuning could repay its time. This must not depend on any measurement.
  virtual bool is_heavy() const = 0;
  // Whether every setting must give the same bits. Only another's library is let off.
  virtual bool has_fixed_bits() const { return true; }
  // The one that takes most of its time, for messages.
  virtual const Instruction& instruction() const = 0;
  // All about the device that decides which settings are valid and quick.
  virtual std::string device() const = 0;
  // False if it is compiled ahead of time. Nothing is then timed, and a result will do whose device starts with
  // `device`.
  virtual bool has_device() const { return true; }
  // Without names, so that it is equal for equal kernels of any program.
  virtual std::string text() const = 0;

  // Plans the kernel with the panel's settings, and fills in the rest of the panel.
  virtual void plan(KnobPanel& panel) const = 0;
  // An array of a shape starts as repeats of what `contents` gives for it.
  virtual std::unique_ptr<Rig> rig(const std::function<Literal(const Shape&)>& contents) const = 0;
};

// Serves one compilation.
class Tuner {
 public:
  virtual ~Tuner() = default;

  // Settings that are valid for the kernel. It may time candidates, and may throw.
  virtual Settings pick(const Tunable& kernel) = 0;
  // The picks so far. Stored code starts with this, so that loading it picks the same.
  virtual std::string stored_picks() const = 0;
  // Called once the program is compiled. Returns what it did, for people to read.
  virtual std::string finish() = 0;
};

}  // namespace stretto
