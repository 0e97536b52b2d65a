#include "comm/network/interface.h"

#include <chrono>
#include <cstring>
#include <memory>
#include <thread>
#include <vector>

#include <glob.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <unistd.h>

#include "base/error.h"
#include "base/files.h"
#include "base/integers.h"
#include "base/text.h"

namespace stretto::network {
namespace {

constexpr std::string_view kAdvice = "Name the interface to use with --stretto_network_interface.";

struct Listed : Interface {
  bool is_running;
};

std::string numeric_address(const sockaddr* address) {
  char text[NI_MAXHOST] = "";
  const socklen_t size = address->sa_family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6);
  getnameinfo(address, size, text, sizeof text, nullptr, 0, NI_NUMERICHOST);
  return text;
}

// One entry for each address.
std::vector<Listed> list_interfaces() {
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) fail(ErrorCode::kUnavailable, "cannot list network interfaces: {}", strerror(errno));
  const std::unique_ptr<ifaddrs, decltype(&freeifaddrs)> owner(first, freeifaddrs);
  std::vector<Listed> listed;
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    const int family = entry->ifa_addr == nullptr ? AF_UNSPEC : entry->ifa_addr->sa_family;
    if (family != AF_INET && family != AF_INET6) continue;
    const std::string name(split(entry->ifa_name, ':')[0]);  // eth0:1 is a second address of eth0
    listed.push_back({{name, numeric_address(entry->ifa_addr), (entry->ifa_flags & IFF_LOOPBACK) != 0},
                      (entry->ifa_flags & IFF_RUNNING) != 0});
  }
  return listed;
}

// Of host, host:port, [address]:port or a bare IPv6 address, perhaps after gRPC's dns:///.
std::string host_of(std::string_view text) {
  text.remove_prefix(text.rfind('/') + 1);
  if (text.starts_with('[')) return std::string(text.substr(1, text.find(']') - 1));
  return std::string(text.find(':') == text.rfind(':') ? text.substr(0, text.find(':')) : text);
}

// Connecting a datagram socket only looks the route up. Empty if there is none.
std::string source_address(const addrinfo& destination) {
  const int descriptor = socket(destination.ai_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
  if (descriptor < 0) return {};
  sockaddr_storage storage = {};
  auto* source = reinterpret_cast<sockaddr*>(&storage);
  socklen_t size = sizeof storage;
  const bool routed = connect(descriptor, destination.ai_addr, destination.ai_addrlen) == 0 &&
                      getsockname(descriptor, source, &size) == 0;
  close(descriptor);
  return routed ? numeric_address(source) : "";
}

}  // namespace

Interface interface_toward(std::string_view destination) {
  const std::string host = host_of(destination);
  const addrinfo hints = {.ai_socktype = SOCK_DGRAM};
  addrinfo* first = nullptr;
  if (const int error = getaddrinfo(host.c_str(), "9", &hints, &first)) {
    fail(ErrorCode::kUnavailable, "cannot resolve '{}': {}. {}", host, gai_strerror(error), kAdvice);
  }
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner(first, freeaddrinfo);
  const std::vector<Listed> interfaces = list_interfaces();
  for (const addrinfo* entry = first; entry != nullptr; entry = entry->ai_next) {
    const auto found = std::ranges::find(interfaces, source_address(*entry), &Listed::address);
    if (found != interfaces.end()) return *found;
  }
  fail(ErrorCode::kUnavailable, "no network interface reaches '{}'. {}", host, kAdvice);
}

Interface interface_named(std::string_view name) {
  std::vector<std::string> names;
  for (const Listed& interface : list_interfaces()) {
    if (interface.name == name) return interface;
    if (!contains(names, interface.name)) names.push_back(interface.name);
  }
  fail(ErrorCode::kInvalidArgument, "--stretto_network_interface: no interface '{}' has an address. These do: {}", name,
       join(names, ", "));
}

void wait_until_running(const Interface& interface) {
  constexpr int kTries = 100;
  for (int i = 0; i < kTries; ++i) {
    for (const Listed& listed : list_interfaces()) {
      if (listed.name == interface.name && listed.is_running) return;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
  fail(ErrorCode::kUnavailable, "the network interface {} is down", interface.name);
}

std::string rdma_port_of(const Interface& interface) {
  const std::string folder = "/sys/class/net/" + interface.name;
  glob_t matches = {};
  glob((folder + "/device/infiniband/*").c_str(), 0, nullptr, &matches);
  const std::string path = matches.gl_pathc > 0 ? matches.gl_pathv[0] : "";
  globfree(&matches);
  if (path.empty()) return {};
  return fmt::format("{}:{}", split(path, '/').back(), std::stoi(read_file(folder + "/dev_port")) + 1);
}

}  // namespace stretto::network
