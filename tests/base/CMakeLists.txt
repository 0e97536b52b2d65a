stretto_test(base stretto_base)
