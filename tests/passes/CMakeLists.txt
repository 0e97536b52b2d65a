stretto_test(passes stretto_passes random_support)
target_sources(passes_test PRIVATE rewrites.cc)
