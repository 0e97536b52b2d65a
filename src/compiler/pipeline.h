// The way from a verified graph to something that runs.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/flags.h"
#include "cpu/library/machine.h"
#include "runtime/executable.h"

namespace stretto {

// `stored_code` is empty, or the Executable::stored_code() of the same program and flags, which then saves generating
// code. It is ignored if it is for another machine.
std::unique_ptr<Executable> compile(Module module, const Flags& flags, std::string_view stored_code = {});

// For a given machine, which may be another than this one if only the stored code is wanted, or else for the
// interpreter.
std::unique_ptr<Executable> compile_for(const std::optional<cpu::Machine>& machine, Module source, const Flags& flags,
                                        std::string_view stored_code = {});

}  // namespace stretto
