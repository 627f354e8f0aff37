/* The subcommands of rookery-agent. Each returns the exit status. */
#pragma once

int command_run(int argc, char **argv, void *context);
int command_worker(int argc, char **argv, void *context);
int command_sensors(int argc, char **argv, void *context);
int command_rescan(int argc, char **argv, void *context);
int command_devices(int argc, char **argv, void *context);
int command_health(int argc, char **argv, void *context);
int command_bench(int argc, char **argv, void *context);
int command_solve(int argc, char **argv, void *context);
