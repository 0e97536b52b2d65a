// For a build that only runs stored code, such as the one that tests another architecture under emulation.
#include "base/error.h"
#include "cpu/generate.h"

namespace stretto::cpu {

std::vector<std::string> generate_objects(const Functions& /*functions*/, Isa /*isa*/, Subnormals /*subnormals*/,
                                          ThreadPool& /*pool*/, size_t /*first*/) {
  fail(ErrorCode::kUnimplemented, "this build of Stretto has no code generator, and the stored code does not fit");
}

}  // namespace stretto::cpu
