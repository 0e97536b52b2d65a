// Which of this host's network interfaces a job uses.
#pragma once

#include <string>
#include <string_view>

namespace stretto::network {

struct Interface {
  std::string name;
  std::string address;  // numeric
  bool is_loopback = false;
};

// The one that the routing table picks for a host name or an address, with or without a port. It sends nothing.
Interface interface_toward(std::string_view destination);
// Throws INVALID_ARGUMENT, listing those that there are, if none of that name has an address.
Interface interface_named(std::string_view name);

// An interface has its address up to a second before it has a carrier, and until then UCX does not see it.
void wait_until_running(const Interface& interface);

// UCX's name for the RDMA port of the same adapter, as in mlx5_0:1. Empty if it has none.
std::string rdma_port_of(const Interface& interface);

}  // namespace stretto::network
