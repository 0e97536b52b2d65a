# UCX is loaded at run time, and only by a job of several processes, so nothing links it.
find_path(UCX_INCLUDE_DIR ucp/api/ucp.h REQUIRED)
stretto_library(network stretto_runtime)
target_include_directories(stretto_network SYSTEM PRIVATE ${UCX_INCLUDE_DIR})

if(SKBUILD)
  # Installs a library's file under the name by which others ask for it, if the system has it.
  function(bundle name folder destination)
    find_file(path ${name} HINTS ${folder} NO_CACHE)
    if(path)
      file(REAL_PATH ${path} path)
      install(FILES ${path} DESTINATION ${destination} RENAME ${name})
    endif()
  endfunction()

  find_library(UCX_LIBRARY ucp REQUIRED)
  get_filename_component(folder ${UCX_LIBRARY} DIRECTORY)
  foreach(name libnuma.so.1 libucm.so.0 libucs.so.0 libuct.so.0 libucp.so.0)
    bundle(${name} ${folder} stretto/ucx)
  endforeach()
  # UCX looks for modules in ucx/ beside itself. This one loads where the host has libibverbs.
  bundle(libuct_ib.so.0 ${folder}/ucx stretto/ucx/ucx)
endif()
