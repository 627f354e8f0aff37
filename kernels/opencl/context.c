#include "kernels/opencl/context.h"

#include "common/number.h"

bool context_open(opencl_context *c, const device *dev, opencl_fault *fault) {
    cl_device_id id = dev->handle;
    cl_int status;
    *c = (opencl_context){*dev, clCreateContext(NULL, 1, &id, NULL, NULL, &status)};
    return opencl_check(status, "opening the device", fault);
}

void context_close(opencl_context *c) {
    if (c->handle)
        clReleaseContext(c->handle);
    c->handle = NULL;
}

/* Most of it is a stack for every work-item that can be resident, so it grows with the card. */
uint64_t context_driver_share(const device *dev) {
    return dev->kind == DEVICE_CPU ? 0 : 160 * MIB + 3 * MIB * dev->compute_units;
}

cl_mem context_allocate(const opencl_context *c, uint64_t size, const void *contents,
                        opencl_fault *fault) {
    cl_int status;
    cl_mem_flags flags = CL_MEM_READ_WRITE | (contents ? CL_MEM_COPY_HOST_PTR : 0);
    cl_mem buffer = clCreateBuffer(c->handle, flags, size, (void *)contents, &status);
    return opencl_check(status, "allocating device memory", fault) ? buffer : NULL;
}

void context_free(cl_mem *buffer) {
    if (*buffer)
        clReleaseMemObject(*buffer);
    *buffer = NULL;
}
