/* For LD_PRELOAD: makes a real OpenCL device sick while a file exists.
 *
 * SICK_CARD_MISCALCULATES names a file that garbles each kernel's first argument. SICK_CARD_HANGS
 * names one that keeps every command from ever ending. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <dlfcn.h>
#include <stdbool.h>
#include <stdlib.h>
#include <unistd.h>

#define NEXT(function) ((__typeof__(function) *)dlsym(RTLD_NEXT, #function))

static bool suffers(const char *variable) {
    const char *path = getenv(variable);
    return path && access(path, F_OK) == 0;
}

cl_int clSetKernelArg(cl_kernel kernel, cl_uint arg_index, size_t arg_size, const void *arg_value) {
    static const unsigned char garbage[64] = "not the value that was meant";
    if (arg_index == 0 && arg_size <= sizeof garbage && suffers("SICK_CARD_MISCALCULATES"))
        arg_value = garbage;
    return NEXT(clSetKernelArg)(kernel, arg_index, arg_size, arg_value);
}

cl_int clGetEventInfo(cl_event event, cl_event_info param_name, size_t param_value_size,
                      void *param_value, size_t *param_value_size_ret) {
    cl_int status = NEXT(clGetEventInfo)(event, param_name, param_value_size, param_value,
                                         param_value_size_ret);
    if (param_name == CL_EVENT_COMMAND_EXECUTION_STATUS && suffers("SICK_CARD_HANGS"))
        *(cl_int *)param_value = CL_RUNNING;
    return status;
}
