// Maps generated ELF objects into memory and links them. They hold only code and constants, and call only the C
// library's memory functions, so this needs no LLVM: stored code runs where nothing can be generated.
#pragma once

#include <string>
#include <unordered_map>
#include <vector>

namespace stretto::cpu {

class LoadedCode {
 public:
  explicit LoadedCode(const std::vector<std::string>& objects);
  LoadedCode(const LoadedCode&) = delete;
  LoadedCode& operator=(const LoadedCode&) = delete;
  ~LoadedCode();

  // Of a global function.
  void* address_of(const std::string& name) const;
  size_t bytes() const { return bytes_; }

 private:
  std::byte* memory_ = nullptr;
  size_t bytes_ = 0;
  std::unordered_map<std::string, void*> functions_;
};

}  // namespace stretto::cpu
