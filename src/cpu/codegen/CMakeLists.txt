if(NOT STRETTO_LLVM)
  add_library(stretto_cpu_codegen STATIC without_llvm.cc)
  target_link_libraries(stretto_cpu_codegen PUBLIC stretto_kernel)
  return()
endif()

include(${PROJECT_SOURCE_DIR}/cmake/llvm.cmake)
add_library(stretto_cpu_codegen STATIC generate.cc loop_emitter.cc nest_emitter.cc reduction_emitter.cc
                                       scalar_emitter.cc value_emitter.cc)
target_link_libraries(stretto_cpu_codegen PUBLIC stretto_kernel stretto_runtime stretto_cpu_library PRIVATE stretto_llvm)
target_compile_options(stretto_cpu_codegen PRIVATE -O1)
