/* One epoch's dataset in a device's memory, across several buffers where the driver caps one. */
#pragma once

#include "kernels/dataset/dataset.h"

typedef struct {
    epoch of; /* with no rows while the table is empty */
    cl_mem parts[MAX_PARTS];
    uint32_t part_count, part_bits;
    uint32_t queued_rows; /* whose building has been launched */
    bool ready;           /* built and checked */
} table;

divisor divisor_of(uint32_t value);

/* All that a device needs for the epoch. */
uint64_t table_min_memory(const epoch *e, const device *dev);

/* May be more than MAX_PARTS. */
uint32_t table_count_parts(const epoch *e, const device *dev);

/* Gives the table buffers for the epoch, with nothing built. After a failure it is empty. */
bool table_allocate(table *t, const epoch *e, const opencl_context *c, cl_command_queue queue,
                    opencl_fault *fault);

/* Takes up to `max_rows` of those that are yet to be built, and gives the buffer they lie in. */
dataset_slice table_take_slice(table *t, uint32_t max_rows, cl_mem *part);

/* Compares some rows with the host's, and on success makes the table ready. */
bool table_check(table *t, const dataset_builder *builder, const light_cache *cache,
                 cl_command_queue queue, opencl_fault *fault);

void table_free(table *t);
