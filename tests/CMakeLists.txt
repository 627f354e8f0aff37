add_subdirectory(icd)
add_subdirectory(unit)
