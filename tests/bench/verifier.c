/* Prints how many finds a second one thread verifies, for each algorithm that is slow to verify. */
#include <math.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "common/memory.h"
#include "pow/algorithm.h"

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

int main(void) {
    if (sodium_init() < 0)
        return EXIT_FAILURE;
    for (size_t i = 0; i < algorithm_count(); i++) {
        if (algorithm_at(i)->is_slow)
            measure(algorithm_at(i));
    }
    return EXIT_SUCCESS;
}
