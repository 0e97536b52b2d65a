// The thread's floating-point mode: rounding, traps, and what becomes of subnormals.
#pragma once

#include <cstdint>

namespace stretto {

enum class Subnormals : uint8_t { kFlush, kKeep };

// The control bits of MXCSR or FPCR.
struct FloatMode {
  uint64_t bits = 0;
  bool operator==(const FloatMode&) const = default;
};

// Rounds to nearest and traps nothing.
FloatMode float_mode(Subnormals subnormals);
FloatMode current_float_mode();
void set_float_mode(FloatMode mode);

// Sets the mode until the end of the scope. Cheap where it is set already.
class FloatModeScope {
 public:
  explicit FloatModeScope(FloatMode mode) : outer_(current_float_mode()) { set_float_mode(mode); }
  explicit FloatModeScope(Subnormals subnormals) : FloatModeScope(float_mode(subnormals)) {}
  FloatModeScope(const FloatModeScope&) = delete;
  FloatModeScope& operator=(const FloatModeScope&) = delete;
  ~FloatModeScope() { set_float_mode(outer_); }

  // The caller's mode, in which its callbacks run.
  FloatMode outer() const { return outer_; }

 private:
  FloatMode outer_;
};

}  // namespace stretto
