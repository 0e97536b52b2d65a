stretto_library(base fmt::fmt Threads::Threads ${CMAKE_DL_LIBS})
set_source_files_properties(version.cc PROPERTIES COMPILE_DEFINITIONS STRETTO_VERSION="${PROJECT_VERSION}")
