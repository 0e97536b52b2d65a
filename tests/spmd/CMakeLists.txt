stretto_test(spmd stretto_spmd random_support)
