file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(stretto_pjrt MODULE ${sources})
target_link_libraries(stretto_pjrt PRIVATE stretto_cli stretto_compiler stretto_cuda_driver stretto_import stretto_job)

# One exported symbol keeps Stretto's LLVM apart from jaxlib's. The build id names the build in cache keys.
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(stretto_pjrt PRIVATE LINKER:--version-script=${exports},--no-undefined,--gc-sections,--build-id=sha1)
target_link_options(stretto_pjrt PRIVATE LINKER:--wrap=arc4random)
set_target_properties(stretto_pjrt PROPERTIES LINK_DEPENDS ${exports})

if(SKBUILD)
  install(TARGETS stretto_pjrt LIBRARY DESTINATION stretto)
  # The notices of what is linked or bundled.
  foreach(package libcli11-dev libfmt-dev libnuma1 libprotozero-dev libucx0 libzstd-dev llvm-19-dev nlohmann-json3-dev)
    install(FILES /usr/share/doc/${package}/copyright DESTINATION stretto/notices RENAME ${package}.txt OPTIONAL)
  endforeach()
elseif(STRETTO_SANITIZE)
  set_target_properties(stretto_pjrt PROPERTIES EXCLUDE_FROM_ALL ON)  # Python has no sanitizer's runtime.
elseif(NOT CMAKE_CROSSCOMPILING)
  # Inside the package, so that a checkout works with PYTHONPATH=python.
  set_target_properties(stretto_pjrt PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_SOURCE_DIR}/python/stretto)
endif()
