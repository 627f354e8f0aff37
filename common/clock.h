/* Two clocks: a monotonic one for every decision, and the calendar for records alone. */
#pragma once

#include <stdint.h>

typedef int64_t instant;   /* microseconds on the monotonic clock */
typedef int64_t duration;  /* microseconds */
typedef int64_t unix_time; /* milliseconds since 1970 UTC; it can jump */

#define MILLISECOND INT64_C(1000)
#define SECOND INT64_C(1000000)
#define NEVER INT64_MAX

enum { TIME_TEXT_SIZE = 32 };

instant clock_now(void);
unix_time clock_unix_time(void);

/* The processor time that this process's threads have used. */
duration clock_cpu_time(void);

/* Sleeps, or less if a signal arrives. */
void clock_sleep(duration time);

/* Writes RFC 3339 in UTC, as 2026-01-31T09:30:00.250Z, and returns `text`. */
char *clock_format(unix_time time, char text[TIME_TEXT_SIZE]);
