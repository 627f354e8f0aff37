/* Whether a message keeps the bounds of message.h and the rules of rookery.proto that need no
 * session to judge. Errors name the field, as "Lease.target has 3 bytes; ...".
 *
 * In a message that passes, all text but Refuse.text is printable UTF-8 that fits its size; names,
 * device ids and the algorithms of abilities, totals, headers and solutions are not empty; no
 * device appears twice; rates are finite and not negative; and each lease has a header, a target
 * and a range that runs upwards. Where a header's nonce lies is for header_is_sound() to judge.
 */
#pragma once

#include "proto/message.h"

bool check_up(const Wire__Up *message, error *err);
bool check_down(const Wire__Down *message, error *err);

/* Whether `name` can be a rig's or a controller's. The message starts with `what`. */
bool check_name(const char *what, const char *name, error *err);
