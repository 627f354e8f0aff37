/* The host's part of KawPow's kernel: each period's program as source text, so that the registers
 * of the program are the GPU's. */
#include <stdio.h>
#include <stdlib.h>

#include "common/memory.h"
#include "kernels/dataset/dataset.h"
#include "pow/kawpow.h"

extern const char kawpow_source[];

static uint32_t period_length(const algorithm *alg) {
    return kawpow_rules_of(alg)->period_length;
}

static void define_words(FILE *out, const char *name, const uint32_t *words, size_t count) {
    fprintf(out, "#define %s", name);
    for (size_t i = 0; i < count; i++)
        fprintf(out, " %uu,", words[i]);
    fputc('\n', out);
}

static void write_step(FILE *out, const kawpow_step *step) {
    if (step->kind == STEP_DATASET && step->a == 0)
        fputs("\n#define TAKE_ROW", out);
    fprintf(out, " MERGE(%u, ", step->to);
    if (step->kind == STEP_CACHE)
        fprintf(out, "HEAD(%u)", step->a);
    else if (step->kind == STEP_MATH)
        fprintf(out, "MATH(%u, %u, %u)", step->operation, step->a, step->b);
    else
        fprintf(out, "row.s%u", step->a);
    fprintf(out, ", %u, %u)", step->merge, step->rotation);
}

static char *generate(const algorithm *alg, uint32_t period) {
    const kawpow_rules *rules = kawpow_rules_of(alg);
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        abort();
    define_words(out, "FIRST_PADDING", rules->first_padding, KAWPOW_FIRST_PADDING);
    define_words(out, "LAST_PADDING", rules->last_padding, KAWPOW_LAST_PADDING);
    fprintf(out, "#define REGISTERS %u\n#define PROGRAM", rules->registers);
    kawpow_step steps[KAWPOW_MAX_STEPS];
    const size_t count = kawpow_program(rules, period, steps);
    for (size_t i = 0; i < count; i++)
        write_step(out, &steps[i]);
    fputc('\n', out);
    fclose(out);
    return text;
}

#define VARIANT(group, held, registers)                                                            \
    {                                                                                              \
        .name = #group "x" #held, .source = kawpow_source, .definitions = "-DHELD=" #held,         \
        .threads = (group), .nonces_per_group = (group),                                           \
        .local_memory = 16384 + (group) * (32 + (held)), .nvidia_registers = (registers)           \
    }

static const dataset_variant variants[] = {VARIANT(128, 2, 96), VARIANT(256, 2, 128),
                                           VARIANT(256, 1, 64)};

static const dataset_family kawpow = {.builder = &item_builder,
                                      .variants = variants,
                                      .variant_count = COUNT_OF(variants),
                                      .period_length = period_length,
                                      .generate = generate};

static void *open_kawpow(const algorithm *alg, const opencl_context *c, uint64_t budget,
                         const solver_options *options, solver_progress *progress,
                         opencl_fault *fault) {
    return dataset_open(&kawpow, alg, c, budget, options, progress, fault);
}

const solver_family kawpow_family = {.name = "kawpow", .open = open_kawpow, DATASET_FAMILY};
