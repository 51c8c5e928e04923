find_package(GTest CONFIG QUIET)
if(NOT TARGET GTest::gtest_main)
  # conda-forge's later builds need a newer libstdc++ than GCC 12's.
  fetch_packages("${CMAKE_BINARY_DIR}/test-deps" "gtest 1.14.*")
  include("${CMAKE_BINARY_DIR}/test-deps/lib/cmake/GTest/GTestConfig.cmake")
endif()

add_library(burnish_test_support INTERFACE)
target_include_directories(burnish_test_support INTERFACE .)
target_link_libraries(burnish_test_support INTERFACE GTest::gtest_main $<TARGET_NAME_IF_EXISTS:GTest::gmock>)

add_precompiled_headers(test_headers gtest/gtest.h)
target_link_libraries(test_headers PRIVATE burnish_test_support)
# As CMake compiles an executable's sources.
set_target_properties(test_headers PROPERTIES POSITION_INDEPENDENT_CODE OFF)
target_compile_options(test_headers PRIVATE -O0 -fPIE)

function(add_suite name library)
  add_executable(${name}_test ${ARGN})
  # Tests spend their time in the libraries, and compile three times as fast unoptimized.
  target_compile_options(${name}_test PRIVATE -O0)
  target_link_libraries(${name}_test PRIVATE ${library} burnish_test_support)
  use_precompiled_headers(${name}_test test_headers)
  add_test(NAME ${name} COMMAND ${name}_test --gtest_brief=1)
endfunction()

# One executable for each folder here, linked to the layer of the same name.
file(GLOB folders CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *)
foreach(layer IN LISTS folders)
  file(GLOB sources CONFIGURE_DEPENDS ${layer}/*.cpp)
  if(sources AND TARGET burnish_${layer})
    add_suite(${layer} burnish_${layer} ${sources})
  endif()
endforeach()

if(BURNISH_SANITIZE)
  set_source_files_properties(compiler/allocations.cpp PROPERTIES COMPILE_DEFINITIONS BURNISH_TEST_SANITIZED)
endif()

# The GPU engine spans several layers.
file(GLOB sources CONFIGURE_DEPENDS gpu/*.cpp)
add_suite(gpu burnish_measure ${sources} compiler/graph_generator.cpp)
target_compile_definitions(gpu_test PRIVATE BURNISH_TEST_COMPILER="${CMAKE_CXX_COMPILER}"
                                            BURNISH_TEST_KERNELS="${PROJECT_SOURCE_DIR}/src/runtime/gpu/kernels"
                                            BURNISH_TEST_MODEL_DIALECT="${CMAKE_CURRENT_SOURCE_DIR}/gpu/dialect_model.cl")

add_library(fuzz_targets STATIC fuzz/targets.cpp)
target_include_directories(fuzz_targets PUBLIC .)
target_link_libraries(fuzz_targets PUBLIC burnish_flows)
add_suite(fuzz fuzz_targets fuzz/findings_test.cpp)
target_compile_definitions(fuzz_test PRIVATE BURNISH_TEST_FINDINGS="${CMAKE_CURRENT_SOURCE_DIR}/fuzz/findings")
add_library(fuzzer_main OBJECT fuzz/main.cpp)
target_link_libraries(fuzzer_main PUBLIC fuzz_targets)
if(BURNISH_SANITIZE STREQUAL "address")
  add_executable(fuzzer)
  target_link_libraries(fuzzer PRIVATE fuzzer_main)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
endif()

# Tests that run ONNX files use the library in the Python environment's onnxruntime package, and skip without it.
file(GLOB ort_library "${Python_SITEARCH}/onnxruntime/capi/libonnxruntime.so*")
add_executable(test_worker support/worker_main.cpp)
target_link_libraries(test_worker PRIVATE burnish_runners)
add_dependencies(runners_test test_worker)
target_compile_definitions(runners_test PRIVATE BURNISH_TEST_ORT_LIBRARY="${ort_library}"
                                                BURNISH_TEST_WORKER="$<TARGET_FILE:test_worker>")
target_compile_definitions(targets_test PRIVATE BURNISH_TEST_ORT_LIBRARY="${ort_library}")
target_link_libraries(targets_test PRIVATE burnish_runners)
set_source_files_properties(targets/tables_test.cpp PROPERTIES COMPILE_DEFINITIONS
                            BURNISH_TEST_MANUAL="${PROJECT_SOURCE_DIR}/docs/targets.md")

set_source_files_properties(workflow/manual_test.cpp PROPERTIES COMPILE_DEFINITIONS
  "BURNISH_TEST_PAGE=\"${PROJECT_SOURCE_DIR}/docs/supported.md\";BURNISH_TEST_NEW_PAGE=\"${CMAKE_BINARY_DIR}/supported.md\"")

# Python's tests choose it with BURNISH_ORT_LIBRARY.
add_library(mock_onnxruntime MODULE support/mock_runtime/api.cpp support/mock_runtime/device.cpp)
target_compile_options(mock_onnxruntime PRIVATE -O0)
target_link_libraries(mock_onnxruntime PRIVATE burnish_targets burnish_formats)
