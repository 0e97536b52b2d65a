stretto_test(routines stretto_cpu_library stretto_passes)
target_sources(routines_test PRIVATE trial.cc)
