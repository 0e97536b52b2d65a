stretto_library(kernel stretto_cost stretto_passes)
if(STRETTO_LLVM)
  add_subdirectory(emit)
endif()
