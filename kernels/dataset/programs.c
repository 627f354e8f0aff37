#include "kernels/dataset/programs.h"

#include <stdio.h>
#include <stdlib.h>

#include "common/memory.h"
#include "kernels/opencl/program.h"

static void release(search_program *own) {
    if (own->search)
        clReleaseKernel(own->search);
    if (own->prepare_job)
        clReleaseKernel(own->prepare_job);
    if (own->program)
        clReleaseProgram(own->program);
    own->search = own->prepare_job = NULL;
    own->program = NULL;
}

static bool build(const programs *p, search_program *own) {
    opencl_fault fault = {.err = &own->err};
    const dataset_variant *variant = own->key.variant;
    char *generated = p->family->generate ? p->family->generate(p->alg, own->key.period) : NULL;
    char *source = must_format("%s%s", generated ? generated : "", variant->source);
    char limit[64] = "";
    if (variant->nvidia_registers > 0 && program_nvidia_generation(&p->c->dev) > 0)
        snprintf(limit, sizeof limit, "-DLIMITS_REGISTERS -cl-nv-maxrregcount=%u",
                 variant->nvidia_registers);
    char *definitions =
        must_format("-DTHREADS=%u -DPARTS=%u %s %s", variant->threads, own->key.parts,
                    variant->definitions ? variant->definitions : "", limit);
    own->program = program_build(p->c, source, definitions, p->cache_dir, &fault);
    free(definitions);
    free(source);
    free(generated);
    if (!own->program)
        return false;
    cl_int status;
    own->search = clCreateKernel(own->program, "search", &status);
    if (status == CL_SUCCESS && p->family->job_groups > 0)
        own->prepare_job = clCreateKernel(own->program, "prepare_job", &status);
    return opencl_check(status, "search", &fault);
}

/* The old program is released here too, since a driver may wait for the device to do that. */
static void *compile(void *argument) {
    programs *p = argument;
    release(p->compiling);
    p->in_compiler = true;
    p->compiling->failed = !build(p, p->compiling);
    p->in_compiler = false;
    p->compiled = true;
    return NULL;
}

static void join(programs *p) {
    pthread_join(p->compiler, NULL);
    p->compiling = NULL;
    p->compiled = false;
}

static bool serves(const search_program *own, program_key key) {
    return own->asked_at > 0 && own->key.period == key.period && own->key.parts == key.parts;
}

const search_program *programs_get(programs *p, program_key key) {
    if (p->compiled)
        join(p);
    search_program *oldest = p->entries;
    for (search_program *own = p->entries; own < p->entries + KEPT_PROGRAMS; own++) {
        if (serves(own, key) && own->key.variant == key.variant) {
            own->asked_at = ++p->requests;
            return own == p->compiling ? NULL : own;
        }
        oldest = own->asked_at < oldest->asked_at ? own : oldest;
    }
    if (!p->compiling) {
        oldest->key = key;
        oldest->asked_at = ++p->requests;
        p->compiling = oldest;
        if (pthread_create(&p->compiler, NULL, compile, p) != 0)
            abort(); /* as when memory runs out */
    }
    return NULL;
}

const search_program *programs_any(programs *p, program_key key) {
    for (search_program *own = p->entries; own < p->entries + KEPT_PROGRAMS; own++) {
        if (own != p->compiling && serves(own, key) && !own->failed) {
            own->asked_at = ++p->requests;
            return own;
        }
    }
    return NULL;
}

void programs_close(programs *p) {
    if (p->compiling)
        join(p);
    for (size_t i = 0; i < KEPT_PROGRAMS; i++)
        release(&p->entries[i]);
    free(p->cache_dir);
}
