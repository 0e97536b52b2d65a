find_package(nlohmann_json REQUIRED)
stretto_library(plan stretto_compiler nlohmann_json::nlohmann_json)
stretto_embed(plan page_file page/*)
