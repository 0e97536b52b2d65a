find_package(nlohmann_json REQUIRED)
stretto_library(import stretto_ir nlohmann_json::nlohmann_json)
