stretto_test(import stretto_import)
target_compile_definitions(import_test PRIVATE SAMPLE_PATH="${CMAKE_CURRENT_SOURCE_DIR}/sample.mlirbc")
