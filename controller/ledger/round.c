#include "controller/ledger/round.h"

#include <stdlib.h>

void round_store(sql *db, const ledger_round *round) {
    for (size_t i = 0; i < round->interval_count; i++)
        interval_store(db, &round->intervals[i]);
    debts_store(db, round->debts, round->debt_count);
    if (round->counted_until != 0)
        interval_close_round(db, round->counted_until);
    if (round->doubted.from < round->doubted.to)
        interval_doubt(db, round->doubted);
    if (round->misdated.from < round->misdated.to)
        interval_note_misdated(db, round->misdated);
}

void round_free(const ledger_round *round) {
    free(round->intervals);
    free(round->debts);
}
