# Third-party C++ libraries. An installed copy is preferred; the rest come from conda-forge into the build folder.
# All are used through their headers alone, so nothing of conda's is needed at run time.

include(${CMAKE_CURRENT_LIST_DIR}/FetchPackages.cmake)

set(fetched_prefix "${CMAKE_BINARY_DIR}/deps")
set(missing_specs "")
add_library(burnish_headers INTERFACE)

# Adds the include folders of an installed CMake package, or notes `spec` as missing.
macro(use_package package version target spec)
  find_package(${package} ${version} CONFIG QUIET)
  if(TARGET ${target})
    target_include_directories(burnish_headers SYSTEM INTERFACE
                               $<TARGET_PROPERTY:${target},INTERFACE_INCLUDE_DIRECTORIES>)
  else()
    list(APPEND missing_specs "${spec}")
  endif()
endmacro()

# The same for a library that is commonly installed with no CMake package.
macro(use_header header spec)
  string(MAKE_C_IDENTIFIER "BURNISH_${header}_DIR" folder)
  find_path(${folder} ${header} PATH_SUFFIXES onnxruntime)
  if(${folder})
    target_include_directories(burnish_headers SYSTEM INTERFACE "${${folder}}")
  else()
    list(APPEND missing_specs "${spec}")
  endif()
endmacro()

use_package(hwy 1.3 hwy::hwy "libhwy >=1.3,<2")
use_package(nlohmann_json 3.11 nlohmann_json::nlohmann_json "nlohmann_json >=3.11,<4")
use_package(CLI11 2.4 CLI11::CLI11 "cli11 >=2.4,<3")
use_package(fmt 11 fmt::fmt "fmt >=11,<13")
use_package(inja 3.4 pantor::inja "inja >=3.4,<4")
use_header(xxhash.h "xxhash >=0.8,<0.9")
use_header(zlib.h "zlib >=1.2,<2")
# The oldest supported ONNX Runtime, so that no newer call can be used by accident.
use_header(onnxruntime_c_api.h "onnxruntime-cpp 1.20.* *cpu*")

if(missing_specs)
  fetch_packages("${fetched_prefix}" ${missing_specs})
  target_include_directories(burnish_headers SYSTEM BEFORE INTERFACE "${fetched_prefix}/include"
                             "${fetched_prefix}/include/onnxruntime"
                             "${fetched_prefix}/include/onnxruntime/core/session")
endif()

find_package(Threads REQUIRED)
