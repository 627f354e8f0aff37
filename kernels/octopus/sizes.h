/* What the host and Octopus's kernels both know. It is compiled as C and as OpenCL C, and the
 * kernels do not build if they need more. */
#ifndef ROOKERY_KERNELS_OCTOPUS_SIZES_H
#define ROOKERY_KERNELS_OCTOPUS_SIZES_H

enum { GROUP_NONCES = 32, JOB_TABLE_SIZE = 200 * 1024, LOCAL_MEMORY_SIZE = 29 * 1024 };

#endif
