// protozero's reader, which must be included only from here. As shipped it aborts the process on a field of another
// wire type than expected. This one throws, as it does for other damage.
#pragma once

#include <protozero/config.hpp>
#include <protozero/exception.hpp>
#include <protozero/iterators.hpp>

namespace stretto {

struct UnexpectedWireType final : protozero::exception {
  const char* what() const noexcept override { return "a field has the wrong wire type"; }
};

}  // namespace stretto

#pragma push_macro("protozero_assert")
#undef protozero_assert
// NOLINTNEXTLINE(readability-identifier-naming)
#define protozero_assert(condition) ((condition) ? void() : throw stretto::UnexpectedWireType())
#include <protozero/pbf_reader.hpp>
#pragma pop_macro("protozero_assert")
