// Debian's archive of libevent refers to these, which glibc has only from 2.36 on.
#include <stdint.h>
#include <stdlib.h>
#include <sys/random.h>

#if !__GLIBC_PREREQ(2, 36)
void arc4random_buf(void *bytes, size_t size) {
    if (getrandom(bytes, size, 0) != (ssize_t)size)
        abort();
}

uint32_t arc4random(void) {
    uint32_t number = 0;
    arc4random_buf(&number, sizeof number);
    return number;
}
#endif
