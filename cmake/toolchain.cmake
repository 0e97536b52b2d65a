# Picks the quickest tools that are installed, unless the user has chosen. Included before project().
if(NOT CMAKE_CXX_COMPILER AND NOT DEFINED ENV{CXX})
  find_program(STRETTO_CLANGXX NAMES clang++-19 clang++-20 clang++-21 clang++-22)
  if(STRETTO_CLANGXX)
    set(CMAKE_CXX_COMPILER ${STRETTO_CLANGXX})
  endif()
endif()

find_program(STRETTO_CCACHE ccache)
if(STRETTO_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # The base directory lets checkouts in different places share one cache.
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_BASEDIR=${CMAKE_CURRENT_SOURCE_DIR} ${STRETTO_CCACHE})
endif()

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type")
endif()
