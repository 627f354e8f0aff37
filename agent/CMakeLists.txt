add_library(rookery_agent STATIC
    bench.c card.c channel.c child.c choice.c devices.c directive.c fit.c greeting.c health.c
    holds.c hook.c identity.c isolate.c meter.c orders.c outbox.c output.c queue.c recheck.c
    recovery.c rescan.c run.c settings.c shift.c shortage.c solve.c stall.c status_file.c
    supervisor.c tally.c thermostat.c trial.c turnstile.c unsent.c uplink.c watchdog.c worker.c
    sensors/gauge.c sensors/hwmon.c sensors/nvml.c sensors/probe.c sensors/reader.c
    sensors/reading.c)
target_link_libraries(rookery_agent PUBLIC
    rookery_kernels rookery_pow rookery_proto PkgConfig::jansson Threads::Threads ${CMAKE_DL_LIBS})

add_executable(rookery-agent main.c)
target_link_libraries(rookery-agent PRIVATE rookery_agent)
install(TARGETS rookery-agent COMPONENT agent)
