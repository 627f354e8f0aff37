pkg_check_modules(curl REQUIRED IMPORTED_TARGET libcurl)
pkg_check_modules(gmp REQUIRED IMPORTED_TARGET gmp)
pkg_check_modules(microhttpd REQUIRED IMPORTED_TARGET libmicrohttpd)
pkg_check_modules(pq REQUIRED IMPORTED_TARGET libpq)
pkg_check_modules(smartcols REQUIRED IMPORTED_TARGET smartcols)
pkg_check_modules(sqlite REQUIRED IMPORTED_TARGET sqlite3)

file(GLOB sources CONFIGURE_DEPENDS */*.c)
add_library(rookery_controller STATIC controller.c preview.c ${sources})
target_link_libraries(rookery_controller PUBLIC
    rookery_common rookery_pow rookery_proto Threads::Threads m
    PkgConfig::curl PkgConfig::gmp PkgConfig::jansson PkgConfig::microhttpd PkgConfig::pq
    PkgConfig::smartcols PkgConfig::sqlite)
add_subdirectory(http/dashboard)
target_link_libraries(rookery_controller PUBLIC rookery_dashboard)

add_executable(rookery-controller main.c)
target_link_libraries(rookery-controller PRIVATE rookery_controller)
install(TARGETS rookery-controller COMPONENT controller)
