// Exchanges that measure a job's network, for which the caller waits.
#pragma once

#include "comm/transport.h"

namespace stretto::network {

// Every process calls it, and it returns when all have.
double largest_of_all(Transport& transport, double value);

struct LinkMeasurement {
  double round_trip_seconds = 0;
  double bytes_per_second = 0;       // each way, while both are busy
  double core_seconds_per_byte = 0;  // to send a byte and receive another
};

// Two processes call it, each naming the other. It takes about a tenth of a second.
LinkMeasurement probe_link(Transport& transport, int peer);

}  // namespace stretto::network
