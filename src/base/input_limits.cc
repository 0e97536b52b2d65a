#include "base/input_limits.h"

#include "base/error.h"

namespace stretto {

void Limit::refuse() const { throw Error(ErrorCode::kResourceExhausted, complaint()); }

std::string Limit::complaint() const {
  return fmt::format("expected no more than {} {}, which is Stretto's limit", most, things);
}

}  // namespace stretto
