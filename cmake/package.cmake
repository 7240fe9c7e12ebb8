# What `cmake --install` and `cpack` deliver: both programs with their desktop files, and the engine as a CMake package.
install(TARGETS ulpscope ulpscope-cli ulpscope-shader-host)
install(FILES resources/desktop/ulpscope.desktop DESTINATION ${CMAKE_INSTALL_DATADIR}/applications)
install(FILES resources/desktop/ulpscope.svg DESTINATION ${CMAKE_INSTALL_DATADIR}/icons/hicolor/scalable/apps)
install(FILES resources/desktop/ulpscope.xml DESTINATION ${CMAKE_INSTALL_DATADIR}/mime/packages)
install(DIRECTORY docs examples DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/ulpscope)
install(FILES README.md LICENSE DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/ulpscope)

install(TARGETS engine EXPORT UlpscopeTargets ARCHIVE DESTINATION ${CMAKE_INSTALL_LIBDIR}/ulpscope)
install(DIRECTORY engine DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/ulpscope FILES_MATCHING PATTERN *.hpp)
install(EXPORT UlpscopeTargets NAMESPACE Ulpscope:: DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/Ulpscope)
install(FILES cmake/UlpscopeConfig.cmake cmake/engine_libraries.cmake DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/Ulpscope)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_NAME ulpscope)
set(CPACK_PACKAGE_CONTACT "The Ulpscope project")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# These are opened at run time, so no scan of the binaries finds them.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "qt6-qpa-plugins, qt6-wayland, fonts-inter, fonts-jetbrains-mono")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libvulkan1, mesa-vulkan-drivers | vulkan-icd")
include(CPack)
