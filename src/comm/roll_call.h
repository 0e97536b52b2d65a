// What hosts tell each other during a run whose data travel another way, as those of GPUs do: where each device is,
// and whether one has failed. Such means only hang where devices disagree.
#pragma once

#include <array>

#include "runtime/communicator.h"
#include "runtime/event.h"

namespace stretto {

// The first three wait for other devices, and throw if the run fails meanwhile or can never go on.
class RollCall : public Communicator {
 public:
  using Greeting = std::array<char, 129>;

  // Gives that of each of the program's devices. All then run the same program, compiled to the same collectives.
  virtual std::vector<Greeting> greet(Greeting own) = 0;
  // Returns when the others of this device's group have come to the same collective.
  virtual void meet(const Instruction& collective) = 0;
  // Returns when the devices of all other processes have called it too, so none of them has failed.
  virtual void take_leave() = 0;

  // Why the run has failed, or a process of it is lost. Any thread may ask, until this device takes leave.
  virtual Outcome failure() = 0;
};

}  // namespace stretto
