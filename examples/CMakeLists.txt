cmake_minimum_required(VERSION 4.4)
project(KernelTest LANGUAGES C CXX)

if(PROJECT_IS_TOP_LEVEL)
  find_package(Ulpscope REQUIRED)
endif()
add_executable(judge_kernel judge_kernel.cpp)
target_link_libraries(judge_kernel PRIVATE Ulpscope::engine)
