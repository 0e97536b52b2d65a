#pragma once

#include "base/error.h"
#include "ir/hlo_parser.h"

namespace stretto {

// The message that reading `text` as m.hlo gives.
inline std::string parse_error(const std::string& text) {
  try {
    parse_hlo(text, "m.hlo");
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

}  // namespace stretto
