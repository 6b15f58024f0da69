# The libraries and manual pages, and where everything is installed.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(whole_library -Wl,--whole-archive $<TARGET_FILE:internal> -Wl,--no-whole-archive)
set(exports ${PROJECT_SOURCE_DIR}/cmake/exports.map)

# Both libraries are made from one object in which every private symbol is local, so that none
# can clash with a name in the program that links it.
add_custom_command(OUTPUT hawser.o DEPENDS internal VERBATIM
    COMMAND ${CMAKE_C_COMPILER} -r -nostdlib -o hawser.o ${whole_library}
    COMMAND ${CMAKE_OBJCOPY} --wildcard --keep-global-symbol=hawser_* --localize-hidden hawser.o)
add_library(static STATIC EXCLUDE_FROM_ALL ${PROJECT_BINARY_DIR}/hawser.o)
target_link_libraries(static INTERFACE ssh uv crypto pthread m)

add_library(shared SHARED EXCLUDE_FROM_ALL ${PROJECT_BINARY_DIR}/hawser.o)
add_dependencies(shared static)
target_link_libraries(shared PRIVATE ${dependencies})
target_link_options(shared PRIVATE LINKER:--no-undefined LINKER:--version-script=${exports})
set_target_properties(shared PROPERTIES EXPORT_NAME hawser LINK_DEPENDS ${exports}
                      VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
set_target_properties(shared static PROPERTIES OUTPUT_NAME hawser LINKER_LANGUAGE C)

# A library from outside the linker's usual folders is still found after installing.
set_target_properties(shared ${programs} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)

file(GLOB manual_sources CONFIGURE_DEPENDS man/*.scd)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/man)
foreach(source ${manual_sources})
    get_filename_component(page ${source} NAME_WLE)
    string(REGEX MATCH "[0-9]$" section ${page})
    add_custom_command(OUTPUT man/${page} DEPENDS ${source} VERBATIM
                       COMMAND scdoc < ${source} > man/${page})
    list(APPEND manuals man/${page})
    install(FILES ${PROJECT_BINARY_DIR}/man/${page} COMPONENT programs
            DESTINATION ${CMAKE_INSTALL_MANDIR}/man${section})
endforeach()

# A build for tests makes these only when asked.
if(NOT HAWSER_TESTS)
    set(by_default ALL)
endif()
add_custom_target(installable ${by_default} DEPENDS ${programs} shared static ${manuals})

install(TARGETS ${programs} COMPONENT programs)
install(FILES completions/hawser.bash RENAME hawser COMPONENT programs
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
# Debian's zsh looks in another folder under /usr than under /usr/local.
install(CODE "set(zsh_folder site-functions)
    if(CMAKE_INSTALL_PREFIX STREQUAL /usr AND EXISTS /etc/debian_version)
        set(zsh_folder vendor-completions)
    endif()" COMPONENT programs)
install(FILES completions/_hawser COMPONENT programs
        DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/\${zsh_folder})
install(FILES README.md CHANGELOG.md LICENSE COMPONENT programs
        DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/hawser)
install(DIRECTORY docs COMPONENT programs DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/hawser)

install(TARGETS shared static EXPORT Hawser
        LIBRARY COMPONENT library NAMELINK_COMPONENT development
        ARCHIVE COMPONENT development
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES LICENSE RENAME copyright COMPONENT library
        DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/libhawser${PROJECT_VERSION_MAJOR})
install(DIRECTORY include/hawser TYPE INCLUDE COMPONENT development)
install(DIRECTORY examples COMPONENT development
        DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/libhawser-dev)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/Hawser)
install(EXPORT Hawser FILE HawserConfig.cmake NAMESPACE Hawser:: COMPONENT development
        DESTINATION ${package_folder})
write_basic_package_version_file(HawserConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/HawserConfigVersion.cmake COMPONENT development
        DESTINATION ${package_folder})

# hawser.pc holds the prefix, which is known only when installing.
configure_file(cmake/InstallPkgConfig.cmake.in InstallPkgConfig.cmake @ONLY)
install(SCRIPT ${PROJECT_BINARY_DIR}/InstallPkgConfig.cmake COMPONENT development)
