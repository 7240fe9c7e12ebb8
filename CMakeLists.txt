cmake_minimum_required(VERSION 3.25)
project(Ulpscope VERSION 0.1.0 DESCRIPTION "Inspector for the numerics of tensor ops" LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

# Contraction would fuse a * b + c and change roundings that recipes spell out.
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Werror -Wno-missing-field-initializers -ffp-contract=off)
add_compile_options(-fno-semantic-interposition)
# GCC 12 reports overlaps in std::string that cannot happen (its bug 105329).
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>)

include(GNUInstallDirs)
add_subdirectory(engine)
add_subdirectory(ui)
add_subdirectory(app)

include(cmake/package.cmake)
enable_testing()
add_subdirectory(tests)
