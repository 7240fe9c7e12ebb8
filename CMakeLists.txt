cmake_minimum_required(VERSION 4.4)
project(Ulpscope VERSION 0.1.0 DESCRIPTION "Inspector for the numerics of tensor ops" LANGUAGES C CXX)

if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16)
  message(FATAL_ERROR "Ulpscope needs GCC 16 or later, but ${CMAKE_CXX_COMPILER} is ${CMAKE_CXX_COMPILER_VERSION}.")
endif()

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)  # there are none, and the scan would read every source twice
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

# Contraction would fuse a * b + c and change roundings that recipes spell out.
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Werror -Wno-missing-field-initializers -ffp-contract=off)
add_compile_options(-fno-semantic-interposition)

include(GNUInstallDirs)
add_subdirectory(engine)
add_subdirectory(app)
if(SKBUILD)
  include(cmake/wheel.cmake)
  return()
endif()

add_subdirectory(ui)

include(cmake/package.cmake)
enable_testing()
add_subdirectory(tests)
