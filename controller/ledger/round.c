#include "controller/ledger/round.h"

#include <stdlib.h>

void round_store(sql *db, const ledger_round *round) {
    for (size_t i = 0; i < round->spell_count; i++)
        spell_store(db, &round->spells[i]);
    debts_store(db, round->debts, round->debt_count);
    if (round->counted_until != 0)
        spell_close_round(db, round->counted_until);
    if (round->doubted.from < round->doubted.to)
        spell_doubt(db, round->doubted);
    if (round->misdated.from < round->misdated.to)
        spell_note_misdated(db, round->misdated);
}

void round_free(const ledger_round *round) {
    free(round->spells);
    free(round->debts);
}
