add_subdirectory(library)
