cmake_minimum_required(VERSION 3.22)
project(Hawser VERSION 0.1.0 LANGUAGES C
        DESCRIPTION "Commands, terminals, files and tunnels over shared SSH connections")

option(HAWSER_WERROR "Treat warnings as errors" OFF)
option(HAWSER_TESTS "Offer the targets that build tests; needs cmocka" OFF)
set(HAWSER_SANITIZE "" CACHE STRING "What to pass to -fsanitize=, such as address,undefined")

include(cmake/Compiler.cmake)

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(SSH REQUIRED IMPORTED_TARGET libssh>=0.10.6)
pkg_check_modules(UV REQUIRED IMPORTED_TARGET libuv)
pkg_check_modules(CRYPTO REQUIRED IMPORTED_TARGET libcrypto)
pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)
set(dependencies PkgConfig::SSH PkgConfig::UV PkgConfig::CRYPTO PkgConfig::JANSSON
                 Threads::Threads m)

# The library with its private symbols left visible to the linker, for programs and tests.
file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS src/*.c)
add_library(internal STATIC ${library_sources})
target_include_directories(internal PUBLIC include PRIVATE src)
target_compile_definitions(internal PRIVATE HAWSER_VERSION="${PROJECT_VERSION}")
target_link_libraries(internal PUBLIC ${dependencies})

# What the two programs have in common.
file(GLOB_RECURSE cli_sources CONFIGURE_DEPENDS cli/*.c)
file(GLOB ssh_sources CONFIGURE_DEPENDS cli/ssh/*.c)
list(REMOVE_ITEM cli_sources ${PROJECT_SOURCE_DIR}/cli/main.c ${ssh_sources})
add_library(cli STATIC ${cli_sources})
target_include_directories(cli PUBLIC cli)
target_link_libraries(cli PUBLIC internal)

set(programs hawser hawser-ssh)
add_executable(hawser cli/main.c)
add_executable(hawser-ssh ${ssh_sources})
target_link_libraries(hawser PRIVATE cli)
target_link_libraries(hawser-ssh PRIVATE cli)
add_custom_target(commands DEPENDS ${programs})

# Makes each file that matches `pattern` a program, FOLDER/NAME in the build folder. The target
# `group` builds them all.
function(add_programs group pattern)
    cmake_parse_arguments(PARSE_ARGV 2 arg "" "" LINK)
    file(GLOB sources CONFIGURE_DEPENDS ${pattern})
    get_filename_component(folder ${pattern} DIRECTORY)
    add_custom_target(${group})
    foreach(source ${sources})
        get_filename_component(name ${source} NAME_WE)
        add_executable(${group}-${name} EXCLUDE_FROM_ALL ${source})
        set_target_properties(${group}-${name} PROPERTIES
                              OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY ${folder})
        target_link_libraries(${group}-${name} PRIVATE ${arg_LINK})
        add_dependencies(${group} ${group}-${name})
    endforeach()
endfunction()

add_programs(example examples/*.c LINK internal)

if(HAWSER_TESTS)
    include(cmake/Tests.cmake)
endif()
if(NOT HAWSER_SANITIZE)
    include(cmake/Install.cmake)
    include(cmake/Package.cmake)
endif()
