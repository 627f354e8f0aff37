#include "controller/model/credit.h"

#include <gmp.h>
#include <string.h>

credit credit_for(const algorithm *alg, const u256 *target) {
    mpz_t winners;
    mpz_t work;
    mpz_inits(winners, work, NULL);
    mpz_import(winners, sizeof target->bytes, 1, 1, 0, 0, target->bytes);
    mpz_add_ui(winners, winners, 1);

    /* Grin's target for difficulty 2 proves 83.999... graphs: rounding down would lose 1 in 84. */
    mpz_set_ui(work, 2UL * alg->work_per_solution);
    mpz_mul_2exp(work, work, 256);
    mpz_fdiv_q(work, work, winners);
    mpz_cdiv_q_ui(work, work, 2);

    credit value = ~(credit)0;
    if (mpz_sizeinbase(work, 2) <= 8 * sizeof value)
        mpz_export(&value, NULL, 1, sizeof value, 0, 0, work);
    mpz_clears(winners, work, NULL);
    return value;
}

char *credit_format(credit value, char text[CREDIT_TEXT_SIZE]) {
    char *end = text + CREDIT_TEXT_SIZE;
    char *at = end;
    *--at = '\0';
    do {
        *--at = (char)('0' + value % 10);
        value /= 10;
    } while (value > 0);
    return memmove(text, at, end - at);
}

bool credit_parse(const char *text, credit *value) {
    credit sum = 0;
    for (const char *at = text; *at; at++) {
        if (*at < '0' || *at > '9' || sum > (~(credit)0 - (*at - '0')) / 10)
            return false;
        sum = 10 * sum + (*at - '0');
    }
    *value = sum;
    return *text != '\0';
}
