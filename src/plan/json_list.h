#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include <nlohmann/json.hpp>

namespace stretto::plan {

using Json = nlohmann::ordered_json;

// Of the first `most` values.
template <typename T, typename Convert>
Json list_of(const std::vector<T>& values, const Convert& convert, size_t most = SIZE_MAX) {
  Json list = Json::array();
  for (size_t i = 0; i < std::min(values.size(), most); ++i) list.push_back(convert(values[i]));
  return list;
}

}  // namespace stretto::plan
