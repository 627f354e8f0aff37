pkg_check_modules(curl REQUIRED IMPORTED_TARGET libcurl)
pkg_check_modules(gmp REQUIRED IMPORTED_TARGET gmp)
pkg_check_modules(microhttpd REQUIRED IMPORTED_TARGET libmicrohttpd)
pkg_check_modules(pq REQUIRED IMPORTED_TARGET libpq)
pkg_check_modules(smartcols REQUIRED IMPORTED_TARGET smartcols)
pkg_check_modules(sqlite REQUIRED IMPORTED_TARGET sqlite3)

# Each folder adds its own sources to this library. The programs are their main() and no more.
add_library(rookery_controller STATIC controller.c faults.c key_map.c preview.c state_dir.c)
target_link_libraries(rookery_controller PUBLIC
    rookery_common rookery_pow rookery_proto Threads::Threads m
    PkgConfig::curl PkgConfig::gmp PkgConfig::jansson PkgConfig::microhttpd PkgConfig::pq
    PkgConfig::smartcols PkgConfig::sqlite)
foreach(folder alerts api config ctl dashboard fleet ledger shares shipping upstream work)
    add_subdirectory(${folder})
endforeach()
target_link_libraries(rookery_controller PUBLIC rookery_dashboard)

add_executable(rookery-controller main.c)
target_link_libraries(rookery-controller PRIVATE rookery_controller)
install(TARGETS rookery-controller COMPONENT controller)

add_executable(rookeryctl ctl/main.c)
target_link_libraries(rookeryctl PRIVATE rookery_controller)
install(TARGETS rookeryctl COMPONENT controller)
