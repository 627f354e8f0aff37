/* For LD_PRELOAD: makes a real OpenCL device sick while a file exists. A file that is not empty
 * holds the id of the one device whose workers are sick.
 *
 * SICK_GPU_MISCALCULATES names a file that garbles each kernel's first argument. SICK_GPU_HANGS
 * names one that keeps every command from ever ending, SICK_GPU_DAWDLES one that makes each poll
 * slow, and SICK_GPU_BUILDS one that holds builds up. With SICK_GPU_IMMORTAL's, SIGKILL has no
 * effect; with SICK_GPU_LINGERS's, a process cannot exit; and with SICK_GPU_CROWDED's, buffers of
 * over 1 MiB are refused. SICK_GPU_SPINS names one that gains a letter for each launch (L), poll
 * (P), sleep (S), and wait in which NVIDIA's driver spins (W). With SICK_GPU_OVERFLOWS's, every
 * Cuckoo graph reports a lost edge. With SICK_GPU_FORGETS's, each search of a dataset first wipes
 * it; SICK_GPU_GLITCHES's does that once, and is deleted. With SICK_GPU_MISSES's, a scan finds
 * nothing at a target that is harder than the self-test's; with SICK_GPU_ERRS's, it hashes another
 * header there.
 *
 * With SICK_GPU_BUFFER, a number of bytes, the device is of no known maker, caps each buffer at
 * that, and has 32 KiB of local memory.
 *
 * SICK_GPU_POSES is a number, or the path of a file of one: the device poses as so many AMD GPUs,
 * on buses 1, 2 and so on. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "kernels/scan/launch.h"

#define NEXT(function) ((__typeof__(function) *)dlsym(RTLD_NEXT, #function))

enum { QUERY_PCI_KHR = 0x410f, VENDOR_AMD = 0x1002, DATASET_ARGUMENT = 4 };
enum { SELF_TEST_TARGET = 0xffffff };

static ssize_t read_file(const char *path, char *bytes, size_t room) {
    int file = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (file < 0)
        return -1;
    ssize_t size = read(file, bytes, room);
    close(file);
    return size;
}

static bool suffers(const char *variable) {
    char id[32];
    ssize_t id_size = read_file(getenv(variable), id, sizeof id);
    if (id_size <= 0)
        return id_size == 0;
    char command[64];
    ssize_t size = read_file("/proc/self/cmdline", command, sizeof command);
    return size > 0 && memmem(command, (size_t)size, id, (size_t)id_size);
}

/* A worker drops the pose, since PoCL takes half a minute to compile the kernels of a GPU. Its
 * command line in /proc stays as it was, and it has its id back once it has found the device. */
static char worker_id[32] = "cpu0";
static const char *posed_id;

__attribute__((constructor)) static void drop_pose(int argc, char **argv) {
    if (getenv("SICK_GPU_POSES") && argc > 3 && strcmp(argv[1], "worker") == 0 &&
        strcmp(argv[2], "--devices") == 0) {
        posed_id = argv[3];
        argv[3] = worker_id;
        unsetenv("SICK_GPU_POSES");
    }
}

static cl_uint pose_count(void) {
    const char *count = getenv("SICK_GPU_POSES");
    char text[16] = "";
    if (count && *count == '/' && read_file(count, text, sizeof text - 1) > 0)
        count = text;
    return count ? (cl_uint)strtoul(count, NULL, 10) : 0;
}

cl_int clGetDeviceIDs(cl_platform_id platform, cl_device_type device_type, cl_uint num_entries,
                      cl_device_id *devices, cl_uint *num_devices) {
    cl_int status = NEXT(clGetDeviceIDs)(platform, pose_count() ? CL_DEVICE_TYPE_CPU : device_type,
                                         num_entries, devices, num_devices);
    if (status != CL_SUCCESS || pose_count() == 0 || !devices || !num_devices)
        return status;
    for (*num_devices = 1; *num_devices < pose_count() && *num_devices < num_entries;)
        devices[(*num_devices)++] = devices[0];
    return status;
}

/* The GPUs share one handle, so each question about an address gets the next one. */
cl_int clGetDeviceInfo(cl_device_id device, cl_device_info param_name, size_t param_value_size,
                       void *param_value, size_t *param_value_size_ret) {
    static cl_uint asked;
    const char *cap = getenv("SICK_GPU_BUFFER");
    switch (cap ? param_name : 0) {
    case CL_DEVICE_MAX_MEM_ALLOC_SIZE:
        *(cl_ulong *)param_value = strtoull(cap, NULL, 10);
        return CL_SUCCESS;
    case CL_DEVICE_LOCAL_MEM_SIZE:
        *(cl_ulong *)param_value = 32768;
        return CL_SUCCESS;
    case CL_DEVICE_VENDOR_ID:
        *(cl_uint *)param_value = 0;
        return CL_SUCCESS;
    default:
        break;
    }
    switch (pose_count() ? param_name : 0) {
    case QUERY_PCI_KHR:
        memcpy(param_value, (cl_uint[4]){0, ++asked}, sizeof(cl_uint[4]));
        return CL_SUCCESS;
    case CL_DEVICE_TYPE:
        *(cl_device_type *)param_value = CL_DEVICE_TYPE_GPU;
        return CL_SUCCESS;
    case CL_DEVICE_VENDOR_ID:
        *(cl_uint *)param_value = VENDOR_AMD;
        return CL_SUCCESS;
    case CL_DEVICE_HOST_UNIFIED_MEMORY:
        *(cl_bool *)param_value = CL_FALSE;
        return CL_SUCCESS;
    default:
        return NEXT(clGetDeviceInfo)(device, param_name, param_value_size, param_value,
                                     param_value_size_ret);
    }
}

cl_int clBuildProgram(cl_program program, cl_uint num_devices, const cl_device_id *device_list,
                      const char *options, void (*pfn_notify)(cl_program, void *),
                      void *user_data) {
    while (suffers("SICK_GPU_BUILDS"))
        usleep(20000);
    return NEXT(clBuildProgram)(program, num_devices, device_list, options, pfn_notify, user_data);
}

cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t size, void *host_ptr,
                      cl_int *errcode_ret) {
    if (posed_id)
        snprintf(worker_id, sizeof worker_id, "%s", posed_id);
    if (size <= 1 << 20 || !suffers("SICK_GPU_CROWDED"))
        return NEXT(clCreateBuffer)(context, flags, size, host_ptr, errcode_ret);
    *errcode_ret = CL_MEM_OBJECT_ALLOCATION_FAILURE;
    return NULL;
}

int kill(pid_t pid, int sig) {
    return sig == SIGKILL && suffers("SICK_GPU_IMMORTAL") ? 0 : NEXT(kill)(pid, sig);
}

__attribute__((destructor)) static void linger(void) {
    while (suffers("SICK_GPU_LINGERS"))
        sleep(1);
}

static void note(char letter) {
    const char *path = getenv("SICK_GPU_SPINS");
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
    static cl_uint overflows;
    if (blocking_read)
        note('W');
    if (suffers("SICK_GPU_OVERFLOWS") && ++overflows)
        NEXT(clEnqueueFillBuffer)
    (command_queue, buffer, &overflows, sizeof overflows, 0, sizeof overflows, 0, NULL, NULL);
    return NEXT(clEnqueueReadBuffer)(command_queue, buffer, blocking_read, offset, size, ptr,
                                     num_events_in_wait_list, event_wait_list, event);
}

static cl_mem searched; /* the dataset of the launch whose arguments were just set, or NULL */

static void wipe(cl_command_queue queue, cl_mem buffer) {
    size_t size = 0;
    NEXT(clGetMemObjectInfo)(buffer, CL_MEM_SIZE, sizeof size, &size, NULL);
    NEXT(clEnqueueFillBuffer)(queue, buffer, "", 1, 0, size, 0, NULL, NULL);
}

cl_int clEnqueueNDRangeKernel(cl_command_queue command_queue, cl_kernel kernel, cl_uint work_dim,
                              const size_t *global_work_offset, const size_t *global_work_size,
                              const size_t *local_work_size, cl_uint num_events_in_wait_list,
                              const cl_event *event_wait_list, cl_event *event) {
    note('L');
    const char *glitch = getenv("SICK_GPU_GLITCHES");
    if (searched && (suffers("SICK_GPU_FORGETS") || (glitch && unlink(glitch) == 0)))
        wipe(command_queue, searched);
    searched = NULL;
    return NEXT(clEnqueueNDRangeKernel)(command_queue, kernel, work_dim, global_work_offset,
                                        global_work_size, local_work_size, num_events_in_wait_list,
                                        event_wait_list, event);
}

cl_int clSetKernelArg(cl_kernel kernel, cl_uint arg_index, size_t arg_size, const void *arg_value) {
    static const unsigned char garbage[64] = "not the value that was meant";
    if (arg_index == 0 && arg_size <= sizeof garbage && suffers("SICK_GPU_MISCALCULATES"))
        arg_value = garbage;
    scan_launch scan;
    if (arg_index == 0 && arg_size == sizeof scan &&
        ((const scan_launch *)arg_value)->target < SELF_TEST_TARGET) {
        scan = *(const scan_launch *)arg_value;
        scan.target = suffers("SICK_GPU_MISSES") ? 0 : scan.target;
        scan.job[0] ^= suffers("SICK_GPU_ERRS");
        arg_value = &scan;
    }
    if (arg_index == DATASET_ARGUMENT && arg_size == sizeof(cl_mem) && arg_value)
        searched = *(const cl_mem *)arg_value;
    return NEXT(clSetKernelArg)(kernel, arg_index, arg_size, arg_value);
}

cl_int clGetEventInfo(cl_event event, cl_event_info param_name, size_t param_value_size,
                      void *param_value, size_t *param_value_size_ret) {
    note('P');
    if (suffers("SICK_GPU_DAWDLES"))
        usleep(100000);
    cl_int status = NEXT(clGetEventInfo)(event, param_name, param_value_size, param_value,
                                         param_value_size_ret);
    if (param_name == CL_EVENT_COMMAND_EXECUTION_STATUS && suffers("SICK_GPU_HANGS"))
        *(cl_int *)param_value = CL_RUNNING;
    return status;
}
