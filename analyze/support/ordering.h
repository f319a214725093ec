// Puts ids in order of a small number each, in linear time.
#ifndef ANALYZE_SUPPORT_ORDERING_H
#define ANALYZE_SUPPORT_ORDERING_H

#include <stddef.h>
#include <stdint.h>

// Sorts `count` ids by `keys[id]`, and keeps the order of equals. It frees `ids`, and returns a new
// array. NULL stands for the ids from 0 on.
uint32_t *order_by_keys(uint32_t *ids, size_t count, const uint32_t *keys);

#endif
