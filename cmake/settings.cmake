set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# Contracting a multiply and an add would change bits.
add_compile_options(-ffp-contract=off -fno-math-errno -Wall -Wextra -Wno-sign-compare
                    -Wno-missing-field-initializers -Wno-psabi)

include(${CMAKE_CURRENT_LIST_DIR}/sanitizers.cmake)

include(CheckLinkerFlag)
check_linker_flag(CXX -fuse-ld=lld STRETTO_HAS_LLD)
if(STRETTO_HAS_LLD)
  add_link_options(-fuse-ld=lld)
endif()

find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
# Protocol buffers are read and written field by field, with headers alone.
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)
include_directories(SYSTEM ${PROTOZERO_INCLUDE_DIR})

# Makes stretto_NAME from the sources of the current folder. Further arguments are what it links.
function(stretto_library name)
  file(GLOB sources CONFIGURE_DEPENDS *.cc)
  add_library(stretto_${name} STATIC ${sources})
  target_include_directories(stretto_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(stretto_${name} PUBLIC ${ARGN})
  if(STRETTO_SANITIZE)
    stretto_sanitize_library(${name})
  endif()
endfunction()

# Compiles text files into stretto_NAME, as the function `std::string_view stretto::FUNCTION(std::string_view file_name)`.
# It gives nothing for any other name.
function(stretto_embed name function pattern)
  file(GLOB files CONFIGURE_DEPENDS ${pattern})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${files})
  set(cases "")
  foreach(path ${files})
    file(READ ${path} text)
    get_filename_component(file_name ${path} NAME)
    string(APPEND cases "  if (name == \"${file_name}\") return R\"embedded(${text})embedded\";\n")
  endforeach()
  set(source ${CMAKE_CURRENT_BINARY_DIR}/${function}.cc)
  file(WRITE ${source}.new "#include <string_view>\nnamespace stretto {\n"
       "std::string_view ${function}([[maybe_unused]] std::string_view name) {\n${cases}  return {};\n}\n}\n")
  file(COPY_FILE ${source}.new ${source} ONLY_IF_DIFFERENT)
  target_sources(stretto_${name} PRIVATE ${source})
endfunction()

# Makes the test program NAME_test from the sources of the current folder.
function(stretto_test name)
  file(GLOB sources CONFIGURE_DEPENDS *_test.cc)
  add_executable(${name}_test ${sources})
  target_include_directories(${name}_test PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_compile_options(${name}_test PRIVATE -O0)
  target_link_libraries(${name}_test PRIVATE GTest::gmock GTest::gtest_main ${ARGN})
  add_test(NAME ${name} COMMAND ${name}_test --gtest_brief=1)
endfunction()
