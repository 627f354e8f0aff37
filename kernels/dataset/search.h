/* Launches of a search program on one stream. Each has a list of solutions of its own, so that it
 * may begin while the one before it ends. */
#pragma once

#include "kernels/dataset/programs.h"
#include "kernels/dataset/table.h"

typedef struct {
    cl_mem buffer;
    const dataset_variant *variant;
    uint32_t header[8];
} job_table;

typedef struct {
    const dataset_family *family;
    stream *launches;
    cl_mem lists[MAX_IN_FLIGHT];
    dataset_results *results; /* pinned; one for each list */
    uint32_t counted[MAX_IN_FLIGHT];
    job_table jobs[STREAM_MAX_QUEUES];
} searcher;

typedef struct {
    const lease *work;
    const search_program *program;
    const table *dataset;
    table *ahead; /* or NULL */
} search_request;

/* To be closed after a failure too. */
bool searcher_open(searcher *s, const dataset_family *family, const opencl_context *c, bool profile,
                   opencl_fault *fault);
void searcher_close(searcher *s);

/* Queues one slice. The slot's last one must have ended. */
bool searcher_launch(searcher *s, size_t slot, const search_request *request, opencl_fault *fault);

/* The solutions of the slot's slice, which has ended, by nonce. NULL if the list overflowed. */
const dataset_solution *searcher_solutions(searcher *s, size_t slot, size_t *count);
