#include "cuda/test_gpu/driver/settings.h"

#include <cstdlib>

namespace stretto::test_gpu {

Settings settings_from_environment() {
  const auto variable = [](const char* name) { return std::getenv(("STRETTO_TEST_GPU_" + std::string(name)).c_str()); };
  Settings settings;
  for (const auto& [name, number] : {std::pair("COUNT", &settings.count),
                                     {"ARCHITECTURE", &settings.architecture},
                                     {"MEMORY", &settings.memory},
                                     {"VERSION", &settings.version},
                                     {"PEERS", &settings.peers},
                                     {"SEED", &settings.seed},
                                     {"RACES", &settings.races},
                                     {"PATIENCE", &settings.patience}}) {
    if (const char* text = variable(name)) *number = std::stoll(text);
  }
  if (const char* text = variable("FAIL")) settings.fail = text;
  return settings;
}

}  // namespace stretto::test_gpu
