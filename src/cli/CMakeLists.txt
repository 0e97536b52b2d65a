find_package(CLI11 REQUIRED)
stretto_library(cli stretto_compiler stretto_import CLI11::CLI11)
