/* The dashboard's files, as the build embeds them. They hold nothing of the farm. */
#pragma once

typedef struct {
    const char *path, *content_type, *text;
} dashboard_file;

/* NULL when the path is not one of them. */
const dashboard_file *dashboard_find(const char *path);
