configure_file(version.h.in version.h)
add_library(rookery_common STATIC
    back_off.c cache_dir.c clock.c error.c file.c hex.c log.c map.c memory.c notify.c number.c options.c
    pci.c region.c shared.c text.c u256.c)
target_link_libraries(rookery_common PUBLIC PkgConfig::sodium)
