#include "kernels/opencl/api.h"

#include "common/memory.h"

#define NAMED(status, memory)                                                                      \
    { status, memory, #status }

/* Those that a sound program can meet. NVIDIA also gives CL_OUT_OF_RESOURCES for a kernel that
 * crashed, as one does on an overclocked GPU. */
static const struct {
    cl_int status;
    bool out_of_memory;
    const char *name;
} failures[] = {
    NAMED(CL_MEM_OBJECT_ALLOCATION_FAILURE, true),
    NAMED(CL_OUT_OF_RESOURCES, true),
    NAMED(CL_OUT_OF_HOST_MEMORY, true),
    NAMED(CL_INVALID_BUFFER_SIZE, true),
    NAMED(CL_DEVICE_NOT_AVAILABLE, false),
    NAMED(CL_COMPILER_NOT_AVAILABLE, false),
    NAMED(CL_BUILD_PROGRAM_FAILURE, false),
    NAMED(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, false),
    NAMED(CL_INVALID_BINARY, false),
    NAMED(CL_INVALID_BUILD_OPTIONS, false),
    NAMED(CL_INVALID_COMMAND_QUEUE, false),
    NAMED(CL_INVALID_DEVICE, false),
    NAMED(CL_INVALID_WORK_GROUP_SIZE, false),
};

bool opencl_check(cl_int status, const char *doing, opencl_fault *fault) {
    if (status == CL_SUCCESS)
        return true;
    fault->too_full = status == CL_MEM_OBJECT_ALLOCATION_FAILURE;
    for (size_t i = 0; i < COUNT_OF(failures); i++) {
        if (failures[i].status == status) {
            fault->out_of_memory = failures[i].out_of_memory;
            return FAIL(fault->err, "%s failed: %s", doing, failures[i].name);
        }
    }
    fault->out_of_memory = false;
    return FAIL(fault->err, "%s failed: OpenCL error %d", doing, status);
}
