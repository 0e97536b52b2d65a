stretto_test(contractions stretto_cpu_library stretto_reference)

# Every machine's tiles, built for this one.
target_sources(contractions_test PRIVATE harness.cc foreign_tiles.cc bf16_model.cc)
set_source_files_properties(bf16_model.cc PROPERTIES COMPILE_OPTIONS -O2)
if(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  set_source_files_properties(foreign_tiles.cc PROPERTIES COMPILE_OPTIONS "-mavx2;-mfma")
endif()
