# rookery_embed(TARGET SYMBOL FILE...) compiles the files, joined in order, into TARGET as
# `const char SYMBOL[]`, which ends with a NUL. The programs thus need no data files at run time.

if(CMAKE_SCRIPT_MODE_FILE)
    set(bytes "")
    foreach(input IN LISTS INPUTS)
        file(READ ${input} digits HEX)
        string(APPEND bytes ${digits})
    endforeach()
    string(REGEX REPLACE "(..)" "'\\\\x\\1'," bytes "${bytes}")
    file(WRITE ${OUTPUT} "const char ${SYMBOL}[] = {${bytes}0};\n")
    return()
endif()

function(rookery_embed target symbol)
    list(TRANSFORM ARGN PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/ OUTPUT_VARIABLE inputs)
    set(output ${CMAKE_CURRENT_BINARY_DIR}/${symbol}.c)
    add_custom_command(
        OUTPUT ${output}
        COMMAND ${CMAKE_COMMAND} "-DINPUTS=${inputs}" -DOUTPUT=${output} -DSYMBOL=${symbol}
                -P ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
        DEPENDS ${inputs} ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
        VERBATIM)
    target_sources(${target} PRIVATE ${output})
endfunction()
