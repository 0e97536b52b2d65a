if(NOT STRETTO_LLVM)
  add_library(stretto_cpu_codegen STATIC without_llvm.cc)
  target_link_libraries(stretto_cpu_codegen PUBLIC stretto_kernel)
  return()
endif()

add_library(stretto_cpu_codegen STATIC generate.cc loop_emitter.cc nest_emitter.cc reduction_emitter.cc)
target_link_libraries(stretto_cpu_codegen PUBLIC stretto_kernel stretto_runtime stretto_cpu_library PRIVATE stretto_emit)
target_compile_options(stretto_cpu_codegen PRIVATE -O1)
