pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)

# Each FOLDER/test_NAME.c is one cmocka program, linked with the library rookery_FOLDER and with
# the folder's other .c files, which are its helpers.
file(GLOB tests CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */test_*.c)
foreach(source IN LISTS tests)
    get_filename_component(folder ${source} DIRECTORY)
    get_filename_component(stem ${source} NAME_WE)
    file(GLOB helpers CONFIGURE_DEPENDS ${folder}/*.c)
    list(FILTER helpers EXCLUDE REGEX "/test_[^/]*$")
    if(NOT TARGET ${folder}_test_support)
        add_library(${folder}_test_support STATIC support.c ${helpers})
        target_compile_definitions(${folder}_test_support PRIVATE
            VECTORS_DIR="${PROJECT_SOURCE_DIR}/tests/vectors")
        target_link_libraries(${folder}_test_support PUBLIC
            rookery_${folder} rookery_common PkgConfig::cmocka PkgConfig::jansson)
    endif()
    add_executable(${folder}_${stem} ${source})
    target_link_libraries(${folder}_${stem} PRIVATE ${folder}_test_support)
    set_target_properties(${folder}_${stem} PROPERTIES
        RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
    add_test(NAME ${folder}/${stem} COMMAND ${folder}_${stem})
endforeach()

# The longest starts first, so that the others run beside it.
set_tests_properties(kernels/test_solver PROPERTIES COST 100)
