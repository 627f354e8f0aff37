#include "kernels/opencl/selection.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "common/memory.h"
#include "common/text.h"

#define USAGE "it must be gpu, cpu, all, or PCI addresses such as 0000:03:00.0 separated by commas"

static bool parse_id(const char *text, char id[PCI_TEXT_SIZE], error *err) {
    if (strncmp(text, "cpu", 3) == 0 || strncmp(text, "gpu", 3) == 0)
        return (strspn(text + 3, "0123456789") == strlen(text + 3) &&
                text_copy(id, PCI_TEXT_SIZE, text)) ||
               FAIL(err, USAGE);
    pci_address address;
    pci_parse_result result = pci_parse(text, &address, err);
    if (result == PCI_PARSED)
        pci_format(&address, id);
    return result == PCI_MALFORMED ? FAIL(err, USAGE) : result == PCI_PARSED;
}

static bool parse_item(const char *item, device_selection *out, error *err) {
    if (strcmp(item, "gpu") == 0)
        out->kinds |= 1U << DEVICE_DISCRETE;
    else if (strcmp(item, "cpu") == 0)
        out->kinds |= 1U << DEVICE_CPU;
    else if (strcmp(item, "all") == 0)
        out->kinds = ~0U;
    else if (out->id_count == MAX_DEVICES)
        return FAIL(err, "it can name %d devices at most", MAX_DEVICES);
    else
        return parse_id(item, out->ids[out->id_count++], err);
    return true;
}

bool selection_parse(const char *text, device_selection *out, error *err) {
    *out = (device_selection){0};
    char *copy = must_copy(text);
    for (char *at = copy; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    char *rest = NULL;
    char *item = strtok_r(copy, ", ", &rest);
    while (item && parse_item(item, out, err))
        item = strtok_r(NULL, ", ", &rest);
    bool fine = !item && (out->kinds || out->id_count);
    if (!fine)
        error_set(err, "--devices has \"%s\"; %s", item ? item : text, item ? err->text : USAGE);
    free(copy);
    return fine;
}

bool selection_names(const device_selection *chosen, const char *id) {
    for (size_t i = 0; i < chosen->id_count; i++) {
        if (strcmp(chosen->ids[i], id) == 0)
            return true;
    }
    return false;
}

bool selection_has_kind(const device_selection *chosen, device_kind kind) {
    return chosen->kinds >> kind & 1;
}

bool selection_takes(const device_selection *chosen, const device *dev) {
    return selection_has_kind(chosen, dev->kind) || selection_names(chosen, dev->id);
}

bool selection_has_gpus(const device_selection *chosen) {
    for (size_t i = 0; i < chosen->id_count; i++) {
        if (strncmp(chosen->ids[i], "cpu", 3) != 0)
            return true;
    }
    return selection_has_kind(chosen, DEVICE_DISCRETE);
}
