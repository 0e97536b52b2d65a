// The first messages of a job.
#pragma once

#include "comm/transport.h"

namespace stretto::network {

// Returns when every peer has been heard from, and throws if one cannot be reached.
void greet_peers(Transport& transport);

struct LinkMeasurement {
  double round_trip_seconds = 0;
  double bytes_per_second = 0;       // each way, while both are busy
  double core_seconds_per_byte = 0;  // to send a byte and receive another
};

// Two processes call it, each naming the other. It takes about a tenth of a second.
LinkMeasurement probe_link(Transport& transport, int peer);

}  // namespace stretto::network
