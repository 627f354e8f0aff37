add_library(rookery_pow STATIC aes.c algorithm.c astrobwt.c autolykos2.c blake256.c blake3.c
    blake_round.c blob.c
    cryptonight.c cuckoo.c decred.c echo.c groestl.c hashed.c header.c jh.c keccak.c skein.c
    tribus.c
    epoch.c ethash.c kawpow.c light.c light_store.c octopus.c)
target_link_libraries(rookery_pow PUBLIC rookery_common PkgConfig::sodium Threads::Threads m)
