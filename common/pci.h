/* PCI addresses, by which GPUs are known. */
#pragma once

#include <stdint.h>

#include "common/error.h"

enum { PCI_TEXT_SIZE = 16 };

/* As cl_khr_pci_bus_info lays it out. */
typedef struct {
    uint32_t domain, bus, slot, function;
} pci_address;

typedef enum { PCI_PARSED, PCI_MALFORMED, PCI_AMBIGUOUS } pci_parse_result;

/* Reads an address as Linux (0000:03:00.0), lspci (03:00.0), nvidia-smi (00000000:03:00.0) or other
 * miners (3:0) write it. The error goes after the quoted text: "it must be ...". */
pci_parse_result pci_parse(const char *text, pci_address *out, error *err);

/* Writes it as Linux does, and returns `text`. */
char *pci_format(const pci_address *address, char text[PCI_TEXT_SIZE]);
