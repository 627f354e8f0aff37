/* An OpenCL driver that lists whatever the variable FAKE_ICD describes, and can build nothing.
 *
 * The value is JSON, or the path of a file of it: {"platforms": [{"vendor": TEXT, "devices":
 * [DEVICE, ...]}, ...]}, with "fault": "hang" or "crash" for a driver that does so while it loads.
 * A device maps each query's number, in decimal, to the answer's bytes in hex. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl_icd.h>
#include <jansson.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define BUILD_LOG "<source>:7:3: error: the fake driver builds nothing\n    at all\n"
#define UNUSED __attribute__((unused))

enum { MAX_OBJECTS = 8, MAX_ANSWER = 256 };

/* Every kind of handle. The loader finds the functions through the first member. */
typedef struct {
    const cl_icd_dispatch *dispatch;
    const json_t *described;
} object;

typedef struct {
    object self;
    object devices[MAX_OBJECTS];
    cl_uint device_count;
} fake_platform;

/* A driver has nowhere else to keep these. They are written once, when the loader first asks. */
static json_t *description;
static fake_platform platforms[MAX_OBJECTS];
static object anything;

static cl_int answer(const void *bytes, size_t size, size_t room, void *out, size_t *size_out) {
    if (out && room < size)
        return CL_INVALID_VALUE;
    if (out)
        memcpy(out, bytes, size);
    if (size_out)
        *size_out = size;
    return CL_SUCCESS;
}

static cl_int platform_info(cl_platform_id platform, cl_platform_info what, size_t room, void *out,
                            size_t *size_out) {
    const char *text = "Fake";
    if (what == CL_PLATFORM_VENDOR)
        text = json_string_value(json_object_get(((object *)platform)->described, "vendor"));
    else if (what == CL_PLATFORM_EXTENSIONS)
        text = "cl_khr_icd";
    else if (what == CL_PLATFORM_VERSION)
        text = "OpenCL 1.2 Fake";
    return answer(text, strlen(text) + 1, room, out, size_out);
}

static cl_int device_ids(cl_platform_id platform, cl_device_type type UNUSED, cl_uint room,
                         cl_device_id *out, cl_uint *count) {
    fake_platform *fake = (fake_platform *)platform;
    for (cl_uint i = 0; out && i < room && i < fake->device_count; i++)
        out[i] = (cl_device_id)&fake->devices[i];
    if (count)
        *count = fake->device_count;
    return fake->device_count > 0 ? CL_SUCCESS : CL_DEVICE_NOT_FOUND;
}

static cl_int device_info(cl_device_id device, cl_device_info what, size_t room, void *out,
                          size_t *size_out) {
    char key[16];
    snprintf(key, sizeof key, "%u", what);
    const char *hex = json_string_value(json_object_get(((object *)device)->described, key));
    if (!hex)
        return CL_INVALID_VALUE;
    unsigned char bytes[MAX_ANSWER];
    size_t size = 0;
    for (; hex[2 * size] && size < sizeof bytes; size++)
        bytes[size] =
            (unsigned char)strtoul((char[]){hex[2 * size], hex[2 * size + 1], 0}, NULL, 16);
    return answer(bytes, size, room, out, size_out);
}

static void *made(cl_int *status) {
    if (status)
        *status = CL_SUCCESS;
    return &anything;
}

static cl_context make_context(const cl_context_properties *properties UNUSED, cl_uint count UNUSED,
                               const cl_device_id *devices UNUSED,
                               void (*notify)(const char *, const void *, size_t, void *) UNUSED,
                               void *user UNUSED, cl_int *status) {
    return made(status);
}

static cl_command_queue make_queue(cl_context context UNUSED, cl_device_id device UNUSED,
                                   cl_command_queue_properties properties UNUSED, cl_int *status) {
    return made(status);
}

static cl_program make_program(cl_context context UNUSED, cl_uint count UNUSED,
                               const char **sources UNUSED, const size_t *sizes UNUSED,
                               cl_int *status) {
    return made(status);
}

static cl_int build(cl_program program UNUSED, cl_uint count UNUSED,
                    const cl_device_id *devices UNUSED, const char *options UNUSED,
                    void (*notify)(cl_program, void *) UNUSED, void *user UNUSED) {
    return CL_BUILD_PROGRAM_FAILURE;
}

static cl_int build_info(cl_program program UNUSED, cl_device_id device UNUSED,
                         cl_program_build_info what, size_t room, void *out, size_t *size_out) {
    if (what != CL_PROGRAM_BUILD_LOG)
        return CL_INVALID_VALUE;
    return answer(BUILD_LOG, sizeof BUILD_LOG, room, out, size_out);
}

static cl_int accept_context(cl_context context UNUSED) {
    return CL_SUCCESS;
}

static cl_int accept_queue(cl_command_queue queue UNUSED) {
    return CL_SUCCESS;
}

static cl_int accept_program(cl_program program UNUSED) {
    return CL_SUCCESS;
}

static const cl_icd_dispatch dispatch = {
    .clGetPlatformInfo = platform_info,
    .clGetDeviceIDs = device_ids,
    .clGetDeviceInfo = device_info,
    .clCreateContext = make_context,
    .clCreateCommandQueue = make_queue,
    .clCreateProgramWithSource = make_program,
    .clBuildProgram = build,
    .clGetProgramBuildInfo = build_info,
    .clFinish = accept_queue,
    .clReleaseContext = accept_context,
    .clReleaseCommandQueue = accept_queue,
    .clReleaseProgram = accept_program,
};

static void load(void) {
    const char *text = getenv("FAKE_ICD");
    if (text && *text == '/')
        description = json_load_file(text, 0, NULL);
    else
        description = json_loads(text ? text : "{}", 0, NULL);
    const char *fault = json_string_value(json_object_get(description, "fault"));
    if (fault && strcmp(fault, "crash") == 0)
        raise(SIGABRT);
    if (fault)
        pause();
    anything.dispatch = &dispatch;
    for (size_t i = 0; i < MAX_OBJECTS; i++) {
        const json_t *platform = json_array_get(json_object_get(description, "platforms"), i);
        const json_t *devices = json_object_get(platform, "devices");
        platforms[i].self = (object){&dispatch, platform};
        for (size_t k = 0; k < MAX_OBJECTS && json_array_get(devices, k); k++)
            platforms[i].devices[platforms[i].device_count++] =
                (object){&dispatch, json_array_get(devices, k)};
    }
}

static cl_int platform_ids(cl_uint room, cl_platform_id *out, cl_uint *count_out) {
    if (!description)
        load();
    cl_uint count = 0;
    for (; count < MAX_OBJECTS && platforms[count].self.described; count++) {
        if (out && count < room)
            out[count] = (cl_platform_id)&platforms[count];
    }
    if (count_out)
        *count_out = count;
    return count > 0 ? CL_SUCCESS : CL_PLATFORM_NOT_FOUND_KHR;
}

void *clGetExtensionFunctionAddress(const char *func_name) {
    if (strcmp(func_name, "clIcdGetPlatformIDsKHR") == 0)
        return (void *)platform_ids;
    return strcmp(func_name, "clGetPlatformInfo") == 0 ? (void *)platform_info : NULL;
}
