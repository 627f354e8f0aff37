/* The status document, laid out for a terminal. */
#pragma once

#include <jansson.h>
#include <stdio.h>

/* A member that is missing, as from another release, shows as empty or 0. */
void status_print(const json_t *farm, FILE *out);

/* The same with at most that many GPUs, and those in trouble first. */
void status_print_worst(const json_t *farm, size_t max_gpus, FILE *out);

/* One line for each rig, and one for each key that asks for its name. */
void status_print_roster(const json_t *farm, FILE *out);

/* The document or a part of it, on one line. */
void status_print_json(const json_t *part, FILE *out);

/* Prints the running controller's status with one of these, and returns the exit status. */
int status_show(const char *state_dir, void (*print)(const json_t *farm, FILE *out));
