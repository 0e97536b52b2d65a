file(GLOB sources CONFIGURE_DEPENDS *.cc)
list(FILTER sources EXCLUDE REGEX "(_test|/main)\\.cc$")
add_library(random_support STATIC ${sources} ../comm/memory_network.cc)
target_include_directories(random_support PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_compile_options(random_support PUBLIC -O0)
target_link_libraries(random_support PUBLIC stretto_compiler stretto_reference)

add_executable(random_programs main.cc)
target_link_libraries(random_programs PRIVATE random_support)

stretto_test(random random_support)
