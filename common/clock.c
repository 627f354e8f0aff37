#include "common/clock.h"

#include <stdio.h>
#include <time.h>

static int64_t read_microseconds(clockid_t which) {
    struct timespec now;
    clock_gettime(which, &now);
    return now.tv_sec * SECOND + now.tv_nsec / 1000;
}

instant clock_now(void) {
    return read_microseconds(CLOCK_MONOTONIC);
}

unix_time clock_unix_time(void) {
    return read_microseconds(CLOCK_REALTIME) / MILLISECOND;
}

duration clock_cpu_time(void) {
    return read_microseconds(CLOCK_PROCESS_CPUTIME_ID);
}

void clock_sleep(duration time) {
    nanosleep(&(struct timespec){.tv_sec = time / SECOND, .tv_nsec = time % SECOND * 1000}, NULL);
}

char *clock_format(unix_time time, char text[TIME_TEXT_SIZE]) {
    int milliseconds = (int)((time % 1000 + 1000) % 1000);
    time_t seconds = (time - milliseconds) / 1000;
    struct tm parts = {0};
    gmtime_r(&seconds, &parts);
    size_t used = strftime(text, TIME_TEXT_SIZE, "%Y-%m-%dT%H:%M:%S", &parts);
    snprintf(text + used, TIME_TEXT_SIZE - used, ".%03dZ", milliseconds);
    return text;
}
