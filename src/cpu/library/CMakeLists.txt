stretto_library(cpu_library stretto_runtime stretto_reference)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  set(instruction_sets neon)
else()
  set(instruction_sets avx2 avx512)
endif()
set(avx2_flags -mavx2 -mfma -mf16c)
set(avx512_flags ${avx2_flags} -mavx512f -mavx512bw -mavx512dq -mavx512vl)

# Each file in kernels/ is compiled once for each instruction set; kernels/target.h has the rules.
file(GLOB kernels CONFIGURE_DEPENDS kernels/*.cc)
foreach(isa ${instruction_sets})
  add_library(stretto_kernels_${isa} OBJECT ${kernels})
  target_link_libraries(stretto_kernels_${isa} PRIVATE stretto_base)
  target_compile_options(stretto_kernels_${isa} PRIVATE -O2 -ftree-vectorize ${${isa}_flags})
  if(STRETTO_SANITIZE)
    # Its bounds checks would keep the standard library's accessors from being inlined.
    target_compile_options(stretto_kernels_${isa} PRIVATE -U_GLIBCXX_ASSERTIONS)
  endif()
  target_sources(stretto_cpu_library PRIVATE $<TARGET_OBJECTS:stretto_kernels_${isa}>)
  add_custom_command(TARGET stretto_cpu_library PRE_LINK COMMAND_EXPAND_LISTS
                     COMMAND sh ${PROJECT_SOURCE_DIR}/cmake/check_kernel_symbols.sh ${CMAKE_NM}
                             $<TARGET_OBJECTS:stretto_kernels_${isa}>)
endforeach()
