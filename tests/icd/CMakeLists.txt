add_library(fake_icd MODULE fake_icd.c)
target_link_libraries(fake_icd PRIVATE PkgConfig::jansson)
