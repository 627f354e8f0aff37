file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(rookeryctl ${sources})
target_link_libraries(rookeryctl PRIVATE rookery_controller)
install(TARGETS rookeryctl COMPONENT controller)
