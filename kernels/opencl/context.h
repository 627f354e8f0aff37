/* One device's OpenCL context, and memory on it. */
#pragma once

#include "kernels/opencl/api.h"
#include "kernels/opencl/device.h"

typedef struct {
    device dev;
    cl_context handle;
} opencl_context;

bool context_open(opencl_context *c, const device *dev, opencl_fault *fault);
void context_close(opencl_context *c);

/* The most that a solver may take of the device's memory. A `cap` of 0 is none. */
uint64_t context_allowance(const device *dev, uint64_t cap);

/* What the driver keeps for itself on the device: its context, code and stacks. */
uint64_t context_driver_share(const device *dev);

/* A buffer that starts as a copy of `contents`, unless that is NULL. Some drivers report a lack of
 * memory only when a kernel first uses it. */
cl_mem context_allocate(const opencl_context *c, uint64_t size, const void *contents,
                        opencl_fault *fault);

/* Core OpenCL cannot tell how much memory is free, so a solver asks for less until it is granted.
 * After a failure to set up with `refused` bytes of a budget of `*bytes`, this lowers the budget
 * and logs that. If it returns false, the fault says why. */
bool context_back_off(const opencl_context *c, uint64_t refused, uint64_t min, uint64_t *bytes,
                      opencl_fault *fault);

/* Frees the buffer, if there is one, and clears the handle. */
void context_free(cl_mem *buffer);
