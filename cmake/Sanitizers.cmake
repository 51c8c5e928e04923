# A build of its own, with Clang. With the address sanitizer it also has libFuzzer's coverage.

set(BURNISH_SANITIZE "" CACHE STRING "A sanitizer; address brings that of undefined behaviour too")

if(BURNISH_SANITIZE)
  set(CMAKE_CXX_FLAGS_RELEASE "-O1 -gline-tables-only -fno-omit-frame-pointer -fno-sanitize-recover=all")
  add_compile_options(-fsanitize=${BURNISH_SANITIZE})
  add_link_options(-fsanitize=${BURNISH_SANITIZE})
  # Highway then asserts on the indices of lanes, and its library is not linked.
  set_source_files_properties(src/runtime/cpu/simd/narrow.cpp PROPERTIES COMPILE_DEFINITIONS HWY_HEADER_ONLY)
endif()

if(BURNISH_SANITIZE STREQUAL "address")
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
  add_compile_options(-fsanitize=undefined,fuzzer-no-link)
  add_link_options(-fsanitize=undefined)
  # No parser reaches the kernels, and coverage would make their tests slow.
  file(GLOB_RECURSE kernels src/runtime/cpu/*.cpp)
  set_source_files_properties(${kernels} PROPERTIES COMPILE_OPTIONS -fno-sanitize=fuzzer-no-link)
endif()
