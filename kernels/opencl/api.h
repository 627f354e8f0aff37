/* The OpenCL 1.2 interface, and its failures in words. */
#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include "common/error.h"

typedef struct {
    error *err;
    bool out_of_memory; /* a smaller request might succeed */
    bool too_full;      /* and it was surely memory that lacked, not a kernel that crashed */
    bool unknown_plan;
} opencl_fault;

/* Whether `status` is a success. Otherwise the fault says "`doing` failed", and why. */
bool opencl_check(cl_int status, const char *doing, opencl_fault *fault);
