/* A solver's search programs, compiled one at a time on another thread while it mines. */
#pragma once

#include <pthread.h>

#include "kernels/dataset/dataset.h"

/* The last period's, this one's and the next's, for each of two pools; and one to time. */
enum { KEPT_PROGRAMS = 7 };

typedef struct {
    const dataset_variant *variant;
    uint32_t period, parts;
} program_key;

typedef struct {
    program_key key;
    uint64_t asked_at; /* 0 for an empty entry */
    cl_program program;
    cl_kernel search, prepare_job;
    bool failed;
    error err;
} search_program;

typedef struct {
    const dataset_family *family;
    const algorithm *alg;
    const opencl_context *c;
    char *cache_dir;

    search_program entries[KEPT_PROGRAMS];
    uint64_t requests;
    search_program *compiling; /* which the thread owns but for its key and its age; or NULL */
    pthread_t compiler;
    atomic_bool in_compiler, compiled;
} programs;

/* The program once its compilation has ended, well or not; else NULL, and it is begun unless
 * another is under way. The pointer lasts for KEPT_PROGRAMS - 1 more calls. */
const search_program *programs_get(programs *p, program_key key);

/* Any variant's sound program for the key's period and parts, or NULL. */
const search_program *programs_any(programs *p, program_key key);

/* Waits for the compiler. */
void programs_close(programs *p);
