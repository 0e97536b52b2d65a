#include "pjrt/abi.h"

#include "base/integers.h"

namespace stretto::pjrt {
namespace {

using enum ElementType;

// From number 1 on.
constexpr ElementType kTypes[] = {
    kPred, kS8,  kS16,   kS32, kS64,  kU8,     kU16,      kU32,           kU64,        kF16,
    kF32,  kF64, kBF16,  kC64, kC128, kF8E5M2, kF8E4M3FN, kF8E4M3B11FNUZ, kF8E5M2FNUZ, kF8E4M3FNUZ,
    kS4,   kU4,  kToken, kS2,  kU2,   kF8E4M3, kF8E3M4,   kF8E8M0FNU,     kF4E2M1FN};

}  // namespace

ElementType element_type_of(int pjrt_number) {
  if (pjrt_number < 1 || pjrt_number > std::ssize(kTypes)) {
    fail(ErrorCode::kUnimplemented, "Stretto has no 1-bit integers or 6-bit floats (PJRT's type {})", pjrt_number);
  }
  return kTypes[pjrt_number - 1];
}

int pjrt_number_of(ElementType type) { return static_cast<int>(position_of(std::span(kTypes), type)) + 1; }

}  // namespace stretto::pjrt
