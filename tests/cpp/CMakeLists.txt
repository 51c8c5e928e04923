find_package(GTest CONFIG QUIET)
if(NOT TARGET GTest::gtest_main)
  # conda-forge's later builds need a newer libstdc++ than GCC 12's.
  fetch_packages("${CMAKE_BINARY_DIR}/test-deps" "gtest 1.14.*")
  include("${CMAKE_BINARY_DIR}/test-deps/lib/cmake/GTest/GTestConfig.cmake")
endif()

add_library(burnish_test_support INTERFACE)
target_include_directories(burnish_test_support INTERFACE .)
target_link_libraries(burnish_test_support INTERFACE GTest::gtest_main $<TARGET_NAME_IF_EXISTS:GTest::gmock>)

# One executable for each folder here, linked to the layer of the same name.
file(GLOB folders CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *)
foreach(layer IN LISTS folders)
  file(GLOB sources CONFIGURE_DEPENDS ${layer}/*.cpp)
  if(sources AND TARGET burnish_${layer})
    add_executable(${layer}_test ${sources})
    # Tests spend their time in the libraries, and compile three times as fast unoptimized.
    target_compile_options(${layer}_test PRIVATE -O0)
    target_link_libraries(${layer}_test PRIVATE burnish_${layer} burnish_test_support)
    add_test(NAME ${layer} COMMAND ${layer}_test --gtest_brief=1)
  endif()
endforeach()
