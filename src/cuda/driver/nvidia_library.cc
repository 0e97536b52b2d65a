#include "cuda/driver/nvidia_library.h"

#include <cstdlib>

#include "base/files.h"

namespace stretto::cuda {
namespace {

std::vector<std::string> other_folders() {
  std::vector<std::string> folders;
  // CUDA 12's packages have a folder each, and CUDA 13's share one.
  if (const std::string packages = library_directory() + "/../nvidia/"; is_directory(packages)) {
    for (const std::string& package : list_directory(packages)) folders.push_back(packages + package + "/lib/");
  }
  if (const char* toolkit = std::getenv("CUDA_HOME")) folders.push_back(std::string(toolkit) + "/lib64/");
  folders.emplace_back("/usr/local/cuda/lib64/");
  return folders;
}

}  // namespace

SharedLibrary open_nvidia_library(std::initializer_list<const char*> sonames) {
  for (const char* soname : sonames) {
    if (SharedLibrary library = SharedLibrary::already_loaded(soname)) return library;
  }
  std::vector<std::string> folders = other_folders();
  folders.insert(folders.begin(), "");
  for (const std::string& folder : folders) {
    for (const char* soname : sonames) {
      if (SharedLibrary library = SharedLibrary::open(folder + soname)) return library;
    }
  }
  return SharedLibrary::open(*sonames.begin());
}

}  // namespace stretto::cuda
