/* Prints how many solutions a second one thread verifies, for each algorithm that is slow to
 * verify. */
#include <math.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "common/memory.h"
#include "pow/ethash.h"
#include "pow/kawpow.h"
#include "pow/light.h"

enum { HASHES = 100 };

static void measure(const algorithm *alg) {
    const uint8_t bytes[HEADER_CAPACITY] = {0};
    void *scratch = algorithm_new_scratch();
    header hdr;
    error unreachable;
    alg->lay_out(NULL, bytes, alg->header_size, &hdr, &unreachable);
    double total = 0, quickest = INFINITY; /* seconds of the processor */
    for (uint64_t nonce = 0; nonce < HASHES; nonce++) {
        checked out;
        clock_t began = clock();
        algorithm_verify(alg, &hdr, nonce, NULL, scratch, &out);
        double took = (double)(clock() - began) / CLOCKS_PER_SEC;
        total += took;
        quickest = MIN(quickest, took);
    }
    printf("%-8s %6.1f H/s; the quickest of %d took %.1f ms\n", alg->name, HASHES / total, HASHES,
           1000 * quickest);
    free(scratch);
}

static void measure_light(const algorithm *alg) {
    header hdr;
    epoch e;
    error unreachable;
    alg->lay_out(NULL, (const uint8_t[HEADER_HASH_SIZE]){0}, HEADER_HASH_SIZE, &hdr, &unreachable);
    hdr.height = alg->dataset->typical_height;
    epoch_of_height(alg, hdr.height, &e, &unreachable);
    clock_t began = clock();
    light_cache *cache = light_cache_new(&e, NULL);
    printf("%-8s cache in %.1f s", alg->name, (double)(clock() - began) / CLOCKS_PER_SEC);
    uint64_t nonce = 0;
    for (size_t count = 1; count <= MAX_VERIFIED_AT_ONCE; count *= 2) {
        began = clock();
        for (int i = 0; i < HASHES; i++) {
            epoch_task tasks[MAX_VERIFIED_AT_ONCE];
            for (size_t t = 0; t < count; t++)
                tasks[t] = (epoch_task){.hdr = &hdr, .nonce = nonce++};
            epoch_verify_several(alg, cache, tasks, count);
        }
        printf("; %.1f H/s by %zu",
               (double)count * HASHES * CLOCKS_PER_SEC / (double)(clock() - began), count);
    }
    putchar('\n');
    free(cache);
}

int main(void) {
    if (sodium_init() < 0)
        return EXIT_FAILURE;
    for (size_t i = 0; i < algorithm_count(); i++) {
        if (algorithm_at(i)->is_slow)
            measure(algorithm_at(i));
    }
    measure_light(&ethash_algorithms[ETCHASH]);
    measure_light(&kawpow_algorithms[KAWPOW]);
    return EXIT_SUCCESS;
}
