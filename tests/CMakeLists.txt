find_package(Qt6 REQUIRED COMPONENTS Test)
find_package(PkgConfig REQUIRED)
pkg_check_modules(mpfr REQUIRED IMPORTED_TARGET mpfr)

add_library(support STATIC support/support.cpp support/oracle.cpp support/formulas.cpp)
target_compile_definitions(support PUBLIC ULPSCOPE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(support PUBLIC engine Qt6::Test PkgConfig::mpfr)

add_library(fault_layer MODULE support/fault_layer.cpp)
target_include_directories(fault_layer PRIVATE ${PROJECT_SOURCE_DIR})
file(GENERATE OUTPUT layers/fault_layer.json INPUT support/fault_layer.json.in)
add_dependencies(support fault_layer ulpscope-shader-host)

# Tests run on lavapipe under the validation layers, whatever else the machine has, and need no display.
file(GLOB lavapipe /usr/share/vulkan/icd.d/lvp_icd*.json)
list(JOIN lavapipe ":" lavapipe)
set(environment
    VK_DRIVER_FILES=${lavapipe}
    VK_LAYER_PATH=/usr/share/vulkan/explicit_layer.d:${CMAKE_CURRENT_BINARY_DIR}/layers
    VK_INSTANCE_LAYERS=VK_LAYER_KHRONOS_validation:VK_LAYER_ULPSCOPE_faults
    LSAN_OPTIONS=suppressions=${CMAKE_CURRENT_SOURCE_DIR}/support/leaks.supp:print_suppressions=0
    QT_QPA_PLATFORM=offscreen
    ULPSCOPE_OPS=/nonexistent)

add_custom_target(engine_tests)

# Most of a suite's time to compile would go on the headers that they all share.
file(CONFIGURE OUTPUT empty.cpp CONTENT "")
add_library(suite_headers STATIC ${CMAKE_CURRENT_BINARY_DIR}/empty.cpp)
target_compile_options(suite_headers PRIVATE -O0)
target_link_libraries(suite_headers PRIVATE support)
target_precompile_headers(suite_headers PRIVATE support/support.hpp <random>)

file(GLOB_RECURSE suites CONFIGURE_DEPENDS *_test.cpp)
foreach(source IN LISTS suites)
  get_filename_component(suite ${source} NAME_WE)
  add_executable(${suite} ${source})
  set_target_properties(${suite} PROPERTIES AUTOMOC ON RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  target_compile_options(${suite} PRIVATE -O0)
  target_link_libraries(${suite} PRIVATE support)
  add_test(NAME ${suite} COMMAND ${suite})
  set_tests_properties(${suite} PROPERTIES ENVIRONMENT "${environment}"
                                           ENVIRONMENT_MODIFICATION PATH=path_list_prepend:${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
  if(source MATCHES "/ui/[a-z_]*.cpp$")
    target_link_libraries(${suite} PRIVATE window_fixture)
    target_precompile_headers(${suite} REUSE_FROM window_fixture)
  else()
    target_precompile_headers(${suite} REUSE_FROM suite_headers)
  endif()
  if(NOT source MATCHES "/(app|ui)/[a-z_]*.cpp$")
    set_tests_properties(${suite} PROPERTIES LABELS engine)
    add_dependencies(engine_tests ${suite})
  endif()
endforeach()

target_compile_definitions(cli_test PRIVATE ULPSCOPE_CLI="$<TARGET_FILE:ulpscope-cli>")
add_dependencies(cli_test ulpscope-cli)
target_compile_definitions(manual_test PRIVATE ULPSCOPE_BIN="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
add_dependencies(manual_test ulpscope ulpscope-cli)
target_compile_definitions(display_test PRIVATE ULPSCOPE_WINDOW="$<TARGET_FILE:ulpscope>"
                                                ULPSCOPE_PACKAGING="${PROJECT_BINARY_DIR}/CPackConfig.cmake")
add_dependencies(display_test ulpscope)
# Any build compiles and lints the fuzzer; the `fuzz` preset links it.
add_library(fuzz_target OBJECT fuzz/readers.cpp)
target_link_libraries(fuzz_target PUBLIC engine)
if(CMAKE_CXX_FLAGS_RELEASE MATCHES fuzzer)
  add_executable(fuzzer)
  target_link_libraries(fuzzer PRIVATE fuzz_target -fsanitize=fuzzer)
endif()

add_library(Ulpscope::engine ALIAS engine)
add_subdirectory(${PROJECT_SOURCE_DIR}/examples examples)
set_target_properties(judge_kernel PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_test(NAME example COMMAND judge_kernel)

# `./dev test` makes this environment.
add_test(NAME python COMMAND ${PROJECT_SOURCE_DIR}/build/peers/bin/python -B -m pytest -q -p no:cacheprovider
                             ${CMAKE_CURRENT_SOURCE_DIR}/python)
set_tests_properties(python PROPERTIES ENVIRONMENT "${environment};PYTHONPATH=${PROJECT_SOURCE_DIR}/app/python;OMP_WAIT_POLICY=passive"
                                       ENVIRONMENT_MODIFICATION PATH=path_list_prepend:${CMAKE_RUNTIME_OUTPUT_DIRECTORY})

foreach(timer kernel_timer shader_timer window_timer)
  add_executable(${timer} bench/${timer}.cpp)
  set_target_properties(${timer} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  target_compile_options(${timer} PRIVATE -O0)
  target_link_libraries(${timer} PRIVATE options)
endforeach()
target_compile_definitions(shader_timer PRIVATE ULPSCOPE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(window_timer PRIVATE ui)

add_library(window_fixture STATIC ui/window_fixture.hpp ${CMAKE_CURRENT_BINARY_DIR}/empty.cpp)
set_target_properties(window_fixture PROPERTIES AUTOMOC ON)
target_compile_options(window_fixture PRIVATE -O0)
target_link_libraries(window_fixture PUBLIC support ui)
target_precompile_headers(window_fixture PRIVATE ui/window_fixture.hpp)
