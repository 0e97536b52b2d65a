stretto_test(runtime stretto_runtime)
