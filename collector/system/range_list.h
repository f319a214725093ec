// Keeps a list of address ranges for the scanner. Any thread may change it at any time. A range
// that does not fit is left out, which only makes a scan more cautious.
#ifndef COLLECTOR_SYSTEM_RANGE_LIST_H
#define COLLECTOR_SYSTEM_RANGE_LIST_H

#include "collector/system/compiler.h"
#include "scanner/facts.h"

// Add a range after mapping it, and remove it before unmapping it. Lengths count in whole pages.
void range_list_add(struct range_list *list, struct address_range range);
void range_list_remove(struct range_list *list, struct address_range range);
bool range_list_holds(const struct range_list *list, uintptr_t address);

#endif
