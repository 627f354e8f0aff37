add_library(rookery_pow STATIC algorithm.c blake256.c blake3.c blake_round.c cuckoo.c decred.c
    echo.c hashed.c header.c jh.c keccak.c tribus.c)
target_link_libraries(rookery_pow PUBLIC rookery_common PkgConfig::sodium)
