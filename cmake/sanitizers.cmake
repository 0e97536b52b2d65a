# With STRETTO_SANITIZE=address, builds under ASan and UBSan with libFuzzer's coverage. With thread, under TSan.
set(STRETTO_SANITIZE "" CACHE STRING "address or thread")
if(NOT STRETTO_SANITIZE)
  return()
endif()

if(STRETTO_SANITIZE STREQUAL address)
  # LLVM has none of the type information that vptr reads.
  set(sanitizers -fsanitize=address,undefined -fno-sanitize=vptr -fno-sanitize-recover=all)
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
else()
  set(sanitizers -fsanitize=${STRETTO_SANITIZE})
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O1 -gline-tables-only -fno-omit-frame-pointer")
add_compile_options(${sanitizers})
add_link_options(${sanitizers})

# Coverage of the other libraries would guide no fuzzer, and slows both their build and the tests.
set(fuzzed_libraries base ir import cost passes spmd schedule overlap comm network cpu tune compiler)

function(stretto_cover target)
  if(STRETTO_SANITIZE STREQUAL address)
    target_compile_options(${target} PRIVATE -fsanitize=fuzzer-no-link)
  endif()
endfunction()

function(stretto_sanitize_library name)
  set_target_properties(stretto_${name} PROPERTIES EXCLUDE_FROM_ALL ON)  # unless a test needs it
  if(name IN_LIST fuzzed_libraries)
    stretto_cover(stretto_${name})
  endif()
  if(name STREQUAL base)
    # Tracing the comparisons of an edit distance would take most of the flag fuzzer's time.
    set_source_files_properties(text.cc PROPERTIES COMPILE_OPTIONS -fno-sanitize=fuzzer-no-link
                                SKIP_PRECOMPILE_HEADERS ON)
  endif()
  # These take a third of the time of each file.
  target_precompile_headers(stretto_${name} PRIVATE <algorithm> <cmath> <functional> <map> <memory> <mutex> <numeric>
                            <optional> <set> <span> <string> <unordered_map> <variant> <vector> <fmt/core.h>)
endfunction()
