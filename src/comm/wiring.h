// The collectives of one loaded program, and the part that each device of this process has in them.
#pragma once

#include <deque>
#include <mutex>
#include <unordered_map>

#include "comm/fabric.h"
#include "comm/route.h"

namespace stretto::comm {

// What processes that run a program together must have in common.
struct Identity {
  uint64_t program = 0;
  uint64_t collectives = 0;  // as compiled
  uint64_t placement = 0;
  Shaping shaping = {};
};

// A group, or a permute's pair, that has members in this process.
class Group {
 public:
  Group(Party party, uint64_t key, uint64_t devices, Cargo cargo)
      : party(std::move(party)), key(key), devices(devices), cargo(cargo) {}

  // Worked out on first use.
  const Route& route(const Shaping& shaping) const;

  const Party party;
  const uint64_t key;      // the same in every process, and unique in the program
  const uint64_t devices;  // a hash
  const Cargo cargo;

 private:
  mutable std::once_flag routed_;
  mutable Route route_;
  mutable Outcome failure_;
};

struct Seat {
  const Group* group;
  int64_t rank;
};

struct Site {
  int number = 0;
  std::vector<std::vector<Seat>> seats;  // by local device
};

struct Neighbour {
  int process;
  uint64_t device_mask;
};

// It points into the module, but only a device that is running the program may follow those pointers.
struct Wiring {
  // Throws INVALID_ARGUMENT if a collective's groups do not fit the devices.
  Wiring(const Module& module, const Placement& placement, int own_process, uint64_t fingerprint, Shaping shaping,
         Cargo cargo);

  std::string name, title;  // the title adds its parameters
  Identity identity;
  Dims local_devices;  // their numbers in the program
  std::unordered_map<const Instruction*, Site> sites;
  std::deque<Group> groups;
  // Two more sites, of all devices, if the program has collectives and their data go another way.
  Computation formalities;
  const Instruction *greeting = nullptr, *farewell = nullptr;

  // Whether any group does, even one with no member here.
  bool crosses_processes = false;
  // Whether such a group is in a loop or a branch, which processes may take differently.
  bool may_diverge = false;
  uint64_t device_set = 0;   // a hash that ignores their order
  uint64_t device_mask = 0;  // a bit for each of this process's ids, modulo 64
  // The processes with which this one shares a group.
  std::vector<Neighbour> neighbours;
};

}  // namespace stretto::comm
