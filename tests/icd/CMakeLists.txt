add_library(fake_icd MODULE fake_icd.c)
target_link_libraries(fake_icd PRIVATE PkgConfig::jansson)

add_library(sick_card MODULE sick_card.c)
target_link_libraries(sick_card PRIVATE ${CMAKE_DL_LIBS})
