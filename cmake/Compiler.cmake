# The language, warnings, hardening and sanitizers that every target shares.
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_definitions(_GNU_SOURCE _FILE_OFFSET_BITS=64)
add_compile_options(
    -Wall -Wextra -Wshadow -Wformat=2 -Wundef -Wvla -Wpointer-arith -Wwrite-strings
    -Wstrict-prototypes -Wmissing-prototypes -Wold-style-definition -Wimplicit-fallthrough
    -Werror=implicit-function-declaration -Werror=incompatible-pointer-types
    -Wno-format-nonliteral -Wno-missing-field-initializers
    $<$<C_COMPILER_ID:GNU>:-Wlogical-op> $<$<C_COMPILER_ID:GNU>:-Wduplicated-cond>
    $<$<C_COMPILER_ID:GNU>:-Wno-format-truncation>
    $<$<BOOL:${HAWSER_WERROR}>:-Werror>
    -fstack-protector-strong -fno-semantic-interposition -ffunction-sections -fdata-sections
    -ffile-prefix-map=${PROJECT_SOURCE_DIR}=.)
add_link_options(LINKER:--gc-sections LINKER:--as-needed LINKER:-z,relro,-z,now)

# With no build type named, optimise and keep the assertions.
if(HAWSER_SANITIZE)
    add_compile_options(-O1 -g -fno-omit-frame-pointer -fsanitize=${HAWSER_SANITIZE}
                        -fno-sanitize-recover=all)
    add_link_options(-fsanitize=${HAWSER_SANITIZE})
elseif(NOT CMAKE_BUILD_TYPE)
    add_compile_options(-O2 -g -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2)
endif()

find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_C_COMPILER_LAUNCHER)
    set(CMAKE_C_COMPILER_LAUNCHER
        env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_NOHASHDIR=1 ${CCACHE})
endif()
