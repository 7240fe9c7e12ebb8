include(${PROJECT_SOURCE_DIR}/cmake/engine_libraries.cmake)
find_package(Eigen3 REQUIRED)

file(GLOB_RECURSE embedded CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/shaders/*
     ${PROJECT_SOURCE_DIR}/resources/*.toml ${PROJECT_SOURCE_DIR}/resources/*.recipe ${PROJECT_SOURCE_DIR}/resources/*.svg)
list(TRANSFORM embedded PREPEND ${PROJECT_SOURCE_DIR}/ OUTPUT_VARIABLE embeddedPaths)
add_custom_command(
  OUTPUT embedded.cpp
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} "-DFILES=${embedded}" -DOUTPUT=embedded.cpp -P
          ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
  DEPENDS ${embeddedPaths} ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
  VERBATIM)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/gemm.cpp$")
add_library(engine STATIC ${sources} embedded.cpp)
target_compile_features(engine PUBLIC cxx_std_23)
target_include_directories(engine PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>
                                         $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}/ulpscope>)
target_link_libraries(
  engine
  PUBLIC fmt::fmt
  PRIVATE hwy::hwy nlohmann_json::nlohmann_json TBB::tbb PkgConfig::libraries glslang::glslang glslang::SPIRV
          glslang::glslang-default-resource-limits ${CMAKE_DL_LIBS})

# Reading these takes a third of the time of most files.
target_precompile_headers(engine PRIVATE <algorithm> <cmath> <filesystem> <fmt/core.h> <functional> <map> <memory> <mutex>
                          <ranges> <set> <span> <stop_token> <variant>)

set_source_files_properties(cpu/simd_kernels.cpp vulkan/spirv.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON)  # other options

# glslang is built without the type information that this one check needs.
set_source_files_properties(vulkan/spirv.cpp PROPERTIES COMPILE_OPTIONS -fno-sanitize=vptr)
if(CMAKE_CXX_FLAGS_RELEASE MATCHES "-fsanitize")
  # With UBSan's checks in every inlined lane operation, this one file would take over half an hour.
  set_source_files_properties(cpu/simd_kernels.cpp PROPERTIES COMPILE_OPTIONS -fno-sanitize=undefined)
elseif(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # Elementary functions are long chains; interleaving several keeps the processor busy.
  set_source_files_properties(cpu/simd_kernels.cpp PROPERTIES COMPILE_OPTIONS "-fschedule-insns;-fsched-pressure")
endif()

# Renaming Eigen's namespace keeps the linker from sharing one build's instructions with the other.
function(add_gemm target)
  add_library(gemm_${target} OBJECT cpu/gemm.cpp)
  target_include_directories(gemm_${target} PRIVATE ${PROJECT_SOURCE_DIR})
  target_compile_definitions(gemm_${target} PRIVATE ULP_GEMM_TARGET=${target} Eigen=Eigen_${target} EIGEN_NO_DEBUG)
  target_compile_options(gemm_${target} PRIVATE ${ARGN})
  target_link_libraries(gemm_${target} PRIVATE Eigen3::Eigen)
  target_sources(engine PRIVATE $<TARGET_OBJECTS:gemm_${target}>)
endfunction()
add_gemm(baseline)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  add_gemm(avx2 -mavx2 -mfma)
  add_gemm(avx512 -mavx512f -mavx512dq -mfma -Wno-maybe-uninitialized -Wno-uninitialized)
endif()
