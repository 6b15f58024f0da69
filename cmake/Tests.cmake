# Unit tests, the programs that end-to-end tests drive, and fuzz targets.
pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

# Tests see the private headers, and share the code in tests/support.
add_library(test_common INTERFACE)
target_include_directories(test_common INTERFACE src tests)
target_link_libraries(test_common INTERFACE cli)

file(GLOB support_sources CONFIGURE_DEPENDS tests/support/*.c)
if(support_sources)
    add_library(test_support STATIC EXCLUDE_FROM_ALL ${support_sources})
    target_include_directories(test_support PRIVATE src tests)
    target_link_libraries(test_support PUBLIC cli PkgConfig::CMOCKA)
    target_link_libraries(test_common INTERFACE test_support)
endif()

add_programs(unit tests/unit/test_*.c LINK test_common PkgConfig::CMOCKA)
add_programs(program tests/programs/*.c LINK test_common)
foreach(allocator malloc calloc realloc reallocarray strdup strndup)
    target_link_options(program-faults PRIVATE LINKER:--wrap=${allocator})
endforeach()
if(HAWSER_SANITIZE MATCHES fuzzer)
    add_programs(fuzz tests/fuzz/fuzz_*.c LINK test_common -fsanitize=fuzzer)
else()
    # Never built; it tells clang-tidy how to compile them.
    file(GLOB fuzz_sources CONFIGURE_DEPENDS tests/fuzz/fuzz_*.c)
    add_library(fuzz_sources OBJECT EXCLUDE_FROM_ALL ${fuzz_sources})
    target_link_libraries(fuzz_sources PRIVATE test_common)
endif()

enable_testing()
file(GLOB unit_sources tests/unit/test_*.c)
foreach(source ${unit_sources})
    get_filename_component(name ${source} NAME_WE)
    add_test(NAME ${name} COMMAND unit-${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
    set_tests_properties(${name} PROPERTIES TIMEOUT 300)
    set_tests_properties(${name} PROPERTIES TIMEOUT 120)
endforeach()

# Also loaded into ssh and other programs that have no sanitizer runtime.
add_library(preload-home MODULE tests/preload/home.c)
set_target_properties(preload-home PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY tests
                      C_VISIBILITY_PRESET default)
target_compile_options(preload-home PRIVATE -fno-sanitize=all)
target_link_options(preload-home PRIVATE -fno-sanitize=all)
target_link_libraries(preload-home PRIVATE ${CMAKE_DL_LIBS})

add_executable(wanlink EXCLUDE_FROM_ALL bench/wanlink.c)
