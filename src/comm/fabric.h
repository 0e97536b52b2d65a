// What joins the devices of a job: shared memory within a process, and a transport between processes.
#pragma once

#include "base/flags.h"
#include "comm/transport.h"
#include "runtime/device.h"

namespace stretto {

// Where a program's devices are. Both lists go by a device's number in the program.
struct Placement {
  Dims device_ids;  // unique in the job
  Dims processes;   // as the transport numbers them; empty if this process has them all
};

// What the hosts carry for a collective. If nothing, they only hold a roll call (roll_call.h).
enum class Cargo : uint8_t { kData, kNone };

// One for each client. Any thread may call it.
class Fabric {
 public:
  // `transport` is null in a job of one process.
  explicit Fabric(std::shared_ptr<Transport> transport);
  virtual ~Fabric() = default;

  const std::shared_ptr<Transport>& transport() const;

  // Once for each loaded program; it waits for no peer. `module` is the executable's, and must outlive the runs.
  // Processes fail as they run if they differ in `fingerprint` or in a flag that shapes messages. What it returns may
  // outlive the fabric.
  virtual std::shared_ptr<const Ensemble> connect(const Module& module, const Placement& placement,
                                                  uint64_t fingerprint, const Flags& flags) const;

  struct State;

 protected:
  // Its communicators are RollCalls.
  std::shared_ptr<const Ensemble> wire(const Module& module, const Placement& placement, uint64_t fingerprint,
                                       const Flags& flags, Cargo cargo) const;

 private:
  std::shared_ptr<State> state_;
};

// Of a module as imported. It leaves out what may differ between the processes of a sound job: names, source lines
// and the handles of callbacks.
uint64_t program_fingerprint(const Module& module);

}  // namespace stretto
