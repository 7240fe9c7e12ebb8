# What the Python wheel carries: the command line, with every library that it needs but the C library's own.
set(programs ulpscope-cli ulpscope-shader-host)
set_target_properties(${programs} PROPERTIES INSTALL_RPATH "$ORIGIN")
foreach(program IN LISTS programs)
  target_link_options(${program} PRIVATE LINKER:--disable-new-dtags)  # so that the path holds for the libraries too
endforeach()
install(TARGETS ${programs} RUNTIME_DEPENDENCY_SET carried DESTINATION ulpscope/bin)
install(RUNTIME_DEPENDENCY_SET carried DESTINATION ulpscope/bin
        PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|dl|pthread|rt)\\.so")
