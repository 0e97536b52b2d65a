include(${PROJECT_SOURCE_DIR}/cmake/llvm.cmake)
stretto_library(emit stretto_kernel stretto_llvm)
target_compile_options(stretto_emit PRIVATE -O1)
