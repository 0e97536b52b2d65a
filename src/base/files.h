// Whole files. A failure throws an error that names the path and the cause.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/input_limits.h"

namespace stretto {

std::string read_file(const std::string& path, const Limit& limit = limits::kFileBytes);
void write_file(const std::string& path, std::string_view contents);
// No reader ever sees a part of the new contents, and a failure leaves the old ones. They are first written beside
// the file, or in `temporary_directory`, which must be on the same file system.
void replace_file(const std::string& path, std::string_view contents, const std::string& temporary_directory = {});
// Makes the directory and its parents, unless they exist.
void make_directories(const std::string& path);
// The same, and fails unless files can be made in it.
void make_writable_directory(const std::string& path);
bool is_directory(const std::string& path);
// The names in it, sorted.
std::vector<std::string> list_directory(const std::string& path);

// Where the library or program that holds this code is, and with it the files that the package ships.
std::string library_directory();

}  // namespace stretto
