#include "cuda/uploaded_literals.h"

namespace stretto::cuda {
namespace {

// Smaller literals are gathered on the host, since each upload waits for the device.
constexpr int64_t kLeastBytesAlone = 64 << 10;

int64_t bytes_of(const Literal& literal) { return literal.data() == nullptr ? 0 : literal.shape().bytes(); }

}  // namespace

UploadedLiterals::UploadedLiterals(Accelerator& device, std::span<const Literal> literals) {
  if (literals.empty()) return;
  int64_t end = 0;
  const auto place = [&](const Literal& literal) {
    const bool is_new = bytes_of(literal) > 0 && offsets_.try_emplace(literal.data(), end).second;
    if (is_new) end += round_up(bytes_of(literal), Block::kAlignment);
    return is_new;
  };
  std::vector<std::byte> gathered;
  for (const Literal& literal : literals) {
    if (bytes_of(literal) >= kLeastBytesAlone || !place(literal)) continue;
    gathered.insert(gathered.end(), literal.data(), literal.data() + bytes_of(literal));
    gathered.resize(end);
  }
  std::vector<const Literal*> large;
  for (const Literal& literal : literals) {
    if (place(literal)) large.push_back(&literal);
  }
  block_ = DeviceBlock(device, std::max<int64_t>(end, 1));
  if (!gathered.empty()) device.upload(block_.data(), gathered.data(), std::ssize(gathered));
  for (const Literal* literal : large) device.upload(address_of(*literal), literal->data(), bytes_of(*literal));
}

std::byte* UploadedLiterals::address_of(const Literal& literal) const {
  return block_.data() + (bytes_of(literal) > 0 ? offsets_.at(literal.data()) : 0);
}

}  // namespace stretto::cuda
