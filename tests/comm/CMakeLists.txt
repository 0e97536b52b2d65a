add_library(pretend_job STATIC job.cc memory_network.cc random_collectives.cc)
target_include_directories(pretend_job PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_compile_options(pretend_job PRIVATE -O0)
target_link_libraries(pretend_job PUBLIC stretto_comm)

stretto_test(comm pretend_job)
