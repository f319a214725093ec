// One block of 1,001 bytes, below functions that are inlined or static. Tests find each
// call's line by the comment on it.
#include "testing.h"

#define INLINE __attribute__((always_inline)) inline

#ifndef BLOCK_BYTES
#define BLOCK_BYTES 1001
#endif

namespace shop {
template <typename Item> struct Cart {
    static INLINE void *reserve(size_t bytes) {
        return keep(malloc(bytes)); // in reserve
    }
};

namespace {
INLINE void *add(size_t bytes) {
    return keep(Cart<int>::reserve(bytes)); // in add
}
} // namespace

static NOINLINE void *checkout(size_t bytes) {
    return keep(add(bytes)); // in checkout
}
} // namespace shop

int main() {
    return shop::checkout(BLOCK_BYTES) == nullptr; // in main
}
