include(${CMAKE_CURRENT_LIST_DIR}/engine_libraries.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/UlpscopeTargets.cmake)
