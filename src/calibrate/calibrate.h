// `stretto calibrate`: measures this machine, or a job's network, and stores what the cost model needs.
#pragma once

#include <memory>
#include <string>

#include "base/flags.h"
#include "comm/fabric.h"

namespace stretto::calibrate {

struct Options {
  bool quick = false;
  bool gemms = false, collectives = false;
  std::shared_ptr<Fabric> network;  // if it is to be measured; every process of its job then calibrates
  std::string directory;            // empty for the one that compiles look in
  std::string export_file;          // if any, it gets the whole description, tables included
};

// What is not measured keeps its stored value. Each part is stored as soon as it is done.
void calibrate(const Options& options, const Flags& flags);

}  // namespace stretto::calibrate
