# Doubles of NVIDIA's driver and libraries, one in each folder. The target test_gpu builds them all into this one.
add_custom_target(test_gpu)
set(test_gpu_folder ${CMAKE_CURRENT_BINARY_DIR})

# Makes test_NAME, the file libNAME.so.VERSION, from the sources of the current folder. Further arguments are what it
# links. It exports only what is marked STRETTO_TEST_GPU_EXPORT.
function(stretto_test_gpu_library name version)
  file(GLOB sources CONFIGURE_DEPENDS *.cc)
  add_library(test_${name} SHARED ${sources})
  set_target_properties(test_${name} PROPERTIES OUTPUT_NAME ${name} SUFFIX .so.${version}
                        LIBRARY_OUTPUT_DIRECTORY ${test_gpu_folder} BUILD_RPATH_USE_ORIGIN ON)
  target_include_directories(test_${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(test_${name} PRIVATE stretto_base ${ARGN})
  target_link_options(test_${name} PRIVATE LINKER:--exclude-libs=ALL,-Bsymbolic)
  if(NOT STRETTO_SANITIZE) # whose runtime is in the program
    target_link_options(test_${name} PRIVATE LINKER:--no-undefined)
  endif()
  if(NOT name STREQUAL cuda)
    target_link_libraries(test_${name} PRIVATE test_cuda)
  endif()
  add_dependencies(test_gpu test_${name})
  set_property(TARGET test_gpu APPEND PROPERTY LIBRARIES ${test_gpu_folder}/lib${name}.so.${version})
endfunction()

file(GLOB doubles CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(double ${doubles})
  get_filename_component(folder ${double} DIRECTORY)
  add_subdirectory(${folder})
endforeach()

add_library(on_test_gpu OBJECT choice.cc)
target_include_directories(on_test_gpu PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(on_test_gpu PUBLIC stretto_base ${CMAKE_DL_LIBS})
target_compile_definitions(on_test_gpu PRIVATE
                           STRETTO_TEST_GPU_LIBRARIES="$<JOIN:$<TARGET_PROPERTY:test_gpu,LIBRARIES>,:>")
