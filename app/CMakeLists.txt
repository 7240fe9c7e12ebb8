find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

add_compile_options(-O1)

add_library(options STATIC options.cpp)
target_compile_definitions(options PUBLIC ULPSCOPE_VERSION="${PROJECT_VERSION}")
target_link_libraries(options PUBLIC engine PRIVATE CLI11::CLI11)

add_executable(ulpscope-cli cli/main.cpp cli/hunting.cpp cli/judging.cpp cli/listings.cpp cli/progress_line.cpp cli/surveys.cpp
                            server/callable.cpp server/keywords.cpp server/requests.cpp server/server.cpp server/wire.cpp)
target_link_libraries(ulpscope-cli PRIVATE options nlohmann_json::nlohmann_json)
target_precompile_headers(ulpscope-cli PRIVATE cli/report.hpp)

add_executable(ulpscope-shader-host shader_host.cpp)
target_link_libraries(ulpscope-shader-host PRIVATE engine)
add_dependencies(options ulpscope-shader-host)

if(NOT SKBUILD)
  add_executable(ulpscope window.cpp)
  target_link_libraries(ulpscope PRIVATE options ui)
endif()
