// Compares a table of Stretto's declarations with NVIDIA's. Include Stretto's header first, and NVIDIA's after it.
#pragma once

#include <cstddef>
#include <string_view>
#include <type_traits>

#include <gtest/gtest.h>

namespace stretto::cuda::abi {

// Specialised by STRETTO_SAME_TYPE for each enum and struct that Stretto declares under a name of its own.
template <typename Ours, typename Theirs>
inline constexpr bool kStandsFor = std::is_same_v<Ours, Theirs>;

template <typename Ours, typename Theirs>
struct Same : std::bool_constant<kStandsFor<std::remove_const_t<Ours>, std::remove_const_t<Theirs>> &&
                                 std::is_const_v<Ours> == std::is_const_v<Theirs>> {};
template <typename Ours, typename Theirs>
struct Same<Ours*, Theirs*> : Same<Ours, Theirs> {};
template <typename Ours, typename Theirs>
struct Same<Ours* const, Theirs* const> : Same<Ours, Theirs> {};
template <typename Ours, typename Theirs, size_t N>
struct Same<Ours[N], Theirs[N]> : Same<Ours, Theirs> {};
template <typename Ours, typename... OurParameters, typename Theirs, typename... TheirParameters>
  requires(sizeof...(OurParameters) == sizeof...(TheirParameters))
struct Same<Ours(OurParameters...), Theirs(TheirParameters...)>
    : std::conjunction<Same<Ours, Theirs>, Same<OurParameters, TheirParameters>...> {};

}  // namespace stretto::cuda::abi

// At the top level of a file.
#define STRETTO_SAME_TYPE(ours, theirs)                                              \
  static_assert(sizeof(ours) == sizeof(theirs) && alignof(ours) == alignof(theirs)); \
  template <>                                                                        \
  inline constexpr bool stretto::cuda::abi::kStandsFor<ours, theirs> = true

#define STRETTO_SAME_VALUE(ours, theirs) static_assert(static_cast<long long>(ours) == static_cast<long long>(theirs))

#define STRETTO_SAME_FIELD(ours, our_field, theirs, their_field)                                              \
  static_assert(offsetof(ours, our_field) == offsetof(theirs, their_field) &&                                 \
                (stretto::cuda::abi::Same<decltype(ours::our_field), decltype(theirs::their_field)>::value || \
                 (std::is_enum_v<decltype(theirs::their_field)> &&                                            \
                  sizeof(decltype(ours::our_field)) == sizeof(decltype(theirs::their_field)))))

// The X of a table.
#define STRETTO_SAME_FUNCTION(symbol, ...) \
  static_assert(stretto::cuda::abi::Same<__VA_ARGS__, decltype(::symbol)>::value, #symbol " differs");

// The X of a table, in a list of Symbols. A header may send a name to a later version of its function.
#define STRETTO_SYMBOL(symbol, ...) {#symbol, STRETTO_SPELLED(symbol)},
#define STRETTO_SPELLED(symbol) #symbol

namespace stretto::cuda::abi {

struct Symbol {
  std::string_view in_table, in_header;
};

}  // namespace stretto::cuda::abi
