pkg_check_modules(curl REQUIRED IMPORTED_TARGET libcurl)
pkg_check_modules(gmp REQUIRED IMPORTED_TARGET gmp)
pkg_check_modules(microhttpd REQUIRED IMPORTED_TARGET libmicrohttpd)
pkg_check_modules(sqlite REQUIRED IMPORTED_TARGET sqlite3)

# Each folder adds its own sources to this library. The programs are their main() and no more.
file(GLOB sources *.c api/status.c ctl/status.c)
list(FILTER sources EXCLUDE REGEX "/main.c$")
add_library(rookery_controller STATIC ${sources})
target_link_libraries(rookery_controller PUBLIC
    rookery_common rookery_pow rookery_proto Threads::Threads m
    PkgConfig::curl PkgConfig::gmp PkgConfig::jansson PkgConfig::microhttpd PkgConfig::sqlite)
foreach(folder api config ctl fleet ledger shares upstream work)
    add_subdirectory(${folder})
endforeach()

if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/main.c)
    add_executable(rookery-controller main.c)
    target_link_libraries(rookery-controller PRIVATE rookery_controller)
    install(TARGETS rookery-controller COMPONENT controller)
endif()

add_executable(rookeryctl ctl/main.c)
target_link_libraries(rookeryctl PRIVATE rookery_controller)
install(TARGETS rookeryctl COMPONENT controller)
