cmake_minimum_required(VERSION 3.22)
include(cmake/toolchain.cmake)
project(stretto VERSION 0.1.0 LANGUAGES C CXX)

option(STRETTO_TESTS "Build the C++ tests" ON)
option(STRETTO_LLVM "Generate code; without it, only stored code runs" ON)

include(cmake/settings.cmake)

# In dependency order: each folder may use only those before it.
foreach(folder base ir import numerics reference cost passes spmd schedule overlap kernel runtime comm comm/network
               cpu cuda tune compiler job calibrate plan cli pjrt)
  if(EXISTS ${PROJECT_SOURCE_DIR}/src/${folder}/CMakeLists.txt)
    add_subdirectory(src/${folder})
  endif()
endforeach()

if(STRETTO_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
