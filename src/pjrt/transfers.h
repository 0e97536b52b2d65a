// Python callbacks reach a program as sends and receives: the function runs inside its last operand's send.
#pragma once

#include "numerics/float_mode.h"
#include "pjrt/abi.h"
#include "runtime/executable.h"

namespace stretto::pjrt {

struct ChannelCallback {
  int64_t channel;
  void* user;
  void (*function)();  // its real type depends on the direction
};

class Transfers : public HostCalls {
 public:
  Transfers(List<ChannelCallback> sends, List<ChannelCallback> receives) : sends_(sends), receives_(receives) {}

  void call(const Instruction& instruction, std::span<void* const> operands, std::span<void* const> results) override;

 private:
  List<ChannelCallback> sends_, receives_;
  FloatMode callers_mode_ = current_float_mode();
};

}  // namespace stretto::pjrt
