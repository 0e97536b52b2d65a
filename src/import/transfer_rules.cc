// Sends and receives. Those of the host stay as they are. Between devices, each receive and the earliest unmatched send
// with its pairs become one collective-permute.
#include "base/error.h"
#include "import/device_groups.h"
#include "import/rules.h"

namespace stretto::bytecode {
namespace {

Values with_host(Site& site, Opcode opcode) {
  return site.results(
      site.make(opcode, Shape::of_results(site.shapes), site.operands, Channel{site.integer("channel_id")}));
}

Groups sorted_pairs(const Site& site) {
  Groups pairs = CollectiveSettings(site).pairs();
  std::sort(pairs.begin(), pairs.end());
  return pairs;
}

Values send(Site& site) {
  if (site.integer("is_host_transfer") != 0) return with_host(site, Opcode::kSend);
  Value token = site.operand(site.operands.size() - 1);
  site.translator.unmatched().sends.emplace_back(sorted_pairs(site),
                                                 Values(site.operands.begin(), site.operands.end() - 1));
  return {token};
}

Values receive(Site& site) {
  if (site.integer("is_host_transfer") != 0) return with_host(site, Opcode::kRecv);
  const Groups pairs = sorted_pairs(site);
  auto& sends = site.translator.unmatched().sends;
  const auto sent = std::find_if(sends.begin(), sends.end(), [&](const auto& other) { return other.first == pairs; });
  if (sent == sends.end()) {
    fail(ErrorCode::kUnimplemented, "a receive must come after a send with the same pairs, in the same loop or branch");
  }
  Values results;
  for (Value data : sent->second) results.push_back(permute(site, data, pairs));
  sends.erase(sent);
  return joined(std::move(results), {site.operand(0)});
}

constexpr NamedRule kTransferRules[] = {{"recv", receive}, {"send", send}};

}  // namespace

std::span<const NamedRule> transfer_rules() { return kTransferRules; }

}  // namespace stretto::bytecode
