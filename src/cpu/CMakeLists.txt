add_subdirectory(library)
add_subdirectory(codegen)
stretto_library(cpu stretto_cpu_codegen stretto_cpu_library stretto_kernel)
stretto_embed(cpu shipped_calibration shipped/*.txtpb)
