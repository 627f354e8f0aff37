# cpack runs this as its generator `External`. The tarball is a build of its own, for an old glibc.

find_program(micromamba micromamba)
if(NOT micromamba)
    message(WARNING "The agent's tarball is left out: its build needs micromamba on PATH.")
    return()
endif()
execute_process(COMMAND ${CMAKE_CURRENT_LIST_DIR}/../deploy/tarball/build ${CPACK_PACKAGE_DIRECTORY}
                RESULT_VARIABLE status)
if(NOT status EQUAL 0)
    message(FATAL_ERROR "deploy/tarball/build failed.")
endif()
