#include "common/pci.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_DOMAIN = 0xffffff, MAX_BUS = 0xff, MAX_SLOT = 0x1f, MAX_FUNCTION = 7 };

/* Reads digits up to `end`, and moves past both. */
static bool take_number(const char **text, int base, char end, uint32_t max, uint32_t *value) {
    size_t digits = strspn(*text, base == 16 ? "0123456789abcdefABCDEF" : "0123456789");
    unsigned long number = strtoul(*text, NULL, base);
    if (digits == 0 || (*text)[digits] != end || number > max)
        return false;
    *value = (uint32_t)number;
    *text += digits + 1;
    return true;
}

static bool parse_in_base(const char *text, int base, pci_address *out) {
    *out = (pci_address){0};
    bool has_domain = strchr(text, ':') != strrchr(text, ':');
    bool has_function = strchr(text, '.') != NULL;
    if (has_domain && !has_function && strcspn(text, ":") < 4)
        return false; /* X11's 4:0:0 has no domain: it ends with the function. */
    if (base == 10 && (has_domain || has_function || (text[0] == '0' && text[1] != ':')))
        return false;
    return (!has_domain || take_number(&text, base, ':', MAX_DOMAIN, &out->domain)) &&
           take_number(&text, base, ':', MAX_BUS, &out->bus) &&
           take_number(&text, base, has_function ? '.' : '\0', MAX_SLOT, &out->slot) &&
           (!has_function || take_number(&text, base, '\0', MAX_FUNCTION, &out->function));
}

/* Some miners write BUS:SLOT in decimal, and others in hex. */
pci_parse_result pci_parse(const char *text, pci_address *out, error *err) {
    pci_address decimal;
    bool is_hex = parse_in_base(text, 16, out);
    bool is_decimal = parse_in_base(text, 10, &decimal);
    if (is_hex && is_decimal && memcmp(out, &decimal, sizeof decimal) != 0) {
        char either[2][PCI_TEXT_SIZE];
        error_set(err, "write %s if that is hex, or %s if it is decimal",
                  pci_format(out, either[0]), pci_format(&decimal, either[1]));
        return PCI_AMBIGUOUS;
    }
    if (is_decimal)
        *out = decimal;
    if (is_hex || is_decimal)
        return PCI_PARSED;
    error_set(err, "it must be a PCI address, such as 0000:03:00.0");
    return PCI_MALFORMED;
}

char *pci_format(const pci_address *address, char text[PCI_TEXT_SIZE]) {
    snprintf(text, PCI_TEXT_SIZE, "%04x:%02x:%02x.%x", address->domain & MAX_DOMAIN,
             address->bus & MAX_BUS, address->slot & MAX_SLOT, address->function & MAX_FUNCTION);
    return text;
}
