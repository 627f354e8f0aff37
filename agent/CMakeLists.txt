add_library(rookery_agent STATIC
    bench.c card.c channel.c child.c choice.c devices.c fit.c greeting.c health.c holds.c identity.c
    isolate.c meter.c orders.c outbox.c output.c queue.c recheck.c run.c settings.c solve.c stall.c
    status_file.c supervisor.c tally.c trial.c uplink.c worker.c)
target_link_libraries(rookery_agent PUBLIC
    rookery_kernels rookery_pow rookery_proto PkgConfig::jansson Threads::Threads)

add_executable(rookery-agent main.c)
target_link_libraries(rookery-agent PRIVATE rookery_agent)
install(TARGETS rookery-agent COMPONENT agent)
