if(STRETTO_LLVM)
  add_subdirectory(codegen)
  add_subdirectory(libraries)
endif()
