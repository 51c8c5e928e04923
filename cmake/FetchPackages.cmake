# Installs the conda-forge packages that the further arguments specify into `prefix`, unless they are there already.
function(fetch_packages prefix)
  set(stamp "${prefix}/specs.txt")
  if(EXISTS "${stamp}")
    file(READ "${stamp}" fetched_specs)
    if(fetched_specs STREQUAL "${ARGN}")
      return()
    endif()
  endif()
  # What `make headers` left, for a machine with no network.
  cmake_path(GET prefix FILENAME name)
  if(EXISTS "${PROJECT_SOURCE_DIR}/.headers/${name}")
    file(COPY "${PROJECT_SOURCE_DIR}/.headers/${name}/" DESTINATION "${prefix}")
    return()
  endif()
  message(STATUS "Fetching from conda-forge: ${ARGN}")
  execute_process(COMMAND "${Python_EXECUTABLE}" "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/fetch_packages.py" "${prefix}"
                          ${ARGN} RESULT_VARIABLE fetch_failed)
  if(fetch_failed)
    message(FATAL_ERROR "Could not fetch ${ARGN} from conda-forge. Install these libraries, or install "
                        "py-rattler for ${Python_EXECUTABLE} and check the network.")
  endif()
  file(WRITE "${stamp}" "${ARGN}")
endfunction()
