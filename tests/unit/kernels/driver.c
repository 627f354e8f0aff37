#include "tests/unit/kernels/driver.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "common/memory.h"
#include "kernels/batch/shapes.h"
#include "kernels/cuckoo/step.h"
#include "kernels/dataset/launch.h"
#include "kernels/opencl/api.h"
#include "kernels/scan/launch.h"
#include "tests/unit/support.h"

/* The program's own definitions of these functions come before the loader's. */
#define REAL(function) ((__typeof__(function) *)dlsym(RTLD_NEXT, #function))

static driver_habits habits; /* NOLINT(*-non-const-global-variables): the API has no context */
static uint64_t allocated;   /* NOLINT(*-non-const-global-variables) */

driver_habits *driver_reset(device *cpu) {
    device_table found;
    error err;
    if (!device_discover("cpu", &found, &err))
        fail_msg("%s", err.text);
    *cpu = found.items[0];
    habits = (driver_habits){0};
    return &habits;
}

static bool is_over(uint64_t bytes) {
    bool over = habits.free_bytes > 0 && bytes > habits.free_bytes;
    habits.refusals += over;
    return over;
}

cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t size, void *host_ptr,
                      cl_int *errcode_ret) {
    if (!habits.late_refusal && is_over(allocated + size)) {
        *errcode_ret = CL_MEM_OBJECT_ALLOCATION_FAILURE;
        return NULL;
    }
    segment *segments = host_ptr;
    for (size_t i = 0; habits.shrinks_coarse && segments && i < size / sizeof *segments; i++)
        segments[i].capacity /= 2;
    allocated += size;
    return REAL(clCreateBuffer)(context, flags, size, host_ptr, errcode_ret);
}

cl_int clReleaseMemObject(cl_mem memobj) {
    size_t size = 0;
    clGetMemObjectInfo(memobj, CL_MEM_SIZE, sizeof size, &size, NULL);
    allocated -= size;
    return REAL(clReleaseMemObject)(memobj);
}

static void note_step(cl_kernel kernel, const step_parameters *step) {
    char name[64] = "";
    clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, sizeof name, name, NULL);
    habits.seeders += step->seeders > 0;
    habits.done_bitmaps += step->done_bitmap != 0;
    habits.deferred_passes[step->side] += step->pending == DEFERRED_EDGES;
    habits.recoveries += strcmp(name, "recover") == 0;
}

cl_int clSetKernelArg(cl_kernel kernel, cl_uint arg_index, size_t arg_size, const void *arg_value) {
    if (arg_size == sizeof(scan_launch)) {
        scan_launch launch = *(const scan_launch *)arg_value;
        habits.nonces_launched += launch.count;
        launch.job[0] ^= habits.garbles_keys;
        return REAL(clSetKernelArg)(kernel, arg_index, arg_size, &launch);
    }
    if (habits.spoils_items && arg_size == sizeof(dataset_slice)) {
        dataset_slice slice = *(const dataset_slice *)arg_value;
        slice.parents /= 2;
        return REAL(clSetKernelArg)(kernel, arg_index, arg_size, &slice);
    }
    static const uint64_t other_keys[4] = {1, 2, 3, 4};
    step_parameters step;
    if (arg_index == 0 && habits.late_refusal && ++habits.launches % 10 == 0 && is_over(allocated))
        return habits.late_refusal;
    if (arg_size == sizeof(batch_input)) {
        batch_input input = *(const batch_input *)arg_value;
        input.words[0] ^= habits.garbles_keys;
        return REAL(clSetKernelArg)(kernel, arg_index, arg_size, &input);
    }
    if (arg_index == 0 && habits.garbles_keys)
        arg_value = other_keys;
    if (arg_index == 1 && arg_size == sizeof step)
        note_step(kernel, arg_value);
    if (arg_index == 1 && habits.shrinks_fine) {
        step = *(const step_parameters *)arg_value;
        if (step.chunks > 0)
            step.capacity = MAX(step.capacity / 1024, 1) * 512;
        arg_value = &step;
    }
    return REAL(clSetKernelArg)(kernel, arg_index, arg_size, arg_value);
}

cl_int clEnqueueNDRangeKernel(cl_command_queue command_queue, cl_kernel kernel, cl_uint work_dim,
                              const size_t *global_work_offset, const size_t *global_work_size,
                              const size_t *local_work_size, cl_uint num_events_in_wait_list,
                              const cl_event *event_wait_list, cl_event *event) {
    char name[64] = "";
    if (local_work_size[0] == 128 && (habits.skips_nonces || habits.refuses_groups))
        clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, sizeof name, name, NULL);
    const bool is_sick = strcmp(name, "search") == 0;
    if (is_sick && habits.refuses_groups)
        return CL_OUT_OF_RESOURCES;
    return REAL(clEnqueueNDRangeKernel)(command_queue, kernel, work_dim, global_work_offset,
                                        is_sick ? local_work_size : global_work_size,
                                        local_work_size, num_events_in_wait_list, event_wait_list,
                                        event);
}

cl_program clCreateProgramWithSource(cl_context context, cl_uint count, const char **strings,
                                     const size_t *lengths, cl_int *errcode_ret) {
    habits.source_builds++;
    return REAL(clCreateProgramWithSource)(context, count, strings, lengths, errcode_ret);
}
