// What each process of a job says about itself at start-up, and what all conclude from that.
#pragma once

#include <span>

#include "base/flags.h"
#include "base/text_proto.h"
#include "comm/network/interface.h"
#include "cpu/library/machine.h"

namespace stretto::job {

struct Member {
  std::string host;
  int64_t devices = 1;
  network::Interface interface;
  // Its threads and memory are the process's share of a machine that it may have in common with others.
  cpu::Machine machine;
  int64_t memory_bytes = 0;
  std::string boot_id;    // equal on one machine, in whatever containers
  bool measures = false;  // its flags allow timing
};

void describe_this_process(const Flags& flags, const network::Interface& interface, TextProto& record);

// Throws FAILED_PRECONDITION, naming the difference, if the processes differ in version, or in a flag that shapes
// messages or programs.
std::vector<Member> read_members(std::span<const TextProto> records);

}  // namespace stretto::job
