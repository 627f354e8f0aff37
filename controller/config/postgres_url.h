/* The text that names a PostgreSQL database: a URL, or libpq's "host=... dbname=...". */
#pragma once

#include "common/error.h"

/* The message continues a sentence that names the URL, and holds no part of it. */
bool pg_url_check(const char *url, error *err);

bool pg_url_has_password(const char *url);

/* Whether it may lead to another machine, and neither it nor the environment has an sslmode. */
bool pg_url_needs_verifying(const char *url);
