find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
stretto_library(cli stretto_calibrate stretto_cuda_driver stretto_plan stretto_import CLI11::CLI11 nlohmann_json::nlohmann_json)
