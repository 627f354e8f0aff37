/* For LD_PRELOAD: makes a real OpenCL device sick while a file exists.
 *
 * SICK_CARD_MISCALCULATES names a file that garbles each kernel's first argument. SICK_CARD_HANGS
 * names one that keeps every command from ever ending. SICK_CARD_SPINS names one that gains a
 * letter for each launch (L), poll (P), sleep (S), and wait in which NVIDIA's driver spins (W). */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define NEXT(function) ((__typeof__(function) *)dlsym(RTLD_NEXT, #function))

static bool suffers(const char *variable) {
    const char *path = getenv(variable);
    return path && access(path, F_OK) == 0;
}

static void note(char letter) {
    const char *path = getenv("SICK_CARD_SPINS");
    int file = path ? open(path, O_WRONLY | O_APPEND | O_CLOEXEC) : -1;
    if (file >= 0 && (write(file, &letter, 1) != 1 || close(file) != 0))
        abort();
}

int nanosleep(const struct timespec *requested_time, struct timespec *remaining) {
    note('S');
    return NEXT(nanosleep)(requested_time, remaining);
}

cl_int clFinish(cl_command_queue command_queue) {
    note('W');
    return NEXT(clFinish)(command_queue);
}

cl_int clWaitForEvents(cl_uint num_events, const cl_event *event_list) {
    note('W');
    return NEXT(clWaitForEvents)(num_events, event_list);
}

cl_int clEnqueueReadBuffer(cl_command_queue command_queue, cl_mem buffer, cl_bool blocking_read,
                           size_t offset, size_t size, void *ptr, cl_uint num_events_in_wait_list,
                           const cl_event *event_wait_list, cl_event *event) {
    if (blocking_read)
        note('W');
    return NEXT(clEnqueueReadBuffer)(command_queue, buffer, blocking_read, offset, size, ptr,
                                     num_events_in_wait_list, event_wait_list, event);
}

cl_int clEnqueueNDRangeKernel(cl_command_queue command_queue, cl_kernel kernel, cl_uint work_dim,
                              const size_t *global_work_offset, const size_t *global_work_size,
                              const size_t *local_work_size, cl_uint num_events_in_wait_list,
                              const cl_event *event_wait_list, cl_event *event) {
    note('L');
    return NEXT(clEnqueueNDRangeKernel)(command_queue, kernel, work_dim, global_work_offset,
                                        global_work_size, local_work_size, num_events_in_wait_list,
                                        event_wait_list, event);
}

cl_int clSetKernelArg(cl_kernel kernel, cl_uint arg_index, size_t arg_size, const void *arg_value) {
    static const unsigned char garbage[64] = "not the value that was meant";
    if (arg_index == 0 && arg_size <= sizeof garbage && suffers("SICK_CARD_MISCALCULATES"))
        arg_value = garbage;
    return NEXT(clSetKernelArg)(kernel, arg_index, arg_size, arg_value);
}

cl_int clGetEventInfo(cl_event event, cl_event_info param_name, size_t param_value_size,
                      void *param_value, size_t *param_value_size_ret) {
    note('P');
    cl_int status = NEXT(clGetEventInfo)(event, param_name, param_value_size, param_value,
                                         param_value_size_ret);
    if (param_name == CL_EVENT_COMMAND_EXECUTION_STATUS && suffers("SICK_CARD_HANGS"))
        *(cl_int *)param_value = CL_RUNNING;
    return status;
}
