configure_file(version.h.in version.h)
add_library(rookery_common STATIC
    clock.c error.c file.c hex.c log.c memory.c notify.c number.c options.c region.c shared.c
    text.c u256.c)
