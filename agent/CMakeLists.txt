if(NOT TARGET rookery_kernels)
    return()
endif()

pkg_check_modules(opencl REQUIRED IMPORTED_TARGET OpenCL)

add_library(rookery_agent STATIC
    bench.c devices.c fit.c isolate.c output.c recheck.c settings.c solve.c trial.c)
target_link_libraries(rookery_agent PUBLIC
    PkgConfig::opencl rookery_kernels rookery_pow rookery_proto PkgConfig::jansson)

add_executable(rookery-agent main.c)
target_link_libraries(rookery-agent PRIVATE rookery_agent)
install(TARGETS rookery-agent COMPONENT agent)
