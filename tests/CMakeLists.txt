find_package(Qt6 REQUIRED COMPONENTS Test)
find_package(PkgConfig REQUIRED)
pkg_check_modules(mpfr REQUIRED IMPORTED_TARGET mpfr)

add_library(support STATIC support/support.cpp support/oracle.cpp support/formulas.cpp)
target_compile_definitions(support PUBLIC ULPSCOPE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(support PUBLIC engine Qt6::Test PkgConfig::mpfr)

# Tests run on lavapipe under the validation layers, whatever else the machine has, and need no display.
file(GLOB lavapipe /usr/share/vulkan/icd.d/lvp_icd*.json)
list(JOIN lavapipe ":" lavapipe)
set(environment VK_DRIVER_FILES=${lavapipe} VK_INSTANCE_LAYERS=VK_LAYER_KHRONOS_validation QT_QPA_PLATFORM=offscreen)

file(GLOB_RECURSE suites CONFIGURE_DEPENDS *_test.cpp)
foreach(source IN LISTS suites)
  get_filename_component(suite ${source} NAME_WE)
  add_executable(${suite} ${source})
  set_target_properties(${suite} PROPERTIES AUTOMOC ON RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  target_compile_options(${suite} PRIVATE -O1)
  target_link_libraries(${suite} PRIVATE support)
  add_test(NAME ${suite} COMMAND ${suite})
  set_tests_properties(${suite} PROPERTIES ENVIRONMENT "${environment}")
endforeach()

target_compile_definitions(cli_test PRIVATE ULPSCOPE_CLI="$<TARGET_FILE:ulpscope-cli>")
add_dependencies(cli_test ulpscope-cli)
target_link_libraries(window_test PRIVATE ui)
