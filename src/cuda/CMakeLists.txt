if(STRETTO_LLVM)
  add_subdirectory(codegen)
endif()
