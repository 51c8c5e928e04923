# Parsing the standard library is a quarter of the build. clang-tidy reads a changed source without these, and so
# still finds a missing include.

set(standard_headers algorithm array bit chrono cmath filesystem functional map memory numeric optional ranges set
    span string unordered_map variant vector)

# A target that only precompiles the standard headers and any others given. Its users need its compile options.
function(add_precompiled_headers name)
  set(source "${CMAKE_BINARY_DIR}/${name}.cpp")
  file(CONFIGURE OUTPUT "${source}" CONTENT "")
  add_library(${name} OBJECT EXCLUDE_FROM_ALL "${source}")
  target_link_libraries(${name} PRIVATE burnish_options)
  set(headers ${standard_headers} ${ARGN})
  list(TRANSFORM headers REPLACE ".+" "<\\0>")
  target_precompile_headers(${name} PRIVATE ${headers})
endfunction()

function(use_precompiled_headers target name)
  # Clang refuses them where a source has options of its own.
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    target_precompile_headers(${target} REUSE_FROM ${name})
    # For ccache.
    target_compile_options(${target} PRIVATE -fpch-preprocess)
  endif()
endfunction()
