add_library(rookery_pow STATIC algorithm.c cuckoo.c header.c)
target_link_libraries(rookery_pow PUBLIC rookery_common PkgConfig::sodium)
