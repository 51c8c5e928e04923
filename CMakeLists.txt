cmake_minimum_required(VERSION 3.25)

file(STRINGS pyproject.toml version_line REGEX "^version = " LIMIT_COUNT 1)
string(REGEX MATCH "[0-9.]+" version "${version_line}")
project(burnish VERSION ${version} LANGUAGES CXX)

option(BURNISH_PYTHON "Build the Python extension" ON)
option(BURNISH_TESTS "Build the C++ tests" OFF)
option(BURNISH_WERROR "Treat warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
# Kernels are unrolled by hand, so -O3 would only lengthen the build.
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

find_program(CCACHE_PROGRAM ccache)
if(CCACHE_PROGRAM AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # Relative paths let every checkout share one cache. Precompiled headers need the sloppiness.
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR}
      CCACHE_SLOPPINESS=pch_defines,time_macros ${CCACHE_PROGRAM})
endif()

if(BURNISH_PYTHON)
  find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
else()
  find_package(Python 3.10 REQUIRED COMPONENTS Interpreter)
endif()
include(cmake/Dependencies.cmake)
include(cmake/PrecompiledHeaders.cmake)
include(cmake/Sanitizers.cmake)

add_library(burnish_options INTERFACE)
target_include_directories(burnish_options INTERFACE src)
target_compile_options(burnish_options INTERFACE -Wall -Wextra -Wno-missing-field-initializers
                       # GCC 12 reports these falsely inside std::string and std::vector.
                       $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict -Wno-maybe-uninitialized>
                       $<$<BOOL:${BURNISH_WERROR}>:-Werror>)
target_link_libraries(burnish_options INTERFACE burnish_headers Threads::Threads ${CMAKE_DL_LIBS})
add_precompiled_headers(layer_headers)

# One static library for each folder of src/, linked to the layers that it may use.
function(add_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" "" "USES")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/${name}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  list(TRANSFORM layer_USES PREPEND burnish_)
  if(NOT sources)
    add_library(burnish_${name} INTERFACE)
    target_link_libraries(burnish_${name} INTERFACE burnish_options ${layer_USES})
    return()
  endif()
  add_library(burnish_${name} STATIC ${sources})
  target_link_libraries(burnish_${name} PUBLIC burnish_options ${layer_USES})
  use_precompiled_headers(burnish_${name} layer_headers)
endfunction()

add_layer(base)
add_layer(ir USES base)
add_layer(formats USES ir)
add_layer(models USES formats)
add_layer(passes USES ir)
add_layer(targets USES passes)
add_layer(runtime USES ir)
add_layer(compiler USES passes runtime)
add_layer(pipelines USES runtime)
add_layer(runners USES compiler formats)
add_layer(capi USES runners pipelines)
add_layer(measure USES runners pipelines)
add_layer(workflow USES measure models targets)
add_layer(flows USES workflow)
add_layer(cli USES flows)

# Makes the text of some files a part of a target, as the initializers in a file to include.
function(embed_files target name)
  set(output "${CMAKE_BINARY_DIR}/embedded/${name}")
  add_custom_command(OUTPUT "${output}" DEPENDS ${ARGN} cmake/EmbedFiles.cmake VERBATIM
                     COMMAND ${CMAKE_COMMAND} "-DOUTPUT=${output}" "-DFILES=${ARGN}" -P
                             "${PROJECT_SOURCE_DIR}/cmake/EmbedFiles.cmake")
  target_sources(${target} PRIVATE "${output}")
endfunction()

file(GLOB gpu_kernels CONFIGURE_DEPENDS src/runtime/gpu/kernels/*.cl)
embed_files(burnish_runtime gpu_kernels.inc ${gpu_kernels})
embed_files(burnish_workflow library_files.inc "${PROJECT_SOURCE_DIR}/src/capi/burnish.h"
            "${PROJECT_SOURCE_DIR}/src/capi/burnish-config.cmake")
set_source_files_properties(src/runtime/gpu/source.cpp src/workflow/compile/library.cpp
                            PROPERTIES INCLUDE_DIRECTORIES "${CMAKE_BINARY_DIR}/embedded")

# Its plain loops pass over every weight, and GCC leaves them scalar at -O2.
set_source_files_properties(src/passes/precision/int8_weights.cpp PROPERTIES COMPILE_OPTIONS -O3)
set_source_files_properties(src/base/version.cpp PROPERTIES COMPILE_DEFINITIONS BURNISH_VERSION="${PROJECT_VERSION}")

add_executable(burnish src/cli/main.cpp)
target_link_libraries(burnish PRIVATE burnish_cli)

# What `compile --emit library` copies from beside the executable. It is never unloaded, as a GPU's driver may not be.
add_library(libburnish SHARED $<TARGET_OBJECTS:burnish_capi>)
set(exports "${PROJECT_SOURCE_DIR}/src/capi/exports.map")
set_target_properties(libburnish PROPERTIES OUTPUT_NAME burnish LINK_DEPENDS "${exports}")
target_link_libraries(libburnish PRIVATE burnish_runners burnish_pipelines)
target_link_options(libburnish PRIVATE "LINKER:--version-script=${exports}" LINKER:--gc-sections,-z,nodelete
                    # A sanitizer's functions are the program's.
                    $<$<NOT:$<BOOL:${BURNISH_SANITIZE}>>:LINKER:--no-undefined> $<$<CONFIG:Release>:-s>)
add_dependencies(burnish libburnish)
install(TARGETS burnish libburnish RUNTIME DESTINATION burnish/bin LIBRARY DESTINATION burnish/bin)

if(BURNISH_PYTHON)
  execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  find_package(nanobind CONFIG REQUIRED)
  file(GLOB binding_sources CONFIGURE_DEPENDS src/python/*.cpp)
  nanobind_add_module(_core NB_SUPPRESS_WARNINGS ${binding_sources})
  target_link_libraries(_core PRIVATE burnish_cli)
  install(TARGETS _core LIBRARY DESTINATION burnish)
endif()

if(BURNISH_TESTS)
  enable_testing()
  add_subdirectory(tests/cpp)
endif()
